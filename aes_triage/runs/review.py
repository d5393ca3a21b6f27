"""The files that go to people, and the keys that bring their scores back."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from aes_triage.decisions.audit import draws
from aes_triage.files import checksum
from aes_triage.runs.run import Run
from aes_triage.runs.scores import prompt_name
from aes_triage.tables import Source, Table, open_table, write_table
from aes_triage.tables.columns import fold

KEY = r"^r(\d{1,10})-\d{9}$"
CELL = 30_000
"""Excel breaks a row whose cell passes 32,767 characters, so a longer text goes on in further columns."""


def keys_of(rows: pl.Series, run: Run) -> pl.Series:
    """`r`, the row's number, and check digits that fit only this row of this run."""
    digits = pl.Series(draws(rows.to_numpy(), "key", run.record.identity) % np.uint64(10**9))
    return ("r" + (rows + 1).cast(pl.String) + "-" + digits.cast(pl.String).str.zfill(9)).alias("review_key")


def tidy_keys(typed: pl.Series) -> pl.Series:
    return typed.str.strip_chars().str.to_lowercase().replace("", None)


def rows_of(keys: pl.Series, run: Run) -> pl.Series:
    """The row that each key stands for; null where it is no key of this run."""
    numbers = keys.str.extract(KEY).cast(pl.Int64).fill_null(1).clip(1, sum(run.record.chunks))
    rows = (numbers - 1).cast(pl.UInt32).alias("row")
    return rows.set(keys_of(rows, run).ne_missing(keys), None)


def open_review(source: Source, run: Run, encoding: str | None = None) -> Table:
    """Open a review file. Keys and numbers read alike in every code page, so they need no `--encoding`."""
    plain = all(title.isascii() for prompt in run.prompts for title in prompt.scale.names)
    return open_table(source, encoding=encoding, expect=("review_key",), lenient=plain)


def open_for_keys(path: Path) -> Table:
    return open_table(path, expect=("review_key",), lenient=True)


def key_column(table: Table) -> str | None:
    return next((name for name in table.columns if fold(name) == "review_key"), None)


def review_files(run: Run) -> tuple[list[Path], list[Path]]:
    """The run's review files: those still as they were written, and those that someone has edited."""
    paths = sorted(run.folder.glob("review.csv")) + sorted(run.folder.glob("review-*.csv"))
    untouched = [path for path in paths if run.record.reviews.get(path.name) == checksum(path)]
    return untouched, [path for path in paths if path not in untouched]


def rows_in(path: Path, run: Run) -> pl.Series:
    """The rows that an edited review file still lists."""
    table = open_for_keys(path)
    keys = [batch["key"] for batch in table.batches({"key": key_column(table)})]
    return rows_of(tidy_keys(pl.concat([pl.Series(dtype=pl.String), *keys])), run).drop_nulls()


def write_review(run: Run, rows: pl.Series) -> Path:
    """Write these rows under the first free name. Nothing tells an audited item from a deferred one."""
    names = (f"review-{number}.csv" if number > 1 else "review.csv" for number in count(1))
    path = next(run.folder / name for name in names if not (run.folder / name).exists())
    write_table(review_sheet(run, rows), path)
    return path


def review_sheet(run: Run, rows: pl.Series) -> Iterator[pl.DataFrame]:
    """The lines of a review file for these rows, in the input's order."""
    scales = pl.Series([str(prompt.scale) for prompt in run.prompts])
    longest = pl.concat(run.blocks(["characters"])).to_series().gather(rows).to_numpy().max(initial=1)
    first, *rest = (pl.col("text").str.slice(start, CELL) for start in range(0, longest, CELL))
    return (
        batch.select(
            keys_of(batch["row"], run),
            "id",
            prompt_name(run.prompts).alias("prompt"),
            first,
            scale=pl.lit(scales).gather(pl.col("prompt")),
            human_score=pl.lit(None, pl.String),
            note="problem",
            **{f"text_part_{number}": part for number, part in enumerate(rest, 2)},
        )
        for batch in with_texts(run, rows, ["id", "prompt", "typed_prompt", "problem"])
    )


def with_texts(run: Run, rows: pl.Series, columns: list[str]) -> Iterator[pl.DataFrame]:
    """These rows in order, with their texts and columns of the chunks."""
    wanted = np.zeros(sum(run.record.chunks), dtype=bool)
    wanted[rows.to_numpy()] = True
    blocks = run.blocks(columns)
    waiting = next(blocks)
    for texts in run.texts():
        while len(waiting) < len(texts):
            waiting = pl.concat([waiting, next(blocks)])
        start = texts["row"][0]
        yield texts.hstack(waiting.head(len(texts))).filter(wanted[start : start + len(texts)])
        waiting = waiting.slice(len(texts))
        if not wanted[start + len(texts) :].any():
            return
