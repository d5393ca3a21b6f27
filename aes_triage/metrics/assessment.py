"""Every figure for one prompt."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aes_triage.metrics import raters as ratings
from aes_triage.metrics.agreement import Moments
from aes_triage.metrics.bootstrap import RESAMPLES, Flags, Floats, Indexes, Resampler, distinct, interval
from aes_triage.metrics.calibration import Reliability
from aes_triage.metrics.fitness import judge_labels, judge_scores
from aes_triage.metrics.grid import SLACK, Comparison, compare
from aes_triage.metrics.groups import by_group
from aes_triage.metrics.labels import class_indexes, resampled_macro_f1
from aes_triage.metrics.ranking import RANKING_FIGURES, Ranking, places, resampled_ranking, reversed_share

MIN_FOR_INTERVALS = 10

SCORE_FIGURES = ("qwk", "qwk_rounded", "pearson", "adjacent", "smd")
RATER_FIGURES = ("prmse", "rater_qwk", "rater_gap")
LABEL_FIGURES = ("macro_f1", "majority_gap")
CALIBRATION_FIGURES = ("mean_confidence", "ece", "ece_floor")
CONFIDENCE_FIGURES = (*RANKING_FIGURES, "rpp_squared", *CALIBRATION_FIGURES)
FIGURES = (*SCORE_FIGURES, "exact", "accuracy", *RATER_FIGURES, *LABEL_FIGURES, *CONFIDENCE_FIGURES)

DEGENERATE = {
    **dict.fromkeys(("qwk", "qwk_rounded"), "Every human and machine score is the same."),
    "pearson": "The human or the machine scores do not vary.",
    "smd": "The human scores do not vary.",
    "adjacent": "The human scores are continuous, so they have no neighbouring level.",
    "prmse": "Too few items have two ratings, or the items differ no more than their raters do.",
    **dict.fromkeys(("rater_qwk", "rater_gap"), "No item has two ratings, or the ratings do not vary."),
    "roc_auc": "The scores are all right or all wrong.",
    "majority_gap": "People gave every item the same class.",
    **dict.fromkeys(CALIBRATION_FIGURES, "The confidences are not probabilities between 0 and 1."),
}
"""Why a figure can be undefined although its inputs were given."""

Estimates = dict[str, Any]
"""For each figure a number, or an array of the estimate and then its resamples."""


def assess(
    human: ArrayLike,
    machine: ArrayLike,
    *,
    ordered: bool = True,
    confidence: ArrayLike | None = None,
    uncertainties: Mapping[str, ArrayLike] | None = None,
    tolerance: float = 0.0,
    raters: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    group_names: Sequence[str] | None = None,
    levels: ArrayLike | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> dict[str, Any]:
    """Compare a machine with people on one prompt's items, each of which has both scores.

    Ordered scores are in points, and right within `tolerance`. `levels` are the scale's, if known. NaN marks
    a missing confidence, uncertainty or rating. `groups` holds names, or indexes into `group_names`.

    The result is ready for JSON and does not depend on the items' order:
    each of `FIGURES` (None if it is in `undefined`, with the reason), their 95% `intervals`,
    the ranking figures of the `uncertainties`, `groups`, `fitness` by criterion, and `unfit`.
    """
    h, m = map(_floats, (human, machine) if ordered else class_indexes(human, machine))
    items = len(h)
    sure = np.full(items, np.nan) if confidence is None else _floats(confidence)
    rated = np.empty((items, 0)) if raters is None or not ordered else _floats(raters)
    order = np.lexsort((*rated.T, sure, m, h))
    h, m, sure, rated = h[order], m[order], sure[order], rated[order]

    resampler = Resampler(items, resamples if items >= MIN_FOR_INTERVALS else 0, seed)
    comparison = compare(h, m, levels) if ordered and items else None
    right = comparison.within(tolerance) if comparison else h == m
    error = comparison.error if comparison else None
    if comparison:
        estimates = _score_figures(h, m, comparison, resampler)
    else:
        estimates = _label_figures(h.astype(np.intp), m.astype(np.intp), resampler)
    estimates["accuracy"] = resampler.mean(right)
    factor = ratings.ratings_in_target(h, rated) if rated.size else None
    if factor:
        estimates |= _rater_figures(rated * factor, m, estimates["qwk"], resampler)
    estimates |= _confidence_figures(right, error, sure, resampler)

    result: dict[str, Any] = {
        "items": items,
        "ordered": ordered,
        "tolerance": float(tolerance),
        "ratings_in_target": factor,
    }
    result |= _settle(estimates if items else {}, ordered, items)
    result["uncertainties"] = {
        name: _uncertainty_figures(right, error, _floats(values)[order])
        for name, values in (uncertainties or {}).items()
    }
    scores = (h, m) if comparison else None
    result["groups"] = (
        {} if groups is None else by_group(np.asarray(groups)[order], right, scores, group_names)
    )
    result["fitness"] = judge_scores(result) if ordered else judge_labels(result)
    result["unfit"] = any(criterion["clearly_fails"] for criterion in result["fitness"].values())
    return result


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, np.float64)


def _score_figures(human: Floats, machine: Floats, comparison: Comparison, resampler: Resampler) -> Estimates:
    moments = Moments(human, machine, resampler)
    return {
        "qwk": moments.qwk,
        "qwk_rounded": Moments(human, comparison.rounded, resampler).qwk,
        "pearson": moments.pearson,
        "smd": moments.smd,
        "exact": resampler.mean(comparison.within(0)),
        "adjacent": resampler.mean(np.heaviside(1 + SLACK - comparison.steps, 1)),
    }


def _label_figures(human: Indexes, machine: Indexes, resampler: Resampler) -> Estimates:
    if not len(human):
        return {}
    exact, shares = resampler.mean(human == machine), np.bincount(human)
    majority = resampler.mean(human == shares.argmax()) if shares.max() < len(human) else np.nan
    f1 = resampled_macro_f1(human, machine, resampler)
    return {"exact": exact, "macro_f1": f1, "majority_gap": exact - majority}


def _rater_figures(raters: Floats, machine: Floats, qwk: Floats, resampler: Resampler) -> Estimates:
    rater_qwk = ratings.resampled_rater_qwk(raters, resampler)
    prmse = ratings.resampled_prmse(raters, machine, resampler)
    return {"prmse": prmse, "rater_qwk": rater_qwk, "rater_gap": qwk - rater_qwk}


def _confidence_figures(
    right: Flags, error: Floats | None, confidence: Floats, resampler: Resampler
) -> Estimates:
    known = ~np.isnan(confidence)
    if not known.any():
        return {}
    right, confidence, place = right[known], confidence[known], places(confidence[known])
    estimates: Estimates = resampled_ranking(right, place, known, resampler)
    if error is not None:
        estimates["rpp_squared"] = reversed_share(distinct(error[known])[1], place)
    if confidence.min() < 0 or confidence.max() > 1 + SLACK:
        return estimates | dict.fromkeys(CALIBRATION_FIGURES, np.nan)
    bins = Reliability.of(right, np.minimum(confidence, 1))
    return estimates | {"mean_confidence": confidence.mean(), "ece": bins.ece, "ece_floor": bins.floor}


def _uncertainty_figures(right: Flags, error: Floats | None, uncertainty: Floats) -> dict[str, float | None]:
    known = ~np.isnan(uncertainty)
    figures = dict.fromkeys((*RANKING_FIGURES, "rpp_squared"), np.nan)
    if known.any():
        place = places(-uncertainty[known])
        ranking = Ranking.at(right[known], place)
        figures |= {name: getattr(ranking, name) for name in RANKING_FIGURES}
        if error is not None:
            figures["rpp_squared"] = reversed_share(distinct(error[known])[1], place)
    return {name: _number(value) for name, value in figures.items()}


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _settle(estimates: Estimates, ordered: bool, items: int) -> dict[str, Any]:
    """Plain numbers for all of `FIGURES`, with the intervals and the reasons for those that are undefined."""
    arrays = {name: np.atleast_1d(estimates.get(name, np.nan)) for name in FIGURES}
    figures = {name: _number(array[0]) for name, array in arrays.items()}
    intervals = {name: bounds for name, array in arrays.items() if (bounds := interval(array))}
    undefined = {
        name: DEGENERATE[name] if name in estimates else _missing_input(name, ordered, items)
        for name in FIGURES
        if figures[name] is None
    }
    return {**figures, "intervals": intervals, "undefined": undefined}


def _missing_input(name: str, ordered: bool, items: int) -> str:
    if not items:
        return "No item has both a human and a machine score."
    if not ordered and name in (*SCORE_FIGURES, *RATER_FIGURES, "rpp_squared"):
        return "Labels have no order."
    if name in LABEL_FIGURES:
        return "It applies to labels, and these are ordered scores."
    return "It needs two raters' scores." if name in RATER_FIGURES else "It needs confidences."
