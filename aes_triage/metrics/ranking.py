"""How well a confidence puts the wrong scores last. No figure depends on the order of tied items."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aes_triage.metrics.bootstrap import Flags, Floats, Indexes, Resampler, distinct, ratio

BANDS = 40
RANKING_FIGURES = ("roc_auc", "rpp", "rcc_auc", "aurc")


@dataclass(frozen=True)
class Ranking:
    """Counts of right and wrong items at each confidence, surest first along the last axis."""

    right: Floats
    wrong: Floats

    @classmethod
    def of(cls, right: ArrayLike, confidence: ArrayLike) -> Ranking:
        return cls.at(np.asarray(right, bool), places(confidence))

    @classmethod
    def at(cls, right: Flags, place: Indexes) -> Ranking:
        return cls(*(np.bincount(place, side).astype(np.float64) for side in (right, ~right)))

    @property
    def items(self) -> Floats:
        return self.right.sum(axis=-1) + self.wrong.sum(axis=-1)

    @property
    def roc_auc(self) -> Floats:
        surer = np.cumsum(self.right, axis=-1) - self.right / 2
        return ratio(np.sum(surer * self.wrong, axis=-1), self.right.sum(axis=-1) * self.wrong.sum(axis=-1))

    @property
    def rpp(self) -> Floats:
        surer = np.cumsum(self.wrong, axis=-1) - self.wrong
        return ratio(np.sum(surer * self.right, axis=-1), self.items**2)

    @property
    def rcc_auc(self) -> Floats:
        """Errors accrue evenly within a tie, so its error rates sum to a difference of harmonic numbers."""
        sizes = (self.right + self.wrong).astype(np.intp)
        ends = np.cumsum(sizes, axis=-1)
        starts = ends - sizes
        harmonic = np.append(0, np.cumsum(1 / np.arange(1, ends.max(initial=0) + 1)))
        excess = np.cumsum(self.wrong, axis=-1) - ends * self.wrong / np.maximum(sizes, 1)
        return np.sum(self.wrong + excess * (harmonic[ends] - harmonic[starts]), axis=-1)

    @property
    def aurc(self) -> Floats:
        return ratio(self.rcc_auc, self.items)

    def risk_at(self, coverage: Floats) -> Floats:
        """The error rate among each given share of the items, taken from the surest on."""
        taken = np.maximum(coverage * self.items, 1)
        seen, errors = (np.append(0, np.cumsum(counts)) for counts in (self.right + self.wrong, self.wrong))
        return np.interp(taken, seen, errors) / taken

    def bands(self) -> Indexes:
        """Merge neighbouring confidences into `BANDS` stretches of equal length along the ROC curve."""
        length = self.right / max(self.right.sum(), 1) + self.wrong / max(self.wrong.sum(), 1)
        return np.minimum((np.cumsum(length) - length / 2) * BANDS / 2, BANDS - 1).astype(np.intp)


def places(confidence: ArrayLike) -> Indexes:
    """Each item's place from the surest on. Tied items share one."""
    return distinct(-np.asarray(confidence, np.float64))[1]


def resampled_ranking(right: Flags, place: Indexes, among: Flags, resampler: Resampler) -> dict[str, Floats]:
    """The exact figures, each followed by its resamples, whose spread is found on bands of confidence."""
    exact = Ranking.at(right, place)
    counts = resampler.count(exact.bands()[place] + BANDS * ~right, 2 * BANDS, among)
    banded = Ranking(counts[:, :BANDS], counts[:, BANDS:])
    figures = {}
    for name in RANKING_FIGURES:
        rough, highest = getattr(banded, name), np.inf if name == "rcc_auc" else 1
        figures[name] = np.clip(getattr(exact, name) + (rough - rough[0]), 0, highest)
    return figures


def roc_auc(positive: ArrayLike, score: ArrayLike) -> float:
    """The chance that a positive item scores above a negative one, a tie counting half."""
    return float(Ranking.of(positive, score).roc_auc)


def rcc_auc(right: ArrayLike, confidence: ArrayLike) -> float:
    """The sum, over every coverage from the surest item on, of the error rate so far."""
    return float(Ranking.of(right, confidence).rcc_auc)


def aurc(right: ArrayLike, confidence: ArrayLike) -> float:
    """The mean, over every coverage, of the error rate so far."""
    return float(Ranking.of(right, confidence).aurc)


def rpp(error: ArrayLike, confidence: ArrayLike) -> float:
    """The share of all n^2 ordered pairs in which the less confident item has the smaller error."""
    return reversed_share(distinct(error)[1], places(confidence))


def reversed_share(error_rank: Indexes, place: Indexes) -> float:
    size = int(error_rank.max(initial=0)) + 1
    surest_first = np.sort(place * size + error_rank) % size
    return float(ratio(_falling_pairs(surest_first), len(place) ** 2))


def _falling_pairs(ranks: Indexes) -> int:
    """Count the pairs whose earlier rank is the greater, in a pass for each bit.

    A pair is counted at the highest bit in which it differs. Stable partitions keep the ranks that agree
    above that bit together and in order, as in a wavelet matrix.
    """
    pairs = 0
    for bit in reversed(range(int(ranks.max(initial=0)).bit_length())):
        high = (ranks >> bit & 1).astype(bool)
        highs_before = np.cumsum(high) - high
        starts = np.diff(ranks >> (bit + 1), prepend=-1) != 0
        pairs += int((highs_before - np.maximum.accumulate(highs_before * starts))[~high].sum())
        ranks = np.concatenate([ranks[~high], ranks[high]])
    return pairs
