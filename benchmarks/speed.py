"""Whole `score` commands beside a transformers pipeline and Optimum's, in one run on the same essays.

Essays are ASAP's of at most 512 tokens, so that every tool reads all of the text. Start-up is the time
for one essay; the rate after it comes from the difference.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated

import polars as pl
import typer
from tokenizers import Tokenizer

import aes_triage
from aes_triage.cores import available_cores
from aes_triage.inference.model import MANIFEST, load_model
from aes_triage.inference.sessions import describe_device
from benchmarks import datasets, peers
from benchmarks.commands import score_command, timed
from benchmarks.results import FOLDER, print_table

BERT = "google-bert/bert-base-uncased"
BRIEFLY = {"method": "hybrid", "epochs": 1}
RECIPES = {
    "minilm": BRIEFLY,
    "bert": BRIEFLY | {"encoder": BERT},
    "default": {},
    "none": {"encoder": "none"},
    "ensemble": BRIEFLY | {"method": "ensemble"},
}
ESSAYS = {
    "cpu": {"minilm": 600, "bert": 100, "default": 3000, "none": 200_000, "distilled": 600, "ensemble": 600},
    "cuda": {"minilm": 50_000, "bert": 30_000, "default": 100_000, "distilled": 50_000, "ensemble": 50_000},
}
DISTINCT = 100


@dataclass(frozen=True)
class Timing:
    tool: str
    model: str
    essays: int
    start_up: float
    whole: float

    @property
    def rate(self) -> float:
        return (self.essays - 1) / (self.whole - self.start_up)

    def row(self) -> dict[str, object]:
        times = {
            "start-up s": self.start_up,
            "whole s": self.whole,
            "essays/s after start-up": round(self.rate, 1),
        }
        return {"model": self.model, "tool": self.tool, "essays": self.essays, **times}


@dataclass(frozen=True)
class Bench:
    essays: pl.DataFrame
    out: Path
    device: str
    repeats: int

    def file(self, count: int, prompt: str | None = None) -> Path:
        """Every size repeats the same essays. No tool remembers an essay."""
        path = self.out / f"essays-{count}-{prompt}.jsonl"
        rows = self.essays[[index % len(self.essays) for index in range(count)]].with_row_index("id")
        rows.with_columns(prompt=pl.lit(prompt) if prompt else "prompt").write_ndjson(path)
        return path

    def ours(self, name: str, model: Path, count: int) -> Timing:
        prompts = load_model(model).prompts

        def seconds(file: Path) -> float:
            with tempfile.TemporaryDirectory(dir=self.out) as scratch:
                return timed(score_command(file, model, Path(scratch) / "run", "--device", self.device))

        files = [self.file(size, prompts[0].name if len(prompts) == 1 else None) for size in (1, count)]
        seconds(files[0])
        return Timing(
            "aes-triage", name, count, *(median(seconds(f) for _ in range(self.repeats)) for f in files)
        )

    def peer(self, kind: str, name: str, model: Path, count: int) -> Timing:
        folder, result = self.out / f"peers-{name}", self.out / "peer.out"
        if not (folder / kind / "tokenizer.json").exists():
            network = model.with_name(f"{model.name}.checkpoint") / "member-0"
            peers.prepare(network, load_model(model).encoder, folder / kind)

        def command(size: int, *options: object) -> list[str]:
            words = [folder / kind, self.file(size), result, "--device", self.device, *options]
            return [sys.executable, "-m", "benchmarks.peers", *map(str, words)]

        subprocess.run(command(max(count // 12, 16), "--threads", available_cores()), check=True)
        best = json.loads(result.read_text())
        options = ("--batch", best["batch"], "--threads", best["threads"])
        times = [median(timed(command(n, *options)) for _ in range(self.repeats)) for n in (1, count)]
        return Timing(f"{kind}, batch {best['batch']}, {best['threads']} threads", name, count, *times)


def ratios(timings: list[Timing]) -> list[dict[str, object]]:
    def fastest(model: str, *tools: str) -> Timing | None:
        found = [t for t in timings if t.model == model and t.tool.split(",")[0] in tools]
        return max(found, key=lambda timing: timing.rate, default=None)

    pairs = {
        **{
            f"{m} against the faster peer": (m, fastest(m, peers.TRANSFORMERS, peers.OPTIMUM))
            for m in ("minilm", "bert")
        },
        **{f"{m} against Optimum's int8": (m, fastest(m, peers.INT8)) for m in ("minilm", "bert")},
        **{
            f"{m} against the BERT pipeline": (m, fastest("bert", peers.TRANSFORMERS))
            for m in ("default", "none")
        },
        **{
            f"{m} against one member": (m, fastest("minilm", "aes-triage")) for m in ("distilled", "ensemble")
        },
    }
    return [
        {"comparison": name, "after start-up": ours.rate / other.rate}
        | {"whole commands": ours.essays / ours.whole * other.whole / other.essays}
        for name, (model, other) in pairs.items()
        if other and (ours := fastest(model, "aes-triage"))
    ]


def make_models(essays: pl.DataFrame, models: dict[str, Path]) -> None:
    """Networks train only briefly: their speed does not depend on their weights."""
    few = essays.filter(prompt="4").head(200)
    for name, recipe in RECIPES.items():
        if name in models and not (models[name] / MANIFEST).exists():
            aes_triage.train(few if "method" in recipe else essays, out=models[name], **recipe)
    if not (models["distilled"] / MANIFEST).exists():
        aes_triage.export(f"{models['ensemble']}.checkpoint", data=few, out=models["distilled"], distil=True)


def main(
    asap: Path,
    model: Annotated[
        list[str] | None, typer.Option(help=f"NAME=DIR for {', '.join(ESSAYS['cpu'])}; else it is trained.")
    ] = None,
    device: str = "cpu",
    repeats: Annotated[int, typer.Option(help="Each time is the median of this many commands.")] = 3,
    out: Path = FOLDER / "speed",
) -> None:
    train, _, test = datasets.asap_split(datasets.asap(asap), 0)
    models = {name: out / name for name in ESSAYS[device]}
    models |= {name: Path(folder) for name, _, folder in (given.partition("=") for given in model or [])}
    make_models(train.select("prompt", "text", "score"), models)
    tokenizer = Tokenizer.from_pretrained(BERT)
    test = test.with_columns(tokens=pl.Series(map(len, tokenizer.encode_batch(test["text"].to_list()))))
    test = test.filter(pl.col("tokens") <= 512).sample(DISTINCT, seed=0, shuffle=True)
    out.mkdir(parents=True, exist_ok=True)
    bench, timings = Bench(test.select("prompt", "text"), out, device, repeats), []
    print(
        f"{describe_device(device)}, {available_cores()} cores, {test['tokens'].mean():.0f} tokens an essay\n"
    )
    for name, folder in models.items():
        kinds = peers.KINDS[device] if name in ("minilm", "bert") else ()
        for tool in (bench.ours, *(partial(bench.peer, kind) for kind in kinds)):
            timings.append(tool(name, folder, ESSAYS[device][name]))
            print(timings[-1].row(), file=sys.stderr)
    print_table([timing.row() for timing in timings])
    print_table(ratios(timings))


if __name__ == "__main__":
    typer.run(main)
