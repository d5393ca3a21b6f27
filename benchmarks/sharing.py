"""Do prompts with few essays gain from each other? ASAP's prompts trained together, and each alone."""

import tempfile
from pathlib import Path
from statistics import mean

import polars as pl
import typer

import aes_triage
from benchmarks import datasets
from benchmarks.results import print_table


def mean_qwk(train: pl.DataFrame, test: pl.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        scales = {prompt: datasets.ASAP_SCALES[prompt] for prompt in train["prompt"].unique()}
        model = aes_triage.train(train, encoder="none", scale=scales, out=Path(scratch) / "model")
        run = aes_triage.score(test, model=model.folder, out=Path(scratch) / "run", no_guards=True)
        return aes_triage.evaluate(run.folder)["qwk"]


def main(asap: Path) -> None:
    train, _, test = (
        p.select("prompt", "text", "score") for p in datasets.asap_split(datasets.asap(asap), 0)
    )
    table = []
    for size in (10, 20, 50):
        few = train.filter(pl.int_range(pl.len()).shuffle(0).over("prompt") < size)
        alone = mean(mean_qwk(few.filter(prompt=p), test.filter(prompt=p)) for p in datasets.ASAP_SCALES)
        table.append({"essays a prompt": size, "QWK alone": alone, "QWK together": mean_qwk(few, test)})
    print_table(table)


if __name__ == "__main__":
    typer.run(main)
