"""One prompt's items with both a human and a machine score: what figures and charts are made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from aes_triage import metrics
from aes_triage.metrics.bootstrap import Flags, Floats
from aes_triage.metrics.grid import compare
from aes_triage.scale import Scale, name_keys

UNCERTAINTIES = {kind: f"{kind}_uncertainty" for kind in ("total", "data", "model")}
NO_GROUP = "(blank)"


@dataclass(frozen=True)
class Sample:
    """Scores are in points, or else indexes of the scale's names. Without a scale they are numbers."""

    human: Floats
    machine: Floats
    scale: Scale | None
    tolerance: float
    confidence: Floats | None = None
    uncertainties: dict[str, Floats] = field(default_factory=dict)
    raters: Floats | None = None
    groups: pl.Series | None = None

    @classmethod
    def of_levels(cls, items: pl.DataFrame, scale: Scale, tolerance: float) -> Sample:
        """From one of our own frames, with `human`, `level`, `confidence` and the uncertainties."""
        human, machine = (scale.values[items[name].to_numpy()] for name in ("human", "level"))
        return cls.of(items, human, machine, scale, tolerance)

    @classmethod
    def of(
        cls, items: pl.DataFrame, human: Floats, machine: Floats, scale: Scale | None, tolerance: float
    ) -> Sample:
        """Take whichever of `confidence`, the uncertainties, `rater:*` and `group` the frame has."""
        confidence, raters = items.get_column("confidence", default=None), items.select(pl.col("^rater:.*$"))
        return cls(
            human,
            machine,
            scale,
            tolerance,
            None if confidence is None else confidence.to_numpy(),
            {kind: items[name].to_numpy() for kind, name in UNCERTAINTIES.items() if name in items},
            raters.to_numpy() if raters.width else None,
            items.get_column("group", default=None),
        )

    @property
    def ordered(self) -> bool:
        return self.scale is None or self.scale.ordered

    @property
    def levels(self) -> tuple[float, ...] | None:
        return self.scale.levels if self.scale else None

    def judged(self) -> tuple[Floats, Flags]:
        """The machine's scores rounded to levels, and whether each is right."""
        comparison = compare(self.human, self.machine, self.levels)
        return comparison.rounded, comparison.within(self.tolerance)

    def assess(self, **options: Any) -> dict[str, Any]:
        names, groups = (None, None) if self.groups is None else index_names(self.groups.fill_null(NO_GROUP))
        return metrics.assess(
            self.human,
            self.machine,
            ordered=self.ordered,
            confidence=self.confidence,
            uncertainties=self.uncertainties,
            tolerance=self.tolerance,
            raters=self.raters,
            groups=groups,
            group_names=names,
            levels=self.levels,
            **options,
        )


def assess_all(samples: Mapping[str, Sample], **options: Any) -> dict[str, Any]:
    """Each prompt's figures under `prompts`, beside their means."""
    prompts = {name: sample.assess(**options) for name, sample in samples.items()}
    return {**metrics.overall(prompts), "prompts": prompts}


def one_spelling(typed: pl.Series) -> pl.Series:
    """Names that differ only as `name_keys` allows, each under its commonest spelling. Blanks become null."""
    counts = typed.rename("typed").drop_nulls().value_counts()
    counts = counts.with_columns(key=name_keys(counts["typed"]), name=pl.col("typed").str.strip_chars())
    counts = counts.filter(pl.col("key") != "").sort("count", "name", descending=[True, False])
    names = counts.select(pl.col("name").first().over("key")).to_series()
    return typed.replace_strict(counts["typed"], names, default=None, return_dtype=pl.String)


def index_names(names: pl.Series) -> tuple[list[str], np.ndarray]:
    """The distinct names, with 2 before 10, and each item's index among them."""
    number = pl.col("name").str.extract(r"(\d{1,18})").cast(pl.Int64, strict=False)
    distinct = (
        names.unique().to_frame("name").sort(pl.col("name").str.replace(r"\d.*", ""), number, "name")["name"]
    )
    return distinct.to_list(), names.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)
