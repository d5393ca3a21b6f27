"""Putting a machine's scores on the levels that people use, so that "the same score" has a meaning."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aes_triage.metrics.bootstrap import Flags, Floats, distinct

SLACK = 1e-6
PARTS = (1, 2, 4, 5, 10, 20, 100)
"""Into how many parts a scale may divide a point."""
ENOUGH_LEVELS = 4


@dataclass(frozen=True)
class Comparison:
    """Each item's machine score, rounded to a level, against its human score."""

    rounded: Floats
    error: Floats
    """The distance in points."""
    steps: Floats
    """The distance in levels; NaN where scores are continuous."""

    def within(self, tolerance: float) -> Flags:
        return self.error <= tolerance + SLACK


def compare(human: Floats, machine: Floats, levels: ArrayLike | None = None) -> Comparison:
    """Round both to the given levels, or else the machine's to the step that the human scores show."""
    if levels is not None:
        values = np.asarray(levels, np.float64)
        given, wanted = (
            np.searchsorted((values[1:] + values[:-1]) / 2, x, "right") for x in (machine, human)
        )
        return Comparison(values[given], _distance(values[given], values[wanted]), _distance(given, wanted))
    step = find_step(human)
    if _multiples(machine, 0.5) and not np.isnan(step):
        step = find_step(np.concatenate([human, machine]))
    elif not np.isnan(step):
        machine = human.min() + step * np.floor((machine - human.min()) / step + 0.5 + SLACK)
    error = _distance(machine, human)
    return Comparison(machine, error, error / step)


def find_step(scores: Floats) -> float:
    """The widest step that passes through all the scores; NaN if they are continuous.

    A step above one point is believed only when several levels show it.
    """
    levels = distinct(scores)[0]
    parts = next((parts for parts in PARTS if _multiples(levels, 1 / parts)), None)
    if parts is None:
        return np.nan
    gaps = np.rint(np.diff(levels) * parts).astype(np.int64)
    return float(np.gcd.reduce(gaps if len(levels) >= ENOUGH_LEVELS else [1])) / parts


def _multiples(scores: Floats, step: float) -> bool:
    return bool(np.all(np.abs(scores - step * np.rint(scores / step)) <= SLACK))


def _distance(one: ArrayLike, other: ArrayLike) -> Floats:
    """Rounded, so that 0.3 - 0.2 and 0.2 - 0.1 tie."""
    return np.abs(np.asarray(one, np.float64) - np.asarray(other, np.float64)).round(9)
