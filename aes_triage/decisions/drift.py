"""Whether one prompt's batch is unlike the answers on which the model was calibrated."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

FALSE_ALARMS = 0.01
"""How often chance alone may report drift, over all the prompts and measures of a run."""
MEASURES = {"length": "length", "score": "level", "model_uncertainty": "model_uncertainty"}
SLIGHT = 0.05
"""A gap between distribution functions that does not count, however large the samples."""
SLIGHT_GUARDED = 0.25
"""The same for the share that guards stop: a few stopped items say nothing against the others."""


def find_drift(batch: pl.DataFrame, held_out: pl.DataFrame, prompts: int) -> list[dict[str, Any]]:
    """The measures that have shifted, by two-sample Kolmogorov-Smirnov tests with Bonferroni's correction.

    Both frames hold scored items, with `guarded` saying which could never be accepted. Model uncertainty
    counts only when it rises, since held-out predictions come from models that saw fewer answers.
    """
    level = FALSE_ALARMS / (prompts * (len(MEASURES) + 1))
    stopped, usually = batch["guarded"].to_numpy(), held_out["guarded"].to_numpy()
    samples = {"guarded": (stopped, usually)} | {
        name: (batch[column].to_numpy()[~stopped], held_out[column].to_numpy()[~usually])
        for name, column in MEASURES.items()
    }
    shifts = []
    for name, (now, before) in samples.items():
        if not len(now) or not len(before):
            continue
        higher, lower = _gaps(now, before)
        gap = max(higher, lower) if name in ("length", "score") else higher
        limit = _noise(len(now), len(before), level) + (SLIGHT_GUARDED if name == "guarded" else SLIGHT)
        if gap > limit:
            direction = "higher" if gap == higher else "lower"
            shifts.append({"measure": name, "direction": direction, "gap": gap, "limit": limit})
    return shifts


def _gaps(now: NDArray[Any], before: NDArray[Any]) -> tuple[float, float]:
    """How far the distribution function of `now` falls below that of `before`, and how far it rises above."""
    now, before = np.sort(now), np.sort(before)
    gaps = np.concatenate(
        [
            np.searchsorted(before, before, side) / len(before)
            - np.searchsorted(now, before, side) / len(now)
            for side in ("left", "right")
        ]
    )
    return float(gaps.max()), float(-gaps.min())


def _noise(n: int, m: int, level: float) -> float:
    """The gap that two samples of one distribution pass with probability `level` (Smirnov's bound)."""
    return math.sqrt(math.log(2 / level) / 2 * (n + m) / (n * m))
