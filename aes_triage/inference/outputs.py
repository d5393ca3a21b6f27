"""What the heads of a network take and give.

Each member's heads give a row of outputs: the regression estimate before its sigmoid, the log of its
variance, and a logit for each level. Heads are linear, so a graph applies them to each window, and
the mean over an answer's windows equals the heads applied to the answer's mean vector.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aes_triage.inference.windows import Windows

LOCATION, LOG_VARIANCE, LOGITS = 0, 1, 2
LOG_VARIANCE_RANGE = (-12.0, 2.0)
TYPICAL_LOG_LENGTH = 5.0

Floats = NDArray[np.floating]


def log_length(windows: Windows) -> NDArray[np.float32]:
    """What the heads know of each answer's length, which a mean over tokens hides."""
    return (np.log1p(windows.tokens) - TYPICAL_LOG_LENGTH).astype(np.float32)


def head_inputs(windows: Windows, prompts: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
    """What the heads take beside the tokens. The windows of one call to a graph must share their prompt."""
    inputs: dict[str, NDArray[Any]] = {
        "length": log_length(windows)[:, None],
        "prompt": prompts.astype(np.int64),
    }
    return {name: np.repeat(values, windows.counts, axis=0) for name, values in inputs.items()}


def sigmoid(values: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(values / 2)


def paper_prediction(outputs: Floats, heads: str, positions: list[float]) -> tuple[NDArray[np.intp], Floats]:
    """Each item's level and uncalibrated confidence as Takahashi and Uto define them, over the members' mean.

    The regressor's confidence is minus its variance.
    """
    logits = outputs[..., LOGITS : LOGITS + len(positions)]
    probabilities = np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)).mean(axis=1)
    if heads == "classifier":
        return probabilities.argmax(axis=1), probabilities.max(axis=1)
    location = sigmoid(outputs[..., LOCATION]).mean(axis=1)
    levels = np.abs(location[:, None] - positions).argmin(axis=1)
    if heads == "regressor":
        return levels, -np.exp(outputs[..., LOG_VARIANCE]).mean(axis=1)
    return levels, probabilities[np.arange(len(levels)), levels]
