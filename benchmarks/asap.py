"""The default method on ASAP in five folds: accuracy, confidence, certificates and drift."""

from pathlib import Path
from statistics import mean
from typing import Annotated, Any

import polars as pl
import typer

import aes_triage
from benchmarks import datasets
from benchmarks.results import FOLDER, once, print_table

COLUMNS = ("id", "prompt", "text", "score")
FIGURES = ("qwk", "pearson", "exact", "roc_auc", "rpp", "rpp_squared")
MAX_ERROR = 0.3


def one_run(essays: pl.DataFrame, run: int, share: int, encoder: str | None, folder: Path) -> dict[str, Any]:
    """With a share of 60 the development fold only calibrates; with 80 it trains too."""
    train, dev, test = (part.select(COLUMNS) for part in datasets.asap_split(essays, run))
    data = {"data": train, "dev": dev} if share == 60 else {"data": [train, dev]}
    scales = {prompt: datasets.ASAP_SCALES[prompt] for prompt in essays["prompt"].unique()}
    model = aes_triage.train(**data, encoder=encoder, scale=scales, out=folder / "model")
    scored = aes_triage.score(test, model=model.folder, out=folder / "run", no_guards=True, allow_unfit=True)
    scored.scores.write_parquet(folder / "scores.parquet")
    quality = aes_triage.evaluate(scored.folder)["prompts"]
    return {"quality": quality, "certified": aes_triage.triage(scored, max_error=MAX_ERROR).report}


def accuracy(runs: list[dict[str, Any]], pooled: dict[str, Any]) -> list[dict[str, Any]]:
    """Means over folds, then over prompts. Calibration error pools a prompt's folds."""
    rows = [
        {"prompt": prompt}
        | {name: mean(run["quality"][prompt][name] for run in runs) for name in FIGURES}
        | {name: figures[name] for name in ("ece", "ece_floor")}
        for prompt, figures in pooled["prompts"].items()
    ]
    return [*rows, {"prompt": "mean"} | {name: mean(row[name] for row in rows) for name in list(rows[0])[1:]}]


def certificates(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """What `--max-error` accepted with guards on, and how much of that was wrong, over all folds."""

    def row(name: str, prompts: list[str]) -> dict[str, Any]:
        parts = [run["certified"]["prompts"][prompt] for run in runs for prompt in prompts]
        accepted = sum(part["accepted"] for part in parts)
        wrong = sum(part["accepted"] * (part["observed_risk"] or 0) for part in parts)
        drifted = sum(prompt in run["certified"]["drifted"] for run in runs for prompt in prompts)
        coverage = accepted / sum(part["items"] for part in parts)
        return {
            "prompt": name,
            "accepted": coverage,
            "wrong": wrong / max(accepted, 1),
            "drifted folds": drifted,
        }

    prompts = list(runs[0]["quality"])
    narrow = [prompt for prompt in prompts if prompt in "23456"]
    return [row(prompt, [prompt]) for prompt in prompts] + ([row("2 to 6", narrow)] if narrow else [])


def main(
    data: Path,
    encoder: Annotated[str | None, typer.Option(help="The default encoder, or none.")] = None,
    share: Annotated[list[int] | None, typer.Option(help="Percent to train on: 60, 80 or both.")] = None,
    prompt: Annotated[list[str] | None, typer.Option(help="Only these prompts.")] = None,
    out: Path = FOLDER / "asap",
) -> None:
    essays = datasets.asap(data)
    essays = essays.filter(pl.col("prompt").is_in(prompt)) if prompt else essays
    for percent in share or [60, 80]:
        name = "-".join([Path(encoder or "default").name, str(percent), *(prompt or [])])
        folders = [out / name / str(run) for run in range(datasets.FOLDS)]
        runs = [
            once(folder / "result.json", lambda r=run, p=percent, f=folder: one_run(essays, r, p, encoder, f))
            for run, folder in enumerate(folders)
        ]
        pooled = aes_triage.evaluate(
            pl.concat(pl.read_parquet(folder / "scores.parquet") for folder in folders)
        )
        print(f"Encoder {encoder or 'default'}, trained on {percent}%\n")
        print_table(accuracy(runs, pooled))
        print_table(certificates(runs))


if __name__ == "__main__":
    typer.run(main)
