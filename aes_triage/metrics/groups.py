"""Whether the machine treats groups of students alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aes_triage.metrics.agreement import Moments, variance
from aes_triage.metrics.bootstrap import Flags, Floats, distinct, ratio

MIN_GROUP = 10
"""A smaller group's figures are withheld: they say little, and could point to a student."""
Z = 1.959964


def wilson(count: float, total: float) -> list[float]:
    """Wilson's 95% interval for a proportion."""
    centre, reach = count + Z**2 / 2, Z * (count * (total - count) / total + Z**2 / 4) ** 0.5
    return [
        max(0.0, float((centre - reach) / (total + Z**2))),
        min(1.0, float((centre + reach) / (total + Z**2))),
    ]


def by_group(
    groups: ArrayLike, right: Flags, scores: tuple[Floats, Floats] | None, titles: Sequence[str] | None
) -> dict[str, dict[str, Any]]:
    """Each group's error rate and, given the human and machine scores, its SMD, with 95% intervals."""
    names, group = distinct(groups)
    sizes, errors = np.bincount(group), np.bincount(group, ~right)
    smds, reaches = _group_smds(group, *scores) if scores else np.full((2, len(names)), np.nan)
    table = {}
    for name, size, wrong, smd, reach in zip(names.tolist(), sizes, errors, smds, reaches, strict=True):
        row: dict[str, Any] = {
            "items": int(size),
            "masked": bool(size < MIN_GROUP),
            "error": None,
            "smd": None,
        }
        intervals = {}
        if size >= MIN_GROUP:
            row["error"], intervals["error"] = float(wrong / size), wilson(wrong, int(size))
        if size >= MIN_GROUP and np.isfinite(smd):
            row["smd"], intervals["smd"] = float(smd), [float(smd - reach), float(smd + reach)]
        table[titles[name] if titles else str(name)] = row | {"intervals": intervals}
    return table


def _group_smds(group: np.ndarray, human: Floats, machine: Floats) -> tuple[Floats, Floats]:
    """Mean differences and their margins, in the whole prompt's standard deviation so that groups compare."""
    gaps = ratio(machine - human, Moments.of(human, machine).human_sd[0])
    sizes = np.bincount(group)
    means, squares = np.bincount(group, gaps) / sizes, np.bincount(group, gaps**2) / sizes
    student_t = Z + ratio(2.4, sizes - 1.6)  # within 0.02 of the exact quantile from ten items up
    return means, student_t * np.sqrt(ratio(variance(squares, means), sizes - 1))
