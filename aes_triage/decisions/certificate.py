"""Certified thresholds, by Learn then Test (Angelopoulos et al. 2021)."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.1
"""How often a certificate may be false."""
GRID = np.append(0, np.geomspace(1e-6, 7, 3000))
"""Candidate limits on doubt, half a percent apart. They span probabilities and entropies alike."""


@dataclass(frozen=True)
class Certificate:
    """Accepting items whose doubt is at most `limit` keeps the error rate within `max_error`."""

    max_error: float
    limit: float
    coverage: float
    """The share of held-out items within the limit."""
    error: float
    """The error rate among them."""


class Candidates:
    """What each limit of the grid would accept among one prompt's held-out items.

    `doubt` ranks them, `risk` is the model's own probability that each is wrong, and `wrong` the truth.
    """

    def __init__(self, doubt: NDArray[np.floating], risk: NDArray[np.floating], wrong: NDArray[np.bool_]):
        order = np.argsort(doubt, kind="stable")
        counts = np.searchsorted(doubt[order], GRID, side="right")
        widest = (counts > 0) & (counts < np.append(counts[1:], len(doubt) + 1))
        self.items, self.limits, self.accepted = len(doubt), GRID[widest], counts[widest]
        self.errors, self.expected, self.variance = (
            np.cumsum(values[order])[self.accepted - 1] for values in (wrong, risk, risk * (1 - risk))
        )

    def certify(self, max_error: float) -> Certificate | None:
        """The widest limit that a fixed sequence of exact binomial tests reaches, if the first one passes.

        The sequence stops at its first failure, so each test may spend the whole of `LEVEL`.
        """
        if not self.items:
            return None
        start = int(self._starts(np.array([max_error]))[0])
        passed = np.logical_and.accumulate(self._passes(slice(start, None), max_error))
        if not passed.any():
            return None
        last = start + int(passed.sum()) - 1
        coverage, error = self.accepted[last] / self.items, self.errors[last] / self.accepted[last]
        return Certificate(max_error, float(self.limits[last]), float(coverage), float(error))

    def strictest(self, above: float) -> Certificate | None:
        """The certificate for the lowest error rate above this one, in whole percent, that has one."""
        rates = np.arange(int(above * 100) + 1, 100) / 100
        possible = rates[self._passes(self._starts(rates), rates)] if self.items else rates[:0]
        return self.certify(float(possible[0])) if len(possible) else None

    def _passes(
        self, limits: slice | NDArray[np.intp], rate: float | NDArray[np.float64]
    ) -> NDArray[np.bool_]:
        from scipy.special import bdtr

        return bdtr(self.errors[limits], self.accepted[limits], rate) <= LEVEL

    def _starts(self, rates: NDArray[np.float64]) -> NDArray[np.intp]:
        """For each rate, the limit most likely to pass by the model's own risks. No label is looked at."""
        rate = rates[:, None]
        spread = np.sqrt(self.accepted * rate * (1 - rate))
        allowed = self.accepted * rate + NormalDist().inv_cdf(LEVEL) * spread
        promise = (allowed - 0.5 - self.expected) / np.sqrt(self.variance + 1)
        enough = (1 - rate) ** self.accepted <= LEVEL
        return np.where(enough, promise, -np.inf).argmax(axis=1)
