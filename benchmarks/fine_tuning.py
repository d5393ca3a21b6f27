"""Accuracy of the fine-tuned methods. A finished step is never repeated, so it can be stopped at any time.

    python -m benchmarks.fine_tuning --asap essays.jsonl --classes sentences.jsonl --out results RUN...

A run is METHOD-PROMPT (hybrid-4, ensemble-3), or one of: distilled-PROMPT, bert-PROMPT (brief), classes,
command-PROMPT (a hybrid through `aes-triage train`), paper-METHOD-PROMPT (the first paper's recipe).
`--fold` picks ASAP's test fold, and may be repeated. Means are over folds, then prompts.
"""

import argparse
import json
import logging
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import aes_triage
from aes_triage import metrics
from aes_triage.inference.model import MANIFEST, UNNAMED, Graph, Prompt, load_model
from aes_triage.inference.network import Network, to_raw
from aes_triage.inference.outputs import paper_prediction
from aes_triage.inference.scorer import choose_graph
from aes_triage.probability.calibration import Calibration
from aes_triage.scale import Scale
from aes_triage.scale_option import parse_scale
from aes_triage.text.tokens import prepare
from aes_triage.training.examples import Examples
from aes_triage.training.networks.checkpoint import DRAWS, load_checkpoint
from aes_triage.training.networks.fine_tuning import fine_tune
from aes_triage.training.networks.member import Member
from aes_triage.training.recipe import Recipe
from benchmarks import datasets
from benchmarks.results import once, print_table

BERT = "google-bert/bert-base-uncased"
BRIEF_BERT_ESSAYS = 300
PAPER = (
    f"--encoder {BERT} --epochs 30 --patience 3 --schedule constant --head-learning-rate 5e-5 "
    "--max-tokens 512 --truncate --pooling cls --no-length-feature --tune-embeddings --attention-dropout"
)
COMPARED_WITH_TORCH = ("command", "bert")
OFF_PROMPT_ESSAYS = 40


@dataclass(frozen=True)
class Run:
    folder: Path
    device: str
    recipe: Recipe
    prompt: Prompt
    train: pl.DataFrame
    dev: pl.DataFrame
    test: pl.DataFrame
    off_prompt: pl.DataFrame | None = None
    command: str | None = None
    """Options for `aes-triage train`, which stops early. Other runs calibrate on all development rows."""

    @property
    def target(self) -> str:
        return "score" if self.prompt.scale.ordered else "label"

    def levels(self, rows: pl.DataFrame) -> np.ndarray:
        return self.prompt.scale.locate(rows[self.target].cast(pl.String)).to_numpy()

    def table(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select("id", "text", self.target, prompt=pl.lit(self.prompt.name or None, pl.String))


def plan(name: str, fold: int, options: argparse.Namespace) -> Run:
    folder, device = options.out / f"fold-{fold}" / name, options.device
    if name == "classes":
        rows = datasets.classes(options.classes)
        labels = tuple(sorted(rows["label"].unique()))
        prompt = Prompt(UNNAMED, Scale("labels", tuple(map(float, range(len(labels)))), labels), [])
        splits = (rows.filter(split=split) for split in ("train", "dev", "test"))
        return Run(folder, device, Recipe("ensemble", epochs=1, learning_rate=1e-4), prompt, *splits)
    kind, _, number = name.rpartition("-")
    essays = datasets.asap(options.asap)
    prompt = Prompt(number, parse_scale(datasets.ASAP_SCALES[number]), [])
    run = Run(folder, device, Recipe(), prompt, *datasets.asap_split(essays.filter(prompt=number), fold))
    if kind == "bert":
        return replace(
            run, recipe=Recipe("hybrid", BERT, epochs=2), train=run.train.sample(BRIEF_BERT_ESSAYS, seed=0)
        )
    if kind.startswith("paper-"):
        return replace(run, command=f"--method {kind.removeprefix('paper-')} {PAPER}")
    if kind in ("ensemble", "distilled"):
        others = essays.filter(pl.col("prompt") != number, fold=fold)
        others = others.group_by("prompt", maintain_order=True).head(OFF_PROMPT_ESSAYS)
        return replace(run, recipe=Recipe("ensemble"), off_prompt=others)
    if kind == "command":
        return replace(run, command="--method hybrid")
    return replace(run, recipe=Recipe(kind))


def checkpoint_of(run: Run) -> Path:
    source = run.folder.name.replace("distilled", "ensemble")
    return run.folder.with_name(source) / "model.checkpoint"


def fit(run: Run) -> None:
    levels = run.levels(run.train)
    rows = run.train.select("text", prompt=pl.lit(0), level=pl.Series(levels), role=pl.lit("fit"))
    prompt = replace(run.prompt, counts=np.bincount(levels, minlength=len(run.prompt.scale)).tolist())
    fine_tune(Examples(rows, [prompt]), run.recipe, checkpoint_of(run))


def make_model(run: Run) -> None:
    model = run.folder / "model"
    if run.command is None:
        fit(run)
        data = run.table(pl.concat([run.train, run.dev]))
        aes_triage.export(
            checkpoint_of(run), data=data, out=model, distil=run.folder.name.startswith("distilled")
        )
        return
    train, dev = run.folder / "train.csv", run.folder / "dev.csv"
    run.table(run.train).write_csv(train)
    run.table(run.dev).write_csv(dev)
    scale = datasets.ASAP_SCALES[run.prompt.name]
    command("train", train, "--dev", dev, "--out", model, "--scale", scale, *run.command.split())


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "aes_triage", *map(str, arguments)], check=True, stdout=sys.stderr)


def score(run: Run, split: str) -> pl.DataFrame:
    """The scores file of `test` or `off_prompt`, through the command line, with nothing held back."""
    source, out = run.folder / f"{split}.parquet", run.folder / f"{split}.triage"
    if not out.exists():
        run.table(getattr(run, split)).select("id", "prompt", "text").write_parquet(source)
        options = ["--no-guards", "--allow-unfit", "--device", run.device]
        command("score", source, "--model", run.folder / "model", "--out", out, *options)
    return pl.read_parquet(out / "scores.parquet")


def figures(human: np.ndarray, machine: np.ndarray, confidence: np.ndarray) -> dict[str, float]:
    right = human == machine
    found = {
        "qwk": metrics.qwk(human, machine),
        "exact": right.mean(),
        "mean_confidence": confidence.mean(),
        "roc_auc": metrics.roc_auc(right, confidence),
        "rpp": metrics.rpp(~right, confidence),
    }
    return {name: round(float(value), 4) for name, value in found.items()}


def against_torch(run: Run, graph: Graph, machine: np.ndarray) -> dict[str, float]:
    """torch's fp32 outputs, through the graph's own calibration."""
    checkpoint, scale = load_checkpoint(checkpoint_of(run)), run.prompt.scale
    answers = checkpoint.read(
        run.test.select("text", prompt=pl.lit(0), level=pl.Series(run.levels(run.test)))
    )
    outputs = Member.load(checkpoint.networks[0], checkpoint.recipe, DRAWS).predict(
        answers.windows, answers.prompts, exact=True
    )
    calibration = Calibration.from_json(graph.calibrations[0])
    members = calibration.members(to_raw(outputs.numpy(), checkpoint.heads, scale.positions.tolist()))
    levels = calibration.level(members.mean(axis=1), scale)
    return {"same_score": float((levels == machine).mean()), "qwk": metrics.qwk(answers.levels, levels)}


def uncertainty(run: Run, scores: pl.DataFrame, right: np.ndarray) -> dict[str, float]:
    parts = {part: scores[f"{part}_uncertainty"].to_numpy() for part in ("total", "data", "model")}
    found = {f"rcc_auc_by_{part}": metrics.rcc_auc(right, -values) for part, values in parts.items()}
    found["mean_model"] = parts["model"].mean()
    if run.off_prompt is not None:
        strange = score(run, "off_prompt")["model_uncertainty"].to_numpy()
        found["mean_model_off_prompt"] = strange.mean()
        sources = run.off_prompt["prompt"].to_numpy()
        for name, chosen in {
            "all": strange,
            **{p: strange[sources == p] for p in np.unique(sources)},
        }.items():
            both = np.r_[parts["model"], chosen]
            found[f"off_prompt_roc_auc_{name}"] = metrics.roc_auc(np.arange(len(both)) >= len(scores), both)
    return {name: round(float(value), 4) for name, value in found.items()}


def measure(run: Run) -> dict[str, object]:
    if not (run.folder / "model" / MANIFEST).exists():
        make_model(run)
    model = load_model(run.folder / "model")
    graph, human = choose_graph(model, run.device), run.levels(run.test)
    scores = score(run, "test")
    machine = run.prompt.scale.locate(scores["score"].cast(pl.String)).to_numpy()
    network = Network(model.folder / graph.name, graph.spec, run.device)
    outputs = network.outputs(0, prepare(run.test["text"].to_list()))
    found = {
        "graph": f"{graph.name} {graph.spec['precision']}",
        "calibrated": figures(human, machine, scores["confidence"].to_numpy()),
        "raw": figures(human, *paper_prediction(outputs, graph.spec["heads"], graph.spec["positions"][0])),
        "uncertainty": uncertainty(run, scores, human == machine),
    }
    if run.folder.name.startswith(COMPARED_WITH_TORCH):
        found["torch"] = against_torch(run, graph, machine)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--asap", type=Path)
    parser.add_argument("--classes", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--fold", type=int, action="append")
    parser.add_argument("--device", default="cpu", help="of the graph that scores; training takes any GPU")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("aes_triage").setLevel(logging.INFO)
    rows = []
    for name, fold in product(options.runs, options.fold or [0]):
        run = plan(name, fold, options)
        result = once(run.folder / "result.json", partial(measure, run))
        print(name, f"fold {fold}", json.dumps(result), flush=True)
        method = name.rpartition("-")[0] or name
        raw = {f"raw {figure}": result["raw"][figure] for figure in ("qwk", "roc_auc")}
        rows.append({"method": method, "prompt": run.prompt.name, **result["calibrated"], **raw})
    means = pl.DataFrame(rows).group_by("method", "prompt", maintain_order=True).mean()
    print_table(means.drop("prompt").group_by("method", maintain_order=True).mean().to_dicts())
    print_table(means.pivot("prompt", index="method", values="qwk").to_dicts())


if __name__ == "__main__":
    main()
