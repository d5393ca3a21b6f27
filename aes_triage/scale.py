"""The levels that one prompt's answers can get."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from aes_triage.tables import parse_numbers

MAX_LEVELS = 500
SLACK = 1e-6


@dataclass(frozen=True)
class Scale:
    """Levels in rising order. Everything inside the product refers to a level by its index.

    `points` are numbers. `continuous` scores are rounded to the grid in `levels`, and count as right
    within `tolerance` unless the user sets another. `grades` are ordered names and `labels` unordered
    ones; for both, `levels` is 0, 1, 2 and so on.
    """

    kind: Literal["points", "continuous", "grades", "labels"]
    levels: tuple[float, ...]
    names: tuple[str, ...] = ()
    tolerance: float = 0.0

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Scale:
        """The inverse of `dataclasses.asdict`."""
        return cls(fields["kind"], tuple(fields["levels"]), tuple(fields["names"]), fields["tolerance"])

    def __len__(self) -> int:
        return len(self.levels)

    def __str__(self) -> str:
        if self.names:
            return ", ".join(self.names)
        steps = np.diff(self.values)
        if not len(steps) or np.ptp(steps) > SLACK:
            return ", ".join(self.titles)
        span = f"{self.titles[0]} to {self.titles[-1]}"
        return span if abs(steps[0] - 1) < SLACK else f"{span} in steps of {steps[0]:g}"

    @property
    def ordered(self) -> bool:
        return self.kind != "labels"

    @property
    def values(self) -> NDArray[np.float64]:
        return np.array(self.levels, dtype=np.float64)

    @property
    def positions(self) -> NDArray[np.float64]:
        """The levels mapped to 0..1."""
        return (self.values - self.levels[0]) / (self.levels[-1] - self.levels[0] or 1)

    @property
    def titles(self) -> tuple[str, ...]:
        """Each level as people write it."""
        return self.names or tuple(f"{level:.10g}" for level in self.levels)

    def nearest(self, values: ArrayLike) -> NDArray[np.intp]:
        """The index of the level nearest to each value."""
        return np.searchsorted((self.values[1:] + self.values[:-1]) / 2, values, side="right")

    def within(self, tolerance: float) -> NDArray[np.bool_]:
        """Whether level `[i]` counts as right when a person gave level `[j]`."""
        return np.abs(self.values[:, None] - self.values) <= (tolerance if self.ordered else 0) + SLACK

    def locate(self, typed: pl.Series) -> pl.Series:
        """The level index of each typed score or name; null where it is blank or not on this scale."""
        if self.names:
            indexes = {key: index for index, key in enumerate(name_keys(pl.Series(self.names)))}
            return name_keys(typed).replace_strict(indexes, default=None, return_dtype=pl.Int16)
        values = parse_numbers(typed).fill_null(np.nan).to_numpy()
        nearest = self.nearest(values)
        reach = (self.levels[1] - self.levels[0]) / 2 if self.kind == "continuous" else 0
        found = np.abs(self.values[nearest] - values) <= reach + SLACK
        return pl.Series(typed.name, nearest, pl.Int16).set(pl.Series(~found), None)


def name_keys(names: pl.Series) -> pl.Series:
    """Names of prompts or levels without what typing and spreadsheets vary: case, spaces, `4.0` for `4`."""
    tidy = names.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return tidy.str.replace(r"^(\d+)[.,]0+$", "$1")
