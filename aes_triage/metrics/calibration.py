"""Whether a confidence of 0.8 is right 80% of the time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aes_triage.metrics.bootstrap import Floats, distinct

BINS = 10


@dataclass(frozen=True)
class Reliability:
    """Bins of equal count, least confident first. A tie that crosses an edge is shared out evenly."""

    items: NDArray[np.int64]
    confidence: Floats
    accuracy: Floats
    spread: Floats
    """The standard deviation of each bin's accuracy if every confidence were the true probability."""

    @classmethod
    def of(cls, right: ArrayLike, confidence: ArrayLike) -> Reliability:
        values, tie = distinct(np.asarray(confidence, np.float64))
        sizes, hits = np.bincount(tie), np.bincount(tie, np.asarray(right, np.float64))
        ends = np.cumsum(sizes)
        counts = np.array([len(part) for part in np.array_split(tie, min(BINS, len(tie)))])
        bins = []
        for count, end in zip(counts, np.cumsum(counts), strict=True):
            ties = slice(np.searchsorted(ends, end - count, "right"), np.searchsorted(ends, end) + 1)
            inside = np.minimum(ends[ties], end) - np.maximum(ends[ties] - sizes[ties], end - count)
            share, p = inside / sizes[ties], values[ties]
            bins.append([inside @ p, share @ hits[ties], np.sqrt((inside * share) @ (p * (1 - p)))])
        return cls(counts, *np.transpose(bins) / counts)

    @property
    def ece(self) -> float:
        return float(np.average(np.abs(self.accuracy - self.confidence), weights=self.items))

    @property
    def floor(self) -> float:
        """A bin's accuracy is nearly normal, so its mean absolute gap is `sqrt(2 / pi)` of its spread."""
        return float(np.sqrt(2 / np.pi) * np.average(self.spread, weights=self.items))


def ece(right: ArrayLike, confidence: ArrayLike) -> float:
    """Calibration error: the mean gap between confidence and accuracy over ten bins of equal count."""
    return Reliability.of(right, confidence).ece


def ece_floor(confidence: ArrayLike) -> float:
    """The calibration error to expect, by chance alone, of a perfect model with these confidences."""
    return Reliability.of(confidence, confidence).floor
