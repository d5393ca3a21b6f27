"""Running `aes-triage score` as a process, on an input of any size, alone or on a Dask cluster."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from aes_triage.tables import open_table, write_table

SAMPLES = Path(__file__).parents[1] / "samples" / "graded.csv"
STARTER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def resample(source: Path, rows: int, path: Path) -> Path:
    """Write `rows` answers drawn from `source`, each under an id of its own."""
    table = open_table(source)
    columns = {role: name for role in ("prompt", "text") if (name := table.find(role))}
    answers = table.read(columns).select(*columns)
    drawn = np.random.default_rng(0).integers(len(answers), size=rows)
    parts = (answers[drawn[at : at + 10_000]].with_row_index("id", at) for at in range(0, rows, 10_000))
    write_table(parts, path)
    return path


def score_command(data: Path, model: str | Path, out: Path, *options: object) -> list[str]:
    words = ["-m", "aes_triage", "score", data, "--model", model, "--out", out, "--quiet", *options]
    return [sys.executable, *map(str, words)]


def measured(command: list[str]) -> tuple[float, int]:
    """A command's seconds and peak megabytes. A small process starts it, or our own peak would count."""
    result = subprocess.run(
        [sys.executable, "-S", "-c", STARTER, *command], check=True, stdout=subprocess.PIPE
    )
    seconds, peak = result.stdout.split()
    return float(seconds), int(peak) >> (20 if sys.platform == "darwin" else 10)


def timed(command: list[str]) -> float:
    return measured(command)[0]


@contextmanager
def dask_cluster(
    folder: Path, workers: int, **environment: str
) -> Iterator[tuple[str, list[subprocess.Popen[bytes]]]]:
    """A scheduler and one-thread workers on 127.0.0.1. Yields its address and the workers, once they join."""
    from distributed import Client

    file, processes = folder / "scheduler.json", []
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        str(file),
    ]

    def start(*words: str) -> None:
        command = [sys.executable, "-m", "dask", *words, *local]
        env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)} | environment
        processes.append(subprocess.Popen(command, env=env, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny")
        with Client(scheduler_file=str(file), timeout=120, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
