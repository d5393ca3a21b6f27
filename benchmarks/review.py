"""Two questions for the default method and a fine-tuned hybrid, on the same ASAP essays (fold 0).

How does final QWK rise with the share that people review? Does stacking the hybrid add accuracy?
It reads the results of `benchmarks.asap` and of `benchmarks.fine_tuning hybrid-3 ... hybrid-6`.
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
from aes_triage.inference.scorer import Scorer
from aes_triage.metrics import pearson, qwk
from aes_triage.probability.fitting import fit_calibration
from aes_triage.probability.raw import Raw
from aes_triage.text.tokens import prepare
from benchmarks import datasets
from benchmarks.results import print_table

PROMPTS = ("3", "4", "5", "6")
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


def stacking(
    dev: pl.DataFrame, test: pl.DataFrame, default: Path, hybrids: dict[str, Path]
) -> list[dict[str, object]]:
    """Each blend of the two locations is calibrated on the development fold, which neither was fitted on."""
    found: dict[str, list[tuple[float, float]]] = {"default": [], "hybrid": [], "stacked": []}
    for prompt, folder in hybrids.items():
        locations = []
        for model in (load_model(default), load_model(folder)):
            index, scorer = model.find_prompts(pl.Series([prompt]))[0], Scorer(model, model.graphs[0])
            texts = pl.concat([dev.filter(prompt=prompt), test.filter(prompt=prompt)])["text"]
            locations.append(scorer.raw(texts, index).location.mean(axis=1, keepdims=True))
        scale, tuning, human = (
            model.prompts[0].scale,
            *(rows.filter(prompt=prompt)["score"].to_numpy() for rows in (dev, test)),
        )
        blends = [(1 - weight) * locations[0] + weight * locations[1] for weight in np.linspace(0, 1, 11)]
        best = max(blends, key=lambda blend, tuning=tuning: pearson(tuning, blend[: len(tuning), 0]))
        for name, location in zip(found, (*locations, best), strict=True):
            fitted, raw = (
                fit_calibration(Raw(location[: len(tuning)]), tuning, scale),
                Raw(location[len(tuning) :]),
            )
            levels = fitted.level(fitted.members(raw).mean(axis=1), scale)
            found[name].append((qwk(human, levels), pearson(human, raw.location[:, 0])))
    return [
        {"method": name}
        | dict(
            zip(
                (*hybrids, "mean QWK", "mean r"), [*(q for q, _ in rows), *np.mean(rows, axis=0)], strict=True
            )
        )
        for name, rows in found.items()
    ]


def main(
    asap: Path,
    default: Annotated[Path, typer.Argument(help="The model of benchmarks.asap's run 0.")],
    networks: Annotated[Path, typer.Argument(help="The --out of benchmarks.fine_tuning.")],
) -> None:
    hybrids = {prompt: networks / f"hybrid-{prompt}" / "model" for prompt in PROMPTS}
    essays = datasets.asap(asap).filter(pl.col("prompt").is_in(PROMPTS)).sort("prompt", "id")
    _, dev, test = datasets.asap_split(essays, 0)
    print_table(review_curves(test, default, hybrids))
    print_table(stacking(dev, test, default, hybrids))


if __name__ == "__main__":
    typer.run(main)
