"""Sums over a sample and over its bootstrap resamples, from which every figure is then worked out."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]

MAX_BLOCKS = 500
RESAMPLES = 1000


class Resampler:
    """Adds up values of the items. In each result, row 0 is the sample and the other rows its resamples.

    Items are dealt at random into at most `MAX_BLOCKS` blocks, and the blocks are resampled. Blocks are
    independent as items are, so the spread is the same, and a resample's cost does not grow with the items.
    """

    def __init__(self, items: int, resamples: int = 0, seed: int = 0) -> None:
        self.blocks = max(1, min(items, MAX_BLOCKS))
        self.block = np.random.default_rng(seed).permutation(items) % self.blocks
        self.weights = _weights(self.blocks, resamples, seed)

    def sum(self, values: ArrayLike) -> Floats:
        return self.weights @ np.bincount(self.block, np.asarray(values, np.float64), self.blocks)

    def mean(self, values: ArrayLike) -> Floats:
        return ratio(self.sum(values), self.sum(np.ones(len(self.block))))

    def count(self, cells: Indexes, size: int, among: Flags | slice = slice(None)) -> Floats:
        """How many items lie in each of `size` cells. `cells` has an entry for each item in `among`."""
        counts = np.bincount(self.block[among] * size + cells, minlength=self.blocks * size)
        return self.weights @ counts.reshape(self.blocks, size).astype(np.float64)


@lru_cache(maxsize=4)
def _weights(blocks: int, resamples: int, seed: int) -> Floats:
    """A row of ones, then how often each resample draws each block."""
    draws = np.random.default_rng([seed, 1]).integers(blocks, size=(resamples, blocks))
    draws += np.arange(resamples)[:, None] * blocks
    counts = np.bincount(draws.ravel(), minlength=resamples * blocks).reshape(resamples, blocks)
    return np.vstack([np.ones(blocks), counts])


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """A quotient that is NaN, without a warning, unless the divisor is positive."""
    return np.asarray(top) / np.where(np.asarray(bottom) > 0, bottom, np.nan)


def interval(estimates: Floats) -> list[float] | None:
    """The 95% percentile interval, widened to hold the estimate; None if most resamples are undefined."""
    defined = np.sort(estimates[1:][np.isfinite(estimates[1:])])
    if np.isnan(estimates[0]) or len(defined) * 2 < len(estimates):
        return None
    tail = int(0.025 * len(defined))
    return [float(min(defined[tail], estimates[0])), float(max(defined[-1 - tail], estimates[0]))]


def distinct(values: ArrayLike) -> tuple[NDArray, Indexes]:
    """The distinct values in rising order, and each item's index among them."""
    return np.unique(np.asarray(values), return_inverse=True)
