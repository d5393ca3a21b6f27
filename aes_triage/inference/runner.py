"""Running a graph over windows: one at a time on a CPU, in batches under a token budget on GPUs."""

import re
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aes_triage.errors import TriageError
from aes_triage.inference.sessions import cuda_devices, open_session
from aes_triage.inference.windows import Rows, Windows
from aes_triage.progress import log

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

OUTPUT = "output"
TOKEN_BUDGET = 16_384
WIDTHS = (32, 128, 256, 512, 2048)
OUT_OF_MEMORY = re.compile(r"out of memory|failed to allocate|alloc_failed|smaller than requested", re.I)

Inputs = dict[str, NDArray[Any]]


class CpuRunner:
    """One window a call: nothing is padded, and int8 scales never depend on another answer."""

    block_chars = 8_000

    def __init__(self, graph: Path | bytes) -> None:
        self.session = open_session(graph)

    def run(self, windows: Windows, extra: Inputs) -> NDArray[np.float32]:
        """The graph's output for each text. `extra` holds further inputs, with a row for each window."""
        batches = np.arange(len(windows.sizes))[:, None]
        outputs = [self.session.run([OUTPUT], _feed(windows, extra, rows))[0] for rows in batches]
        return windows.mean(np.concatenate(outputs))


class GpuRunner:
    """Lends each calling thread the next free card, so that tokenizing overlaps with inference.

    Batches come in a few fixed shapes, and a window's own size picks one. CUDA's libraries plan each new
    shape anew, which takes longer than the batch itself, and their rounding depends on it.
    """

    block_chars = 1_000_000

    def __init__(self, sessions: list[InferenceSession], window: int, budget: int = TOKEN_BUDGET) -> None:
        self.budget = budget
        self.widths = np.array([*(width for width in WIDTHS if width < window), window])
        self.free: SimpleQueue[InferenceSession] = SimpleQueue()
        for session in sessions:
            self.free.put(session)

    def run(self, windows: Windows, extra: Inputs) -> NDArray[np.float32]:
        """As `CpuRunner.run`."""
        widths = self.widths[np.searchsorted(self.widths, windows.sizes)]
        order = np.argsort(widths, kind="stable")
        outputs, done = [], 0
        while done < len(order):
            width = int(widths[order[done]])
            height = max(self.budget // width, 1)
            rows = order[done : done + height]
            rows = rows[widths[rows] == width]
            try:
                outputs.append(
                    self._run_bound(_feed(windows, extra, np.resize(rows, height), width))[: len(rows)]
                )
                done += len(rows)
            except Exception as error:  # The runtime's errors share no narrower base.
                if not OUT_OF_MEMORY.search(str(error)):
                    raise
                self._shrink(height, width)
        return windows.mean(np.concatenate(outputs)[np.argsort(order)])

    def _run_bound(self, feed: Inputs) -> NDArray[np.float32]:
        session = self.free.get()
        try:
            binding = session.io_binding()
            for name, values in feed.items():
                binding.bind_cpu_input(name, values)
            binding.bind_output(OUTPUT)
            session.run_with_iobinding(binding)
            return binding.copy_outputs_to_cpu()[0]
        finally:
            self.free.put(session)

    def _shrink(self, rows: int, width: int) -> None:
        if rows == 1:
            raise TriageError("The GPU has no memory for even one window. Free it, or pass --device cpu.")
        self.budget = min(self.budget, rows // 2 * width)
        log.warning(f"The GPU ran out of memory. Going on with batches of {self.budget:,} tokens.")


def _feed(windows: Windows, extra: Inputs, rows: Rows, width: int | None = None) -> Inputs:
    return windows.inputs(rows, width) | {name: values[rows] for name, values in extra.items()}


def open_runner(graph: Path | bytes, precision: str, window: int, device: str) -> CpuRunner | GpuRunner:
    """`cuda` takes every GPU, and `cuda:N` one. An int8 graph takes no padding, so it stays on the CPU."""
    if device == "cpu" or precision == "int8":
        return CpuRunner(graph)
    cards = [f"cuda:{card}" for card in range(cuda_devices())] if device == "cuda" else []
    return GpuRunner([open_session(graph, card) for card in cards or [device]], window)
