"""Do the items that `analyze` proposes improve a model faster than random ones?

    python -m benchmarks.active_learning asap essays.jsonl
    python -m benchmarks.active_learning classes sentences.jsonl

A trial trains on a few random rows, scores a pool without its human scores, and adds as many rows again:
once those proposed, and once a random draw. Both models are judged on the same test rows.
"""

import json
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import polars as pl
import typer
from scipy.stats import t as student

import aes_triage
from aes_triage.metrics import qwk
from aes_triage.runs.run import Run
from benchmarks import datasets


@dataclass(frozen=True)
class Trial:
    prompt: str
    rows: pl.DataFrame
    """Training rows, shuffled."""
    test: pl.DataFrame
    scale: str | None = None


def asap_trials(path: Path, repeats: int) -> Iterator[Trial]:
    """Each repeat has a test fold of its own, up to five."""
    essays = datasets.asap(path)
    for repeat in range(repeats):
        train, _, test = datasets.asap_split(essays, repeat % datasets.FOLDS)
        for prompt, scale in datasets.ASAP_SCALES.items():
            rows, judged = (
                part.filter(prompt=prompt).select("id", "text", "score") for part in (train, test)
            )
            yield Trial(prompt, rows.sample(fraction=1, shuffle=True, seed=repeat), judged, scale)


def class_trials(path: Path, repeats: int) -> Iterator[Trial]:
    texts = datasets.classes(path)
    rows, test = (texts.filter(split=split).drop("split") for split in ("train", "test"))
    return (Trial("all", rows.sample(fraction=1, shuffle=True, seed=seed), test) for seed in range(repeats))


def measure(trial: Trial, start: int, added: int, pool_size: int, folder: Path) -> dict[str, float]:
    """QWK, or for labels accuracy, of the first model and of the two that had more rows."""
    first, pool = trial.rows.head(start), trial.rows.slice(start, pool_size)

    def score(rows: pl.DataFrame, model: str, name: str) -> Run:
        options = {"no_guards": True} if name == "test" else {}
        return aes_triage.score(
            rows.select("id", "text"), model=folder / model, out=folder / f"{model}-{name}", **options
        )

    def quality(model: str, *data: pl.DataFrame) -> float:
        aes_triage.train(data, out=folder / model, encoder="none", scale=trial.scale)
        machine = score(trial.test, model, "test").scores["score"]
        if trial.scale is None:
            return float(np.mean((machine == trial.test["label"]).to_numpy()))
        return float(qwk(trial.test["score"].to_numpy(), machine.to_numpy()))

    before = quality("first", first)
    # The sample serves the patterns only, and has no bearing on what is proposed.
    proposed = aes_triage.analyze(score(pool, "first", "pool"), propose=added, sample=100).proposed
    # As merge marks them: chosen rows train a model but do not calibrate it. Random rows do both.
    chosen = pool[proposed["row"]].with_columns(selection=pl.lit("deferred"))
    return {
        "before": before,
        "random": quality("random", first, pool.head(len(chosen))),
        "proposed": quality("proposed", first, chosen),
    }


def summarize(results: pl.DataFrame) -> dict[str, object]:
    """The paired difference, with a 95% t interval over the repeats' means."""
    gains = results["proposed"] - results["random"]
    means = results.with_columns(gain=gains).group_by("repeat").agg(pl.col("gain").mean())["gain"].to_numpy()
    reach = student.ppf(0.975, len(means) - 1) * means.std(ddof=1) / np.sqrt(len(means))
    return {
        "trials": len(results),
        **results.select("before", "random", "proposed").mean().row(0, named=True),
        "difference": means.mean(),
        "interval": [means.mean() - reach, means.mean() + reach],
        "wins": int((gains > 0).sum()),
        "losses": int((gains < 0).sum()),
    }


def main(
    kind: Literal["asap", "classes"],
    data: Path,
    repeats: Annotated[int, typer.Option(min=2)] = 5,
    start: int = 60,
    added: int = 60,
    pool: int = 600,
) -> None:
    logging.getLogger("aes_triage").setLevel(logging.ERROR)
    trials, results = list((asap_trials if kind == "asap" else class_trials)(data, repeats)), []
    for number, trial in enumerate(trials):
        with tempfile.TemporaryDirectory() as folder:
            figures = measure(trial, start, added, pool, Path(folder))
        results.append({"repeat": number * repeats // len(trials), "prompt": trial.prompt, **figures})
        print(json.dumps(results[-1]), flush=True)
    print(json.dumps(summarize(pl.DataFrame(results))))


if __name__ == "__main__":
    typer.run(main)
