"""Made-up essays whose quality shows in their length and words, and models trained on them."""

import csv
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import aes_triage

SCALES = {"rivers": (1, 4), "trains": (0, 3), "wide": (0, 60), "noise": (0, 3)}
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]
MODELS = tempfile.TemporaryDirectory()


@cache
def vocabulary(prompt):
    random = np.random.default_rng(list(prompt.encode()))
    return np.array(["".join(random.choice(SYLLABLES, 1 + rank // 100)) for rank in range(400)])


def essays(count, prompts=("rivers", "trains"), seed=1, qualities=(0, 1)):
    """`id`, `prompt`, `text` and `score`. The scores of the prompt `noise` are random."""
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        prompt, quality = prompts[number % len(prompts)], random.uniform(*qualities)
        ranks = random.beta(1 + quality, 3 - quality, (3 + round(quality * 6), 7)) * 400
        text = " ".join(" ".join(words).capitalize() + "." for words in vocabulary(prompt)[ranks.astype(int)])
        seen = random.random() if prompt == "noise" else np.clip(quality + random.normal(0, 0.07), 0, 1)
        low, high = SCALES[prompt]
        rows.append((f"{number:05}", prompt, text, low + round(float(seen) * (high - low))))
    return pl.DataFrame(rows, ["id", "prompt", "text", "score"], orient="row")


def model(kind="points"):
    """A model of all four prompts, or one of the prompt `rivers` whose scores are of another kind."""
    folder, options = Path(MODELS.name) / kind, {}
    if folder.exists():
        return folder
    data = (
        essays(1600, tuple(SCALES), seed=0)
        if kind == "points"
        else graded(kind, essays(240, ("rivers",), seed=0))
    )
    if kind == "grades":
        options["scale"] = "D,C,B,A"
    aes_triage.train(data, out=folder, method="bayes", encoder="none", **options)
    return folder


def graded(kind, data):
    """The same essays without a prompt column, and with scores of this kind."""
    score, data = pl.col("score"), data.drop("prompt")
    if kind == "labels":
        return data.select(
            "id", "text", label=pl.when(score > 2).then(pl.lit("長い")).otherwise(pl.lit("短い"))
        )
    jitter = np.random.default_rng(0).uniform(-0.5, 0.5, len(data))
    scores = {
        "grades": score.replace_strict({1: "D", 2: "C", 3: "B", 4: "A"}),
        "halves": score / 2 - 1,
        "continuous": (score + jitter).round(3),
    }
    return data.with_columns(scores[kind])


def score(data, folder, kind="points", **options):
    return aes_triage.score(data, model=model(kind), out=folder, **options)


def read_csv(path):
    """Every cell as text, by a reader that is not the product's."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return pl.DataFrame(rows, dict.fromkeys(header, pl.String), orient="row")


def filled(run, truth, name="review.csv"):
    """A review file with the true scores written in."""
    scores = dict(zip(truth["id"], truth["score"].cast(pl.String), strict=True))
    return read_csv(run.folder / name).with_columns(human_score=pl.col("id").replace_strict(scores))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def notes(run, kind):
    return " ".join(note["text"] for note in run.report["notes"] if note["kind"] == kind)


@contextmanager
def started(*arguments, **options):
    """The command line as a process that does not outlive the block."""
    process = subprocess.Popen(
        [sys.executable, "-m", "aes_triage", *map(str, arguments), "--quiet"], **options
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_for_chunks(folder, count, process):
    while len(chunks := sorted(folder.parent.glob(f".{folder.name}.partial/kept/chunks/[0-9]*"))) < count:
        assert process.poll() is None
        time.sleep(0.002)
    return chunks
