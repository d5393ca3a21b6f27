"""The default method beside a TF-IDF linear baseline, on classification sets and on short answers."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
import typer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import aes_triage
from aes_triage import metrics
from benchmarks import datasets
from benchmarks.results import FOLDER, once, print_table


def ours(train: pl.DataFrame, test: pl.DataFrame, folder: Path, **options: Any) -> pl.DataFrame:
    model = aes_triage.train(train, out=folder / "model", **options)
    texts = test.select("id", "text", *{"prompt"} & set(test.columns))
    return aes_triage.score(
        texts, model=model.folder, out=folder / "run", no_guards=True, allow_unfit=True
    ).scores


def label_figures(right: np.ndarray, confidence: np.ndarray) -> dict[str, float]:
    return {"accuracy": 100 * float(right.mean()), "RCC-AUC": float(metrics.rcc_auc(right, confidence))}


def on_labels(rows: pl.DataFrame, split: str, encoder: str, folder: Path) -> dict[str, float]:
    """The baseline is a linear SVM on character 1- to 3-grams, ranked by its margin."""
    train, test = rows.filter(split="train").drop("split"), rows.filter(split=split)
    if encoder != "baseline":
        dev = rows.filter(split="dev").drop("split") if split == "test" else None
        scores = ours(train, test, folder, dev=dev, encoder=None if encoder == "default" else encoder)
        return label_figures((scores["score"] == test["label"]).to_numpy(), scores["confidence"].to_numpy())
    svm = make_pipeline(
        TfidfVectorizer(analyzer="char", ngram_range=(1, 3), sublinear_tf=True, min_df=2), LinearSVC()
    )
    margins = svm.fit(train["text"], train["label"]).decision_function(test["text"])
    margins = np.c_[-margins, margins] if margins.ndim == 1 else margins
    right = svm.classes_[margins.argmax(axis=1)] == test["label"].to_numpy()
    return label_figures(right, np.diff(np.sort(margins)[:, -2:])[:, 0])


def on_short_answers(rows: pl.DataFrame, encoder: str, folder: Path) -> dict[str, float]:
    """The baseline is a ridge regression for each question, rounded to a score that it has."""
    train = rows.filter(split="train").select("prompt", "text", "score")
    test = rows.filter(split="unseen_answers").sort("prompt")
    if encoder == "baseline":
        parts = test.partition_by("prompt")
        machine = np.concatenate([ridge(train.filter(prompt=part["prompt"][0]), part) for part in parts])
    else:
        machine = ours(train, test, folder, encoder=None if encoder == "default" else encoder)[
            "score"
        ].to_numpy()
    parts = test.with_columns(machine=machine).partition_by("prompt")
    errors = machine - test["score"].to_numpy()
    return {
        "QWK": float(np.nanmean([metrics.qwk(part["score"], part["machine"]) for part in parts])),
        "exact": float(np.mean(np.abs(errors) < 1e-6)),
        "RMSE": float(np.sqrt(np.mean(errors**2))),
    }


def ridge(train: pl.DataFrame, test: pl.DataFrame) -> np.ndarray:
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    fitted = make_pipeline(grams, Ridge(0.3)).fit(train["text"], train["score"]).predict(test["text"])
    levels = train["score"].unique().to_numpy()
    return levels[np.abs(fitted[:, None] - levels).argmin(axis=1)]


def main(
    labels: Annotated[list[Path] | None, typer.Option(help="A set with id, text, label and split.")] = None,
    saf: Annotated[Path | None, typer.Option(help="Short Answer Feedback.")] = None,
    encoder: Annotated[list[str] | None, typer.Option(help="baseline, none, default or a name.")] = None,
    split: Annotated[str, typer.Option(help="The split of the label sets to score.")] = "test",
    out: Path = FOLDER / "classes",
) -> None:
    for path in [*(labels or []), *([saf] if saf else [])]:

        def measure(name: str, path: Path = path) -> dict[str, Any]:
            folder = out / f"{path.parent.name}-{path.stem}-{split}-{Path(name).name}"
            if path == saf:
                return once(
                    folder / "result.json", lambda: on_short_answers(datasets.saf(path), name, folder)
                )
            return once(
                folder / "result.json", lambda: on_labels(datasets.classes(path), split, name, folder)
            )

        print_table(
            [{str(path): name, **measure(name)} for name in encoder or ["baseline", "none", "default"]]
        )


if __name__ == "__main__":
    typer.run(main)
