"""Every check that needs a GPU, as far as this machine allows. It says what it had to skip.

    python -m benchmarks.gpu_checks --asap essays.jsonl [--encoder DIR] [--model DIR]

The training checks need only torch and transformers, so they run where nothing can be installed.
`--model` is a fine-tuned model of one prompt, with its checkpoint beside it.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from aes_triage.errors import TriageError
from aes_triage.inference.outputs import paper_prediction
from aes_triage.metrics import qwk
from aes_triage.training.networks.answers import Answers
from aes_triage.training.recipe import Recipe

METHODS = ("hybrid", "classifier", "regressor")
FOLDS = 5
PEER_BATCHES = (32, 128, 512)
TIMED_ESSAYS = 4000


def training(essays: list[dict], options: argparse.Namespace) -> Iterator[str]:
    """Fine-tune under mixed precision on each ASAP fold, prompt and method, until the time is up."""
    from aes_triage.training.networks.hardware import choose_device, number_format

    device = choose_device(options.device)
    yield f"{device.type}, {number_format(device)}"
    runs = list(product(range(FOLDS), sorted({essay["essay_set"] for essay in essays}), METHODS))
    deadline = time.monotonic() + options.seconds
    for done, (fold, prompt, method) in enumerate(runs, 1):
        own = [essay for essay in essays if essay["essay_set"] == prompt]
        yield f"fold {fold}, prompt {prompt}, {method}: {train_once(own, fold, method, options)}"
        if time.monotonic() > deadline and done < len(runs):
            yield f"SKIPPED {len(runs) - done} of {len(runs)} runs: --seconds ran out"
            return


def train_once(essays: list[dict], fold: int, method: str, options: argparse.Namespace) -> str:
    from aes_triage.training.networks.fitting import Course, Fitting
    from aes_triage.training.networks.hardware import choose_device
    from aes_triage.training.networks.sources import open_reader

    recipe = Recipe(method)
    scores, folds = (np.array([essay[name] for essay in essays]) for name in ("domain1_score", "test_fold"))
    levels = scores - scores.min()
    positions = np.linspace(0, 1, levels.max() + 1, dtype=np.float32)
    windows = open_reader(options.encoder, recipe.max_tokens).read([essay["essay"] for essay in essays])
    answers = Answers(windows, np.zeros_like(levels), levels, positions[levels])
    is_test, is_dev = folds == fold, folds == (fold - 1) % FOLDS
    fit, dev, test = (answers[np.flatnonzero(rows)] for rows in (~is_test & ~is_dev, is_dev, is_test))
    course = Course(
        recipe, options.encoder, method, [len(positions)], fit, dev, choose_device(options.device)
    )
    with TemporaryDirectory() as scratch:
        fitting, started = Fitting(course, 0, Path(scratch) / "progress"), time.monotonic()
        member = fitting.run(method)
    seconds = (time.monotonic() - started) / len(fitting.history.training)
    outputs = member.predict(test.windows, test.prompts).cpu().numpy()[:, None]
    machine, _ = paper_prediction(outputs, method, positions.tolist())
    return f"uncalibrated QWK {qwk(test.levels, machine):.3f}, {seconds:.1f} s an epoch"


def scoring(essays: list[dict], options: argparse.Namespace) -> Iterator[str]:
    """The CUDA graph against the CPU's, and beside a transformers pipeline in fp16."""
    import polars as pl

    from aes_triage.inference.model import load_model
    from aes_triage.inference.scorer import Scorer, choose_graph

    if not options.model:
        yield "SKIPPED: no --model"
        return
    model = load_model(options.model)
    own = [essay["essay"] for essay in essays if str(essay["essay_set"]) == model.prompts[0].name]
    texts = pl.Series(own or [essay["essay"] for essay in essays][:TIMED_ESSAYS])
    ours, reference = (Scorer(model, choose_graph(model, device)) for device in (options.device, "cpu"))
    found, expected = (scorer.score(texts, pl.Series([0] * len(texts))) for scorer in (ours, reference))
    gaps = (found["probabilities"].explode() - expected["probabilities"].explode()).abs()
    same = (found["level"] == expected["level"]).mean()
    yield f"the CPU's score on {same:.1%} of {len(texts)} essays; probabilities within {gaps.max():.4f}"
    many = texts.sample(options.timed, with_replacement=True, seed=0)
    speed = rate(lambda: ours.score(many, pl.Series([0] * len(many))), len(many))
    yield f"aes-triage: {speed:.0f} essays a second"
    yield from peer(many.to_list(), model.encoder, options)


def peer(texts: list[str], encoder: str, options: argparse.Namespace) -> Iterator[str]:
    """The pipeline stops at 512 tokens, so on longer essays it does less work than we do."""
    from transformers import pipeline

    network = f"{options.model}.checkpoint/member-0"
    classify = pipeline(
        "text-classification", network, tokenizer=encoder, device=options.device, dtype="float16"
    )
    texts = sorted(texts, key=len)
    for size in PEER_BATCHES:
        speed = rate(
            lambda size=size: classify(texts, batch_size=size, truncation=True, max_length=512), len(texts)
        )
        yield f"pipeline in fp16, sorted batches of {size}: {speed:.0f} essays a second"


def rate(work: Callable[[], object], count: int) -> float:
    """Items a second, after one round to warm up."""
    work()
    started = time.monotonic()
    work()
    return count / (time.monotonic() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--asap", type=Path, required=True, help="as JSONL, with test_fold")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seconds", type=float, default=420, help="start no training run after this long")
    parser.add_argument("--timed", type=int, default=TIMED_ESSAYS, help="essays in each timing")
    parser.add_argument("--device", default="cuda", help="cpu rehearses the checks")
    options = parser.parse_args()
    essays = [json.loads(line) for line in options.asap.read_bytes().splitlines()]
    for check in (training, scoring):
        try:
            for line in check(essays, options):
                print(f"{check.__name__}: {line}", flush=True)
        except (ModuleNotFoundError, TriageError) as error:
            print(f"{check.__name__}: SKIPPED: {error}")


if __name__ == "__main__":
    main()
