"""Kill `score` at random moments, run the same command again, and compare with an unbroken run."""

import argparse
import json
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.commands import SAMPLES, resample, score_command, timed

COMPARED = ("scores.csv", "review.csv", "report.json")


def work_folder(out: Path) -> Path:
    return out.with_name(f".{out.name}.partial")


def phase(out: Path, chunks: int) -> str:
    """How far a killed run had got."""
    if out.exists():
        return "after finishing"
    done = len(list(work_folder(out).glob("kept/chunks/[0-9]*")))
    return "before any chunk" if not done else "among the chunks" if done < chunks else "in the second pass"


def differs(out: Path, reference: Path) -> bool:
    return any((out / name).read_bytes() != (reference / name).read_bytes() for name in COMPARED)


def fault_run(data: Path, model: str, kills: int, chunk_rows: int, seed: int) -> dict[str, object]:
    """Each run is killed and resumed until it ends. A run folder must never be there unless it is right."""
    reference, out = data.with_name("unbroken"), data.with_name("broken")
    options = ("--chunk-rows", chunk_rows, "--review-budget", "20%")
    seconds = timed(score_command(data, model, reference, *options))
    chunks = len(list(reference.glob("kept/chunks/*")))
    chance, phases, runs, wrong = random.Random(seed), Counter[str](), 0, 0
    while phases.total() < kills or not out.exists():
        shutil.rmtree(out, ignore_errors=True)
        fresh, start = not work_folder(out).exists(), time.perf_counter()
        process = subprocess.Popen(score_command(data, model, out, *options))
        try:
            process.wait(chance.uniform(0.1, 1) * seconds if phases.total() < kills else None)
        except subprocess.TimeoutExpired:
            process.send_signal(chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        if process.wait() not in (0, -signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGTERM):
            raise SystemExit(f"score ended with exit code {process.returncode}.")
        if process.returncode:
            phases[phase(out, chunks)] += 1
        elif fresh:
            seconds = time.perf_counter() - start
        if out.exists():
            runs, wrong = runs + 1, wrong + differs(out, reference)
    return {"kills": phases.total(), "phases": phases, "finished_runs": runs, "runs_that_differ": wrong}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SAMPLES, help="answers to draw from")
    parser.add_argument("--model", default="sample")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--chunk-rows", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data = resample(given.data, given.rows, Path(folder) / "answers.csv")
        result = fault_run(data, given.model, given.kills, given.chunk_rows, given.seed)
    print(json.dumps(result, indent=1))
    raise SystemExit(1 if result["runs_that_differ"] else 0)


if __name__ == "__main__":
    main()
