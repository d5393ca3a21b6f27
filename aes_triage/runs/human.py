"""Scores that people typed, checked against the scale of each row's prompt."""

from collections.abc import Callable, Sequence

import polars as pl

from aes_triage.decisions.yardstick import called
from aes_triage.errors import InputError
from aes_triage.inference.model import Prompt
from aes_triage.runs.scores import all_levels, level_value
from aes_triage.scale import Scale
from aes_triage.tables import parse_numbers

LONGEST_QUOTED = 12
"""A longer cell may be a student's text in the wrong column, which no message repeats."""
BEYOND_SCALE = pl.col("human_score").is_not_null() & pl.col("human").is_null() & pl.col("level").is_not_null()
"""A person gave a score that the model cannot give, so the machine's counts as wrong."""


def read_human(
    rows: pl.DataFrame, prompts: Sequence[Prompt], where: Callable[[int], str], fix: str, *, beyond: bool
) -> pl.DataFrame:
    """Add `human`, the level of each typed `human_score`, and give that column the type of the scores.

    `rows` also has `prompt` and `line`. A score that is off its prompt's scale is refused by its line.
    A scale may have been inferred from few answers, so `beyond` lets through those a little past its ends.
    """
    typed = rows["human_score"].str.strip_chars().replace("", None)
    rows = rows.with_columns(human_score=typed, human=_levels(rows["prompt"], typed, prompts))
    dtype = all_levels(prompts).dtype
    off = rows.drop_nulls(["human_score", "prompt"]).filter(pl.col("human").is_null())
    if beyond and len(off):
        off = off.filter(~_just_beyond(off, prompts) | _as_typed(off["human_score"], dtype).is_null())
    if len(off):
        score, prompt = off["human_score"][0], prompts[off["prompt"][0]]
        quoted = f'score "{score}"' if len(score) <= LONGEST_QUOTED else "the score"
        raise InputError(
            f"{where(off['line'][0])}: {quoted} is not on {called(prompt)}'s scale ({prompt.scale}). {fix}"
        )
    continuous = [index for index, prompt in enumerate(prompts) if prompt.scale.kind == "continuous"]
    on_grid = pl.when(~pl.col("prompt").is_in(continuous)).then(level_value(prompts, pl.col("human")))
    return rows.with_columns(human_score=on_grid.fill_null(_as_typed(typed, dtype)))


def _just_beyond(rows: pl.DataFrame, prompts: Sequence[Prompt]) -> pl.Series:
    """Whether each score lies past an end of its scale by at most half its span, unlike a code of 99."""
    ends = [(None, None) if p.scale.names else (p.scale.levels[0], p.scale.levels[-1]) for p in prompts]
    low, high = (pl.Series(end, dtype=pl.Float64).gather(rows["prompt"]) for end in zip(*ends, strict=True))
    from_middle = (parse_numbers(rows["human_score"]) - (low + high) / 2).abs()
    return ((from_middle > (high - low) / 2) & (from_middle <= high - low)).fill_null(False)


def _levels(prompt: pl.Series, typed: pl.Series, prompts: Sequence[Prompt]) -> pl.Series:
    """Located once for each distinct scale, however many prompts share it."""
    levels = pl.repeat(None, len(typed), dtype=pl.Int16, eager=True)
    sharing: dict[Scale, list[int]] = {}
    for index in prompt.filter(typed.is_not_null()).drop_nulls().unique():
        sharing.setdefault(prompts[index].scale, []).append(index)
    for scale, indexes in sharing.items():
        rows = prompt.is_in(indexes).arg_true()
        levels.scatter(rows, scale.locate(typed.gather(rows)))
    return levels


def _as_typed(typed: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.String:
        return typed
    numbers = parse_numbers(typed)
    return numbers if dtype == pl.Float64 else numbers.set(numbers % 1 != 0, None).cast(dtype, strict=False)
