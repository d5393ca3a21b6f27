"""Exact tests of association within strata, and their correction for being many."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln

ALPHA = 0.05


@dataclass(frozen=True)
class Association:
    p: float
    """The chance of as many items with both traits, or more, if the traits were unrelated."""
    best_p: float
    """The least that `p` could have been with these totals (Tarone 1990)."""


def associate(first: pl.Series, second: pl.Series, strata: pl.Series) -> Association:
    """The exact one-sided Cochran-Mantel-Haenszel test (Birch 1964). With one stratum it is Fisher's.

    Items are compared only within their stratum, so a hard prompt lends its errors to no pattern.
    """
    a, b = pl.col("a"), pl.col("b")
    tables = pl.DataFrame({"a": first, "b": second, "stratum": strata}).group_by("stratum")
    totals = tables.agg(pl.len(), a.sum(), b.sum(), both=(a & b).sum()).sort("stratum").drop("stratum")
    chances, observed = np.ones(1), 0
    for size, firsts, seconds, both in totals.iter_rows():
        possible = np.arange(max(0, firsts + seconds - size), min(firsts, seconds) + 1)
        ways = _log_choose(firsts, possible) + _log_choose(size - firsts, seconds - possible)
        chances = np.convolve(chances, np.exp(ways - _log_choose(size, seconds)))
        observed += both - possible[0]
    return Association(min(float(chances[observed:].sum()), 1.0), float(chances[-1]))


def _log_choose(n: int, k: NDArray[np.integer] | int) -> NDArray[np.float64]:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def holm(p_values: ArrayLike) -> list[float]:
    """Adjusted so that the chance of any false finding is at most the level (Holm 1979)."""
    p = np.asarray(p_values, np.float64)
    order = np.argsort(p, kind="stable")
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)].tolist()
