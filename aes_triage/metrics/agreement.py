"""How closely two sets of ordered scores agree."""

import numpy as np
from numpy.typing import ArrayLike

from aes_triage.metrics.bootstrap import Flags, Floats, Resampler, ratio

NOISE = 1e-12


class Moments:
    """Population moments of paired scores, in a sample and its resamples. A pair with a NaN is left out."""

    def __init__(self, human: Floats, machine: Floats, resampler: Resampler) -> None:
        paired = ~np.isnan(human + machine)
        (origin_h, h), (origin_m, m) = _shift(human, paired), _shift(machine, paired)
        self.items = resampler.sum(paired)
        mean_h, mean_m, hh, mm, hm = (
            ratio(resampler.sum(x), self.items) for x in (h, m, h * h, m * m, h * m)
        )
        self.gap = mean_m - mean_h + (origin_m - origin_h)
        self.var_h, self.var_m = variance(hh, mean_h), variance(mm, mean_m)
        self.cov = hm - mean_h * mean_m

    @classmethod
    def of(cls, human: ArrayLike, machine: ArrayLike) -> Moments:
        h, m = np.asarray(human, np.float64), np.asarray(machine, np.float64)
        return cls(h, m, Resampler(len(h)))

    @property
    def qwk(self) -> Floats:
        return np.clip(ratio(2 * self.cov, self.var_h + self.var_m + self.gap**2), -1, 1)

    @property
    def pearson(self) -> Floats:
        return np.clip(ratio(self.cov, np.sqrt(self.var_h * self.var_m)), -1, 1)

    @property
    def human_sd(self) -> Floats:
        return np.sqrt(ratio(self.var_h * self.items, self.items - 1))

    @property
    def smd(self) -> Floats:
        return ratio(self.gap, self.human_sd)


def _shift(scores: Floats, kept: Flags) -> tuple[float, Floats]:
    """Measure from one of the scores, so that squares stay small and a constant becomes exactly zero."""
    origin = scores[kept.argmax()] if kept.any() else 0.0
    return origin, np.where(kept, scores - origin, 0)


def variance(mean_square: Floats, mean: Floats) -> Floats:
    """`E[x^2] - E[x]^2`, with what is only rounding error set to zero."""
    difference = mean_square - mean**2
    return np.where(difference <= NOISE * mean_square, 0, difference)


def qwk(human: ArrayLike, machine: ArrayLike) -> float:
    """Quadratic weighted kappa on any scale: `2 cov(h, m) / (var h + var m + (mean h - mean m)^2)`.

    Like every figure here, it is NaN where it is undefined.
    """
    return float(Moments.of(human, machine).qwk[0])


def pearson(human: ArrayLike, machine: ArrayLike) -> float:
    """The correlation coefficient r."""
    return float(Moments.of(human, machine).pearson[0])


def smd(human: ArrayLike, machine: ArrayLike) -> float:
    """Standardized mean difference: machine minus human, in the human scores' sample standard deviation."""
    return float(Moments.of(human, machine).smd[0])
