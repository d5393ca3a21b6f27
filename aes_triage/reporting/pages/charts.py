"""Charts as the few numbers that assets/charts.js needs to draw them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from aes_triage.metrics.bootstrap import Floats, Indexes
from aes_triage.reporting.pages.parts import short
from aes_triage.scale import Scale

Chart = dict[str, Any]


def series(name: str, look: str, values: ArrayLike, x: ArrayLike | None = None) -> dict[str, Any]:
    """`look` names a style of charts.js. No two styles differ by colour alone."""
    data = np.asarray(values, np.float64).round(4) if x is None else np.column_stack([x, values]).round(4)
    return {"name": name, "look": look, "data": data.astype(np.float64).round(4).tolist()}


def axis(title: str, *, percent: bool = True, **limits: float) -> dict[str, Any]:
    return {"title": title, "percent": percent, **limits}


def bars(labels: Sequence[str], x: str, y: str, *drawn: dict[str, Any], **options: bool) -> Chart:
    return {"labels": list(labels), "x": axis(x), "y": axis(y), "series": drawn, **options}


def plot(x: dict[str, Any], y: dict[str, Any], *drawn: dict[str, Any]) -> Chart:
    return {"x": x, "y": y, "series": drawn}


class Bins(NamedTuple):
    """A scale's levels, merged until there are few enough to draw."""

    titles: list[str]
    of_level: Indexes

    @classmethod
    def of(cls, scale: Scale, counts: Floats, most: int) -> Bins:
        """Ordered levels merge with their neighbours, and the rarest labels into one."""
        titles = [short(title) for title in scale.titles]
        if len(scale) <= most:
            return cls(titles, np.arange(len(scale)))
        if not scale.ordered:
            kept = np.sort(np.argsort(-counts, kind="stable")[: most - 1])
            of_level = np.full(len(scale), most - 1)
            of_level[kept] = range(most - 1)
            return cls([*(titles[level] for level in kept), "(all others)"], of_level)
        used = np.flatnonzero(counts) if counts.any() else [0]
        size = math.ceil((used[-1] - used[0] + 1) / most)
        runs = [
            titles[start : min(start + size, used[-1] + 1)] for start in range(used[0], used[-1] + 1, size)
        ]
        of_level = ((np.arange(len(scale)) - used[0]) // size).clip(0, len(runs) - 1)
        return cls([run[0] if len(run) == 1 else f"{run[0]}–{run[-1]}" for run in runs], of_level)

    def shares(self, counts: Floats) -> Floats:
        return np.bincount(self.of_level, counts, len(self.titles)) / max(counts.sum(), 1)


def distributions(scale: Scale, machine: tuple[str, Floats], people: tuple[str, Floats]) -> Chart:
    """Two named counts of each level, as shares side by side."""
    bins = Bins.of(scale, machine[1] + people[1], 13 if scale.ordered else 10)
    drawn = (
        series(machine[0], "solid", bins.shares(machine[1])),
        series(people[0], "hollow", bins.shares(people[1])),
    )
    if scale.ordered:
        return bars(bins.titles, "Score", "Share of answers", *drawn)
    return bars(bins.titles, "", "Share of answers", *drawn, sideways=True)
