"""Final QWK against the share that people review: our ranking, random choice, and a hybrid's raw confidence.

It reads a model of `benchmarks.asap`'s run 0, and every `hybrid-PROMPT` of `benchmarks.fine_tuning`.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import typer

import aes_triage
from aes_triage.inference.model import load_model
from aes_triage.inference.network import Network
from aes_triage.inference.outputs import paper_prediction
from aes_triage.metrics import qwk
from aes_triage.text.tokens import prepare
from benchmarks import datasets
from benchmarks.results import print_table

SHARES = (0, 10, 15, 20, 30, 50)


def final_qwk(test: pl.DataFrame, machine: np.ndarray, reviewed: np.ndarray) -> float:
    """The mean over prompts, with the human score standing in for the reviewer's."""
    rows = test.with_columns(final=np.where(reviewed, test["score"], machine))
    return float(np.mean([qwk(part["score"], part["final"]) for part in rows.partition_by("prompt")]))


def review_curves(test: pl.DataFrame, default: Path, hybrids: dict[str, Path]) -> list[dict[str, object]]:
    options = {"audit": 0, "no_guards": True, "allow_unfit": True}
    run = aes_triage.score(
        test.select("id", "prompt", "text"), model=default, out=tempfile.mkdtemp(), **options
    )
    machine, rng, raw = run.scores["score"].cast(pl.Float64).to_numpy(), np.random.default_rng(0), []
    for prompt, folder in hybrids.items():
        graph = load_model(folder).graphs[0]
        outputs = Network(folder / graph.name, graph.spec).outputs(
            0, prepare(test.filter(prompt=prompt)["text"].to_list())
        )
        raw.append(paper_prediction(outputs, graph.spec["heads"], graph.spec["positions"][0]))
    hybrid, confidence = map(np.concatenate, zip(*raw, strict=True))
    table = []
    for share in SHARES:
        count = len(test) * share // 100
        deferred = np.zeros(len(test), bool)
        if share:
            deferred = (
                aes_triage.triage(run, review_budget=count, **options).scores["decision"] == "defer"
            ).to_numpy()
        chance = np.mean([final_qwk(test, machine, rng.permutation(len(test)) < count) for _ in range(50)])
        row = {"reviewed": f"{share}%", "ours": final_qwk(test, machine, deferred), "random": float(chance)}
        table.append(row | {"raw hybrid": final_qwk(test, hybrid, confidence.argsort().argsort() < count)})
    return table


def main(
    asap: Path,
    default: Annotated[Path, typer.Argument(help="The model of benchmarks.asap's run 0.")],
    networks: Annotated[Path, typer.Argument(help="The --out of benchmarks.fine_tuning.")],
) -> None:
    hybrids = {folder.parent.name[-1]: folder for folder in sorted(networks.glob("fold-0/hybrid-?/model"))}
    essays = datasets.asap(asap).filter(pl.col("prompt").is_in(list(hybrids))).sort("prompt", "id")
    _, _, test = datasets.asap_split(essays, 0)
    print_table(review_curves(test, default, hybrids))


if __name__ == "__main__":
    typer.run(main)
