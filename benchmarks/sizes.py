"""Time and peak memory of every command, from ten rows to a million, by CLI and by Python."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import typer

from aes_triage.tables import write_table
from benchmarks import datasets
from benchmarks.commands import measured
from benchmarks.results import print_table

IN_PYTHON = (
    "import sys, polars, aes_triage\n"
    "aes_triage.score(polars.read_parquet(sys.argv[1]), model=sys.argv[2], out=sys.argv[3])"
)

LOWEST = pl.col("scale").str.extract(r"^(\d+)")


def drawn(rows: pl.DataFrame, count: int, path: Path, distinct: bool = False) -> Path:
    """`count` rows drawn from `rows`. With `distinct`, each ends in another's words and a number."""
    rng = np.random.default_rng(0)

    def part(start: int) -> pl.DataFrame:
        picked, other = (rows[rng.integers(len(rows), size=min(20_000, count - start))] for _ in range(2))
        picked = picked.with_row_index("id", start)
        ending = pl.format("{} {} {}", "text", other["text"].str.head(60), "id")
        return picked.with_columns(text=ending) if distinct else picked

    write_table(map(part, range(0, count, 20_000)), path)
    return path


def main(
    asap: Path,
    saf: Path,
    livedoor: Path,
    size: Annotated[
        list[int] | None, typer.Option(help="Rows to score; by default 10, 10,000, 1,000,000.")
    ] = None,
    train_size: Annotated[
        list[int] | None, typer.Option(help="Rows to train on; 1,400, 10,000, 100,000.")
    ] = None,
) -> None:
    essays = datasets.asap(asap).select("prompt", "text", "score")
    corpora = {
        "essays": essays,
        "short answers": datasets.saf(saf)
        .filter(language="de", split="train")
        .select("prompt", "text", "score"),
        "Japanese articles": datasets.classes(livedoor).select("text", "label"),
    }
    sizes, table = size or [10, 10_000, 1_000_000], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def run(job: str, rows: int, *words: object) -> None:
            start = ["-c"] if words[0] == IN_PYTHON else ["-m", "aes_triage"]
            seconds, megabytes = measured([sys.executable, *start, *map(str, words)])
            table.append(
                {"job": job, "rows": f"{rows:,}", "seconds": round(seconds, 2), "peak MB": megabytes}
            )
            print(table[-1], file=sys.stderr)

        for count in train_size or [1400, 10_000, 100_000]:
            data = drawn(essays.filter(prompt="7"), count, folder / "train.csv", distinct=True)
            run("train, no encoder", count, "train", data, "--encoder", "none", "--out", folder / "trained")
        for name, rows in corpora.items():
            write_table([rows.sample(min(len(rows), 1500), seed=0)], folder / "train.csv")
            model = folder / name
            measured(
                [
                    sys.executable,
                    "-m",
                    "aes_triage",
                    "train",
                    folder / "train.csv",
                    "--encoder",
                    "none",
                    "--out",
                    model,
                ]
            )
            for count in sizes if name == "essays" else [min(sizes[-1], 20_000)]:
                formats = ["csv", "jsonl", "parquet"] if name == "essays" else ["csv"]
                for suffix in formats if count <= 100_000 else formats[:1]:
                    data, out = (
                        drawn(rows, count, folder / f"batch.{suffix}"),
                        folder / f"{name}-{count}-{suffix}",
                    )
                    run(f"score {name}, {suffix}", count, "score", data, "--model", model, "--out", out)
                    if suffix == "parquet":
                        run(
                            "score essays, from Python",
                            count,
                            IN_PYTHON,
                            data,
                            model,
                            folder / f"python-{count}",
                        )
                    if name == "essays" and suffix == "csv":
                        run("triage", count, "triage", out, "--review-budget", "15%", "--no-guards")
                        run("evaluate", count, "evaluate", out)
                        run("analyze", count, "analyze", out)
                        review = pl.scan_csv(out / "review.csv").select("review_key", human_score=LOWEST)
                        review.sink_csv(folder / "reviewed.csv")
                        run("merge", count, "merge", out, folder / "reviewed.csv")
    print_table(table)


if __name__ == "__main__":
    typer.run(main)
