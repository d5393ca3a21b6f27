"""Reading `--scale`, and noticing a code such as 99 among scores that have no stated scale."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage.errors import InputError
from aes_triage.scale import MAX_LEVELS, SLACK, Scale, name_keys
from aes_triage.tables import parse_numbers

FORMS = "Give MIN:MAX, MIN:MAX:STEP, or the levels from lowest to highest, such as F,D,C,B,A."
CODES = (-999, -99, -9, 99, 999, 9999)
"""What people type for "absent" or "not scorable"."""


def parse_scale(typed: str) -> Scale:
    """Read `MIN:MAX[:STEP]`, or a list of numbers or names in rising order."""
    parts = pl.Series(typed.split(":" if ":" in typed else ",")).str.strip_chars()
    numbers = parse_numbers(parts)
    if ":" in typed:
        return _range(typed, numbers)
    if not 2 <= len(parts) <= MAX_LEVELS or (parts == "").any() or name_keys(parts).is_duplicated().any():
        raise InputError(f'--scale "{typed}" does not list 2 to {MAX_LEVELS} different levels. {FORMS}')
    if numbers.has_nulls():
        return Scale("grades", tuple(map(float, range(len(parts)))), tuple(parts))
    return Scale("points", tuple(numbers.unique().sort()))


def _range(typed: str, numbers: pl.Series) -> Scale:
    if len(numbers) > 3 or numbers.has_nulls():
        raise InputError(f'--scale "{typed}" is not a scale. {FORMS}')
    low, high, step = [*numbers, 1.0][:3]
    steps = (high - low) / step if step > 0 else 0
    if not 1 - SLACK <= steps < MAX_LEVELS or abs(steps - round(steps)) > SLACK:
        raise InputError(f'--scale "{typed}" must rise from MIN to MAX in 1 to {MAX_LEVELS - 1} whole steps.')
    return Scale("points", tuple(np.linspace(low, high, round(steps) + 1).round(10).tolist()))


def find_stray(scores: NDArray[np.float64]) -> float | None:
    """A rare value far outside the others: a common code by half their range, or any by twice that range.

    Zero is always a real score.
    """
    if len(scores) < 3:
        return None
    levels = np.unique(scores)
    core = np.quantile(scores, [0.2, 0.8], method="nearest")
    for sign, inner in ((1, core[1]), (-1, core[0])):
        rising = np.sort(sign * levels)
        outer, gaps, ranges = rising[1:], np.diff(rising), rising[:-1] - rising[0]
        coded = np.isin(sign * outer, CODES)
        far = gaps > np.where(coded, np.maximum(ranges / 2, 5), 2 * ranges)
        stray = far & (outer > sign * inner) & (coded | (np.arange(len(outer)) >= 3)) & (outer != 0)
        if stray.any():
            return float(sign * outer[stray][0])
    return None
