"""What counts as a right score for each prompt, and how likely each item is to have one."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage import per_prompt
from aes_triage.decisions.policy import Policy
from aes_triage.errors import InputError
from aes_triage.inference.model import Prompt
from aes_triage.scale import SLACK, Scale
from aes_triage.tables import parse_numbers

DECIMALS = 6
"""Probabilities are rounded before any decision, so that the figure written is the figure compared."""


def first_levels(prompts: Sequence[Prompt]) -> NDArray[np.int64]:
    """Where each prompt starts in a table that lists every prompt's levels one after another."""
    return np.cumsum([0, *(len(prompt.scale) for prompt in prompts[:-1])])


def called(prompt: Prompt) -> str:
    """A prompt, as a message names it."""
    return f"prompt {prompt.name}" if prompt.name else "the prompt"


class Yardstick:
    """A policy's tolerances and pass marks, laid against the scales of a model's prompts.

    A score is wrong if a person's lies beyond the tolerance or, where the prompt has a pass mark, on the
    other side of it. Either way the right levels are one unbroken range, so all prompts are measured at once.
    """

    def __init__(self, prompts: Sequence[Prompt], policy: Policy) -> None:
        names = [prompt.name for prompt in prompts]
        self.prompts = prompts
        self._tolerance = per_prompt.parse(policy.tolerance, "--tolerance", names)
        self._pass_mark = per_prompt.parse(policy.pass_mark, "--pass-mark", names)
        self.tolerances = [_tolerance(self._tolerance.get(p.name), p.scale) for p in prompts]
        self.pass_levels = [_pass_level(self._pass_mark.get(p.name), p.scale) for p in prompts]
        near = [_ranges(p.scale.within(t)) for p, t in zip(prompts, self.tolerances, strict=True)]
        right = [
            ranges if mark is None else _same_side(len(ranges), mark)
            for ranges, mark in zip(near, self.pass_levels, strict=True)
        ]
        self._first = first_levels(prompts)
        self._near, self._right = np.concatenate(near), np.concatenate(right)
        self._values = np.concatenate([p.scale.values for p in prompts])
        self._numeric = np.array([not p.scale.names for p in prompts])
        self._marked = np.array([mark is not None for mark in self.pass_levels])

    def check(self, in_batch: Iterable[int]) -> None:
        """Refuse a tolerance or pass mark that makes no sense for the prompts that the batch holds."""
        indexes = sorted(in_batch)
        prompts = [self.prompts[index] for index in indexes]
        if self._tolerance.bare and _points(self._tolerance.bare):
            _check_one_scale("--tolerance", self._tolerance, prompts)
        if self._pass_mark.bare is not None:
            _check_one_scale("--pass-mark", self._pass_mark, prompts)
        for index, prompt in zip(indexes, prompts, strict=True):
            if self._tolerance.get(prompt.name) is not None:
                _check_tolerance(prompt, self.tolerances[index])
            if (mark := self._pass_mark.get(prompt.name)) is not None and self.pass_levels[index] is None:
                raise InputError(
                    f'--pass-mark "{mark}" does not divide the scale of {called(prompt)} ({prompt.scale}). '
                    "Give the lowest passing score, on an ordered scale."
                )

    def measure(self, items: pl.DataFrame) -> pl.DataFrame:
        """From the scorer's columns, `prompt` and `human`: a row for each item, null where it has no score.

        `risk` is the probability that the score is wrong, and `wrong` whether a person's score says so.
        """
        scored = items.select("prompt", "level", "probabilities").filter(pl.col("level").is_not_null())
        prompt = scored["prompt"].to_numpy()
        place = self._first[prompt] + scored["level"].to_numpy()
        sizes = scored["probabilities"].list.len().to_numpy().astype(np.int64)
        starts = np.cumsum(sizes) - sizes
        flat = np.append(scored["probabilities"].explode().drop_nulls().to_numpy(), np.float64(0))
        values = self._values[np.arange(sizes.sum()) + np.repeat(self._first[prompt] - starts, sizes)]
        expected = np.add.reduceat(flat[:-1] * values, starts).round(DECIMALS)
        risk = (1 - _mass(flat, starts[:, None] + self._right[place])).round(DECIMALS)
        measured = pl.DataFrame(
            {
                "expected_score": np.where(self._numeric[prompt], expected, np.nan),
                "confidence": _mass(flat, starts[:, None] + self._near[place]),
                "risk": risk,
                "other_side": np.where(self._marked[prompt], risk, np.nan),
            },
            nan_to_null=True,
        )
        places = items.select(pl.when(pl.col("level").is_not_null()).then(pl.col("level").cum_count() - 1))
        return measured.select(pl.all().gather(places.to_series())).with_columns(self.wrong(items))

    def wrong(self, items: pl.DataFrame) -> pl.Series:
        """Whether `human` shows `level` to be wrong; null where either is missing."""
        place = pl.Series(self._first).gather(items["prompt"]) + items["level"]
        start, stop = (pl.Series(bound).gather(place) for bound in self._right.T)
        return ((items["human"] < start) | (items["human"] >= stop)).alias("wrong")


def _mass(flat: NDArray[np.float64], ranges: NDArray[np.int64]) -> NDArray[np.float64]:
    """The sum of `flat[start:stop]` for each range."""
    return np.add.reduceat(flat, ranges.ravel())[::2].clip(0, 1).round(DECIMALS)


def _ranges(right: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The start and stop of the true cells in each row."""
    start = right.argmax(axis=1)
    return np.stack([start, start + right.sum(axis=1)], axis=1)


def _same_side(levels: int, pass_level: int) -> NDArray[np.int64]:
    passes = np.arange(levels) >= pass_level
    return _ranges(passes[:, None] == passes)


def _points(typed: str) -> float | None:
    return parse_numbers(pl.Series([typed]))[0]


def _tolerance(typed: str | None, scale: Scale) -> float:
    if typed is None:
        return scale.tolerance
    if (points := _points(typed)) is None or points < 0:
        raise InputError(f'--tolerance "{typed}" is not a number of points. Give 0 or more.')
    return points


def _pass_level(typed: str | None, scale: Scale) -> int | None:
    """The lowest passing level; None if there is no mark, or it does not divide this scale."""
    if typed is None or not scale.ordered:
        return None
    if scale.names:
        return scale.locate(pl.Series([typed]))[0] or None
    mark = _points(typed)
    level = 0 if mark is None else int(np.searchsorted(scale.values, mark - SLACK))
    return level if 0 < level < len(scale) else None


def _check_one_scale(option: str, given: per_prompt.PerPrompt, prompts: list[Prompt]) -> None:
    by_scale = {(p.scale.levels, p.scale.names): p for p in prompts if p.name not in given.named}
    if len(by_scale) > 1:
        one, other, *_ = by_scale.values()
        raise InputError(
            f"{option} {given.bare} would apply to different scales: {one.scale} for {called(one)}, and "
            f"{other.scale} for {called(other)}. Give each prompt its own: {option} {one.name}={given.bare}."
        )


def _check_tolerance(prompt: Prompt, points: float) -> None:
    if points and not prompt.scale.ordered:
        raise InputError(f"--tolerance needs ordered scores, but {called(prompt)} has labels. Leave it out.")
    if points and prompt.scale.within(points).all(axis=1).any():
        raise InputError(
            f"With --tolerance {points:g}, a constant score could never be wrong on the scale of "
            f"{called(prompt)} ({prompt.scale}). Give a smaller one."
        )
