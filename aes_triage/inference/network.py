"""A fine-tuned network, or an ensemble of them, on ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np

from aes_triage.inference.outputs import (
    LOCATION,
    LOG_VARIANCE,
    LOG_VARIANCE_RANGE,
    LOGITS,
    Floats,
    head_inputs,
    sigmoid,
)
from aes_triage.inference.runner import open_runner
from aes_triage.inference.windows import Reader
from aes_triage.probability.raw import Raw


class Network:
    """What `build` or `export` wrote to `folder`. Thread-safe; it works on the calling thread."""

    def __init__(self, folder: Path, spec: dict[str, Any], device: str = "cpu") -> None:
        self.spec = spec
        self._reader = Reader.load(folder, spec["reader"])
        self._runners = [
            open_runner(folder / file, spec["precision"], self._reader.window, device)
            for file in spec["files"]
        ]
        self.block_chars = self._runners[0].block_chars
        """How much text a call should get."""

    def predict(self, prompt: int, texts: list[str]) -> Raw:
        """Every member's output for answers to one prompt."""
        return to_raw(self.outputs(prompt, texts), self.spec["heads"], self.spec["positions"][prompt])

    def outputs(self, prompt: int, texts: list[str]) -> Floats:
        """Items x members x the heads' outputs."""
        width = LOGITS + max(map(len, self.spec["positions"]))
        if not texts:
            return np.empty((0, self.spec["members"], width), np.float32)
        windows = self._reader.read(texts)
        extra = head_inputs(windows, np.full(len(texts), prompt))
        parts = [runner.run(windows, extra) for runner in self._runners]
        return np.concatenate(parts, axis=1).reshape(len(texts), -1, width)


def to_raw(outputs: Floats, heads: str, positions: list[float]) -> Raw:
    """Read the outputs of `hybrid`, `classifier` or `regressor` heads. `positions` are levels on 0..1."""
    location = sigmoid(outputs[..., LOCATION])
    if heads == "regressor":
        spread = np.exp(outputs[..., LOG_VARIANCE].clip(*LOG_VARIANCE_RANGE) / 2)
        return Raw(location, _log_masses(location, spread, np.array(positions)))
    return Raw(location if heads == "hybrid" else None, outputs[..., LOGITS : LOGITS + len(positions)])


def _log_masses(mean: Floats, spread: Floats, positions: Floats) -> Floats:
    """The log of a Gaussian's mass nearest to each level, exact far into both tails."""
    from scipy.special import log_ndtr

    cuts = np.r_[-np.inf, (positions[1:] + positions[:-1]) / 2, np.inf]
    edges = (cuts - mean[..., None]) / spread[..., None]
    low, high = edges[..., :-1], edges[..., 1:]
    near, far = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    return (near + np.log(-np.expm1(far - near))).astype(np.float32)
