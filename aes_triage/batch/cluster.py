"""Scoring chunks on a Dask cluster. Workers need the model folder; the client reads and writes."""

import os
import threading
import time
import warnings
from concurrent.futures import Future
from functools import lru_cache
from pathlib import Path

import polars as pl

from aes_triage import __version__
from aes_triage.batch.engine import score_chunk
from aes_triage.errors import InputError, TriageError, needs_extra
from aes_triage.inference.model import Model, load_model
from aes_triage.inference.scorer import Scorer, choose_graph
from aes_triage.inference.sessions import describe_device
from aes_triage.progress import log

with needs_extra("dask", "--scheduler"):
    from distributed import Client

WORKER_MODEL = "AES_TRIAGE_WORKER_MODEL"
NO_WORKERS_SECONDS = 900
Wanted = tuple[str, str, str]
"""The model's folder and checksum, and the client's version."""

_loading = threading.Lock()


@lru_cache(maxsize=1)
def _model(wanted: Wanted) -> Model:
    folder, checksum, version = wanted
    if version != __version__:
        raise InputError(
            f"A worker has aes-triage {__version__}, not {version}. Install the same everywhere."
        )
    path = Path(os.environ.get(WORKER_MODEL, folder))
    if not path.is_dir() or (model := load_model(path)).checksum != checksum:
        raise InputError(
            f"A worker does not find this model at {path}. Put it on a disk that all machines share, "
            f"or copy it to each worker and set {WORKER_MODEL} there."
        )
    return model


@lru_cache(maxsize=1)
def _scorer(wanted: Wanted, device: str, graph: str) -> Scorer:
    """Dask gives a CPU worker a chunk for each thread. A GPU's one chunk needs all threads for its tokens."""
    model = _model(wanted)
    return Scorer(model, choose_graph(model, device, graph), threads=1 if device == "cpu" else None)


def _offer(wanted: Wanted, device: str, graph: str | None) -> tuple[str, str] | TriageError:
    """On a worker: the graph that it would choose and its hardware, or why it cannot score."""
    try:
        with _loading:
            chosen = choose_graph(_model(wanted), device, graph)
    except TriageError as error:
        return error
    return chosen.name, describe_device(chosen.device)


def _score(wanted: Wanted, device: str, graph: str, answers: pl.DataFrame) -> pl.DataFrame:
    with _loading:
        scorer = _scorer(wanted, device, graph)
    return score_chunk(scorer, answers)


class ClusterEngine:
    """Every worker runs the same graph: a CUDA one only if all have a GPU."""

    def __init__(self, model: Model, device: str, graph: str | None, address: str) -> None:
        self._address, self._wanted = address, (str(model.folder.resolve()), model.checksum, __version__)
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise TriageError(
                f"No Dask scheduler answers at {address} ({error}). Check --scheduler."
            ) from error
        self._executor = self._client.get_executor(pure=False)
        self._last_seen = time.monotonic()
        try:
            offers = self._offers(device, graph)
            offers = offers if len({name for name, _ in offers}) == 1 else self._offers("cpu", graph)
        except BaseException:
            self.close()
            raise
        self.graph = next(one for one in model.graphs if one.name == offers[0][0])
        self.hardware = (
            f"{', '.join(sorted({hardware for _, hardware in offers}))} on {len(offers)} Dask workers"
        )

    def _offers(self, device: str, graph: str | None) -> list[tuple[str, str]]:
        if not self._client.nthreads():
            log.info(f"Waiting for a worker to join {self._address}.")
        while not self._threads():
            time.sleep(0.5)
        offers = self._client.gather(
            [
                self._client.submit(
                    _offer,
                    self._wanted,
                    device,
                    graph,
                    workers=[worker],
                    allow_other_workers=True,
                    pure=False,
                )
                for worker in self._client.nthreads()
            ]
        )
        if refusal := next((offer for offer in offers if isinstance(offer, TriageError)), None):
            raise refusal
        return list(offers)

    def _threads(self) -> int:
        if threads := sum(self._client.nthreads().values()):
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > NO_WORKERS_SECONDS:
            raise TriageError(f"{self._address} has no workers. Start some, and run the same command again.")
        return int(threads)

    def submit(self, answers: pl.DataFrame) -> "Future[pl.DataFrame]":
        """The texts travel inside the task, so the scheduler can hand it out again when a worker dies."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._executor.submit(_score, self._wanted, self.graph.device, self.graph.name, answers)

    def capacity(self) -> int:
        return 2 * self._threads() + 1

    def close(self) -> None:
        self._client.close()
