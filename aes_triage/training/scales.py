"""Working out a prompt's scale from the scores that people gave."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage.errors import InputError
from aes_triage.metrics.grid import find_step
from aes_triage.progress import printable
from aes_triage.scale import MAX_LEVELS, SLACK, Scale, name_keys
from aes_triage.scale_option import find_stray
from aes_triage.tables import parse_numbers

WIDEST_GRID = 101
"""An inferred grid with more levels than this is treated as continuous."""
FEW_VALUES = 20
ODD_SHARE = 0.01
CONTINUOUS_STEPS = 50


def infer_labels(typed: pl.Series, whose: str) -> Scale:
    """The classes in alphabetical order, each spelled as it most often is."""
    spellings = (
        typed.str.strip_chars().alias("name").value_counts().sort("count", "name", descending=[True, False])
    )
    names = (
        spellings.with_columns(key=name_keys(spellings["name"]))
        .unique("key", keep="first")
        .sort("key")["name"]
    )
    if len(names) > MAX_LEVELS:
        raise InputError(
            f"{whose} labels have {len(names):,} different values, and the limit is {MAX_LEVELS}. "
            "Check --label-column."
        )
    return Scale("labels", tuple(map(float, range(len(names)))), tuple(names))


def infer_scale(typed: pl.Series, places: pl.Series) -> Scale:
    """The whole grid that the scores lie on. Strays stay off it, to be refused by their row."""
    numbers = parse_numbers(typed)
    if numbers.has_nulls():
        row = int(numbers.is_null().arg_true()[0])
        raise InputError(
            f'{places[row]}: score "{printable(typed[row][:40])}" is not a number. Correct the row, give the '
            "order of named levels (--scale F,D,C,B,A), or use --label-column for unordered classes."
        )
    scores = numbers.to_numpy()
    while (stray := find_stray(scores)) is not None:
        scores = scores[scores != stray]
    scores = _without_odd_ones(scores)
    seen = np.unique(scores)
    step = find_step(seen)
    size = np.rint(np.ptp(seen) / step) + 1
    if size <= WIDEST_GRID and (step >= 0.5 or size <= max(3 * len(seen), 11)):
        return Scale("points", _grid(seen[0], step, int(size)))
    if len(seen) <= min(FEW_VALUES, len(scores) / 2):
        return Scale("points", tuple(seen.tolist()))
    return _continuous(seen[0], seen[-1])


def _without_odd_ones(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """One 3.7 among hundreds of whole scores is a slip, and no reason for a finer grid."""
    for step in (1, 0.5):
        on_grid = np.abs(scores / step - np.rint(scores / step)) < SLACK
        if (~on_grid).sum() <= min(2, ODD_SHARE * len(scores)):
            return scores[on_grid]
    return scores


def _continuous(low: float, high: float) -> Scale:
    """A round step that gives at most `CONTINUOUS_STEPS`, and a tolerance of about a tenth of the range."""
    least = (high - low) / CONTINUOUS_STEPS
    power = 10.0 ** np.floor(np.log10(least))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - SLACK))
    first, last = np.floor(low / step + SLACK), np.ceil(high / step - SLACK)
    tolerance = round(float(step * np.rint((last - first) / 10)), 12)
    return Scale("continuous", _grid(first * step, step, int(last - first) + 1), tolerance=tolerance)


def _grid(low: float, step: float, size: int) -> tuple[float, ...]:
    return tuple((low + step * np.arange(size)).round(12).tolist())
