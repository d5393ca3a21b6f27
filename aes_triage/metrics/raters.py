"""Figures that need several people's ratings: an items x raters array, NaN where a rating is missing."""

import numpy as np
from numpy.typing import ArrayLike

from aes_triage.metrics.agreement import NOISE, Moments
from aes_triage.metrics.bootstrap import Floats, Resampler, ratio


def prmse(raters: ArrayLike, machine: ArrayLike) -> float:
    """Proportional reduction in mean squared error for the true score (Loukina et al. 2020)."""
    scores = np.asarray(machine, np.float64)
    return float(resampled_prmse(np.asarray(raters, np.float64), scores, Resampler(len(scores)))[0])


def resampled_prmse(raters: Floats, machine: Floats, resampler: Resampler) -> Floats:
    """`1 - MSE / variance`, both of the true score, with the raters' error variance taken out of each."""
    counts, means = _counts_and_means(raters)
    items, ratings = resampler.sum(counts > 0), resampler.sum(counts)
    within = np.nansum((raters - means[:, None]) ** 2, axis=1)
    rater_error = ratio(resampler.sum(within), ratings - items)
    centred = means - means[counts.argmax()]
    squares = resampler.sum(counts * centred**2)
    between = squares - ratio(resampler.sum(counts * centred) ** 2, ratings) - (items - 1) * rater_error
    true_variance = ratio(between - NOISE * squares, ratings - ratio(resampler.sum(counts**2), ratings))
    true_error = ratio(resampler.sum(counts * (means - machine) ** 2) - items * rater_error, ratings)
    return 1 - ratio(true_error, true_variance)


def resampled_rater_qwk(raters: Floats, resampler: Resampler) -> Floats:
    """QWK between the first two ratings of each item that has two."""
    return Moments(nth_rating(raters, 1), nth_rating(raters, 2), resampler).qwk


def nth_rating(raters: Floats, n: int) -> Floats:
    """Each item's `n`th rating from the left, passing over gaps; NaN if it has fewer."""
    reached = np.cumsum(~np.isnan(raters), axis=1) >= n
    return np.where(reached[:, -1], raters[np.arange(len(raters)), reached.argmax(axis=1)], np.nan)


def ratings_in_target(human: Floats, raters: Floats) -> int:
    """How many ratings the human score adds up: 1 if it is on the raters' own scale, 2 for a sum of two."""
    counts, means = _counts_and_means(raters)
    factors = range(1, counts.max(initial=1) + 1)
    return min(factors, key=lambda factor: np.abs(human - factor * means)[counts > 0].sum())


def _counts_and_means(raters: Floats) -> tuple[np.ndarray, Floats]:
    counts = np.sum(~np.isnan(raters), axis=1)
    return counts, np.nansum(raters, axis=1) / np.maximum(counts, 1)
