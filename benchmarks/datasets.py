"""The public data sets, read from a user's own copy."""

from pathlib import Path

import polars as pl

from aes_triage.tables import open_table

FOLDS = 5
ASAP_SCALES = {
    "1": "2:12",
    "2": "1:6",
    "3": "0:3",
    "4": "0:3",
    "5": "0:4",
    "6": "0:4",
    "7": "0:30",
    "8": "0:60",
}
ASAP_COLUMNS = {
    "id": "essay_id",
    "prompt": "essay_set",
    "text": "essay",
    "score": "domain1_score",
    "rater1": "rater1_domain1",
    "rater2": "rater2_domain1",
    "fold": "test_fold",
}


def _read(path: Path, columns: dict[str, str]) -> pl.DataFrame:
    return open_table(path).read(columns).select(*columns)


def asap(path: Path) -> pl.DataFrame:
    """ASAP with Kaggle's column names, and each essay's Taghipour and Ng fold in `test_fold`."""
    return _read(path, ASAP_COLUMNS).cast(dict.fromkeys(["score", "rater1", "rater2", "fold"], pl.Int64))


def asap_split(frame: pl.DataFrame, run: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Training, development and test essays: run k tests on fold k and develops on the fold before."""
    test, dev = pl.col("fold") == run, pl.col("fold") == (run - 1) % FOLDS
    return frame.filter(~test & ~dev), frame.filter(dev), frame.filter(test)


def classes(path: Path) -> pl.DataFrame:
    """A classification set whose `split` is train, dev or test."""
    return _read(path, {name: name for name in ("id", "text", "label", "split")})


def saf(path: Path) -> pl.DataFrame:
    """Short Answer Feedback, whose `split` is train, unseen_answers or unseen_questions."""
    names = ("id", "prompt", "question", "text", "score", "language", "split")
    return _read(path, {name: name for name in names}).cast({"score": pl.Float64})
