"""Scoring chunks on a Dask cluster. Workers need the model folder; the client reads and writes."""

import os
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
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


def _offer(wanted: Wanted, device: str, graph: str | None) -> tuple[str, str]:
    """On a worker: the graph that it would choose, and its hardware."""
    with _loading:
        chosen = choose_graph(_model(wanted), device, graph)
    return chosen.name, describe_device(chosen.device)


def _score(wanted: Wanted, device: str, graph: str, answers: pl.DataFrame) -> pl.DataFrame:
    with _loading:
        scorer = _scorer(wanted, device, graph)
    return score_chunk(scorer, answers)


class ClusterEngine:
    """Every worker runs the same graph: a CUDA one only if all have a GPU."""

    def __init__(self, model: Model, device: str, graph: str | None, address: str) -> None:
        self._address, self._wanted = address, (str(model.folder.resolve()), model.checksum, __version__)
        with self._reported(), ExitStack() as stack:
            self._client = stack.enter_context(closing(Client(address, set_as_default=False)))
            self._executor, self._last_seen = self._client.get_executor(pure=False), time.monotonic()
            offers = self._offers(device, graph)
            offers = offers if len({name for name, _ in offers}) == 1 else self._offers("cpu", graph)
            stack.pop_all()
        self.graph = next(one for one in model.graphs if one.name == offers[0][0])
        kinds = ", ".join(sorted({hardware for _, hardware in offers}))
        self.hardware = f"{kinds} on {len(offers)} Dask workers"

    @contextmanager
    def _reported(self) -> Iterator[None]:
        """A lost scheduler, dying workers and a broken install surface as many kinds of error."""
        try:
            yield
        except TriageError:
            raise
        except Exception as error:
            raise TriageError(
                f"The Dask cluster at {self._address} failed ({type(error).__name__}). Check the address and "
                "the cluster's logs, and run the same command again: finished chunks are kept."
            ) from error

    def _offers(self, device: str, graph: str | None) -> list[tuple[str, str]]:
        if not self._workers():
            log.info(f"Waiting for a worker to join {self._address}.")
        while not (workers := self._workers()):
            time.sleep(0.5)
        ask = partial(self._client.submit, _offer, self._wanted, device, graph, pure=False)
        return list(self._client.gather([ask(workers=[one], allow_other_workers=True) for one in workers]))

    def _workers(self) -> dict[str, int]:
        """The threads of each worker."""
        if workers := self._client.nthreads():
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > NO_WORKERS_SECONDS:
            raise TriageError(f"{self._address} has no workers. Start some, and run the same command again.")
        return dict(workers)

    def submit(self, answers: pl.DataFrame) -> Future[pl.DataFrame]:
        """The texts travel inside the task, so the scheduler can hand it out again when a worker dies."""
        with self._reported(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._executor.submit(_score, self._wanted, self.graph.device, self.graph.name, answers)

    def result(self, future: Future[pl.DataFrame]) -> pl.DataFrame:
        with self._reported():
            return future.result()

    def capacity(self) -> int:
        with self._reported():
            return 2 * sum(self._workers().values()) + 1

    def close(self) -> None:
        self._client.close()
