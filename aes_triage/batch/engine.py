"""Where chunks are scored: here, unless `cluster.py` takes over."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Protocol

import polars as pl

from aes_triage.inference.model import Graph, Model
from aes_triage.inference.scorer import Scorer, choose_graph
from aes_triage.inference.sessions import describe_device

PATIENCE = 5
"""Seconds between looks at an engine that has finished nothing."""


class Engine(Protocol):
    graph: Graph
    hardware: str

    def submit(self, answers: pl.DataFrame) -> Future[pl.DataFrame]:
        """Start `score_chunk` on these answers."""

    def result(self, future: Future[pl.DataFrame]) -> pl.DataFrame: ...

    def capacity(self) -> int:
        """How many chunks should be under way, to keep it busy."""

    def close(self) -> None: ...


def score_chunk(scorer: Scorer, answers: pl.DataFrame) -> pl.DataFrame:
    """The unit of work, the same on one machine and on many."""
    return scorer.score(answers["text"], answers["prompt"])


class LocalEngine:
    """Scores on all cores, behind the thread that reads and writes."""

    def __init__(self, model: Model, device: str, graph: str | None) -> None:
        self.graph = choose_graph(model, device, graph)
        self.hardware = describe_device(self.graph.device)
        self._scorer, self._pool = Scorer(model, self.graph), ThreadPoolExecutor(1)

    def submit(self, answers: pl.DataFrame) -> Future[pl.DataFrame]:
        return self._pool.submit(score_chunk, self._scorer, answers)

    def result(self, future: Future[pl.DataFrame]) -> pl.DataFrame:
        return future.result()

    def capacity(self) -> int:
        return 2

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def score_chunks(
    engine: Engine, chunks: Iterable[tuple[int, pl.DataFrame]]
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Each numbered chunk with the scorer's columns added, as it finishes. Few are in memory at once."""
    running: dict[Future[pl.DataFrame], tuple[int, pl.DataFrame]] = {}

    def finished(patience: float) -> Iterator[tuple[int, pl.DataFrame]]:
        for future in wait(running, patience, FIRST_COMPLETED).done:
            index, chunk = running.pop(future)
            yield index, chunk.hstack(engine.result(future))

    for index, chunk in chunks:
        answers = chunk.select("text", pl.when(pl.col("problem").is_null()).then("prompt"))
        running[engine.submit(answers)] = index, chunk
        yield from finished(0)
        while len(running) >= engine.capacity():
            yield from finished(PATIENCE)
    while running and engine.capacity():
        yield from finished(PATIENCE)
