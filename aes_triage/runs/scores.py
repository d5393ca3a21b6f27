"""The scores file: levels and prompts turned back into the user's own words and numbers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from aes_triage.decisions.yardstick import first_levels
from aes_triage.inference.model import Prompt
from aes_triage.runs.record import Record

UNCERTAINTIES = ("total_uncertainty", "data_uncertainty", "model_uncertainty")
CARRIED = "carried:"
"""Put before the name of a carried column in a chunk, so that it collides with none of ours."""
OWN_COLUMNS = (
    *("id", "prompt", "score", "expected_score", "confidence", *UNCERTAINTIES, "decision", "reason"),
    *("other_side_of_pass_mark", "human_score", "group", "note"),
)


def all_levels(prompts: Sequence[Prompt]) -> pl.Series:
    """Every prompt's levels in a row: whole numbers if all are, else numbers, else names."""
    if any(prompt.scale.names for prompt in prompts):
        return pl.Series([title for prompt in prompts for title in prompt.scale.titles])
    values = np.concatenate([prompt.scale.values for prompt in prompts]).round(10)
    whole = (values % 1 == 0).all() and all(prompt.scale.kind == "points" for prompt in prompts)
    return pl.Series(values).cast(pl.Int64 if whole else pl.Float64)


def level_value(prompts: Sequence[Prompt], level: pl.Expr) -> pl.Expr:
    """The score that a level index stands for, on the scale of the row's `prompt`."""
    first = pl.lit(pl.Series(first_levels(prompts))).gather(pl.col("prompt"))
    return pl.lit(all_levels(prompts)).gather(first + level)


def model_prompt(prompts: Sequence[Prompt]) -> pl.Expr:
    """The prompt as the model names it."""
    return pl.lit(pl.Series([prompt.name or None for prompt in prompts], dtype=pl.String)).gather(
        pl.col("prompt")
    )


def prompt_name(prompts: Sequence[Prompt]) -> pl.Expr:
    """The prompt as the input gave it or, where it gave none, as the model names it."""
    return pl.coalesce("typed_prompt", model_prompt(prompts))


def chunk_columns(record: Record) -> list[str]:
    """The columns of the chunks that `scores_of` reads."""
    carried = [CARRIED + name for name in record.reading.carried]
    return [
        "id",
        "prompt",
        "typed_prompt",
        "level",
        *UNCERTAINTIES,
        "human_score",
        "group",
        "problem",
        *carried,
    ]


def scores_of(items: pl.LazyFrame, record: Record) -> pl.LazyFrame:
    """The rows of the scores file for these items."""
    shown, columns = pl.when("scored"), record.reading.columns
    repeated = pl.when("repeated_id").then(pl.lit("another row has the same id"))
    return items.select(
        "id",
        prompt_name(record.prompts).alias("prompt"),
        shown.then(level_value(record.prompts, pl.col("level"))).alias("score"),
        shown.then(pl.col("expected_score", "confidence", *UNCERTAINTIES)).name.keep(),
        pl.col("decision", "reason").cast(pl.String),
        *([shown.then("other_side").alias("other_side_of_pass_mark")] if record.policy.pass_mark else []),
        *(name for name in ("human_score", "group") if columns[name]),
        pl.coalesce("problem", repeated).alias("note"),
        *(pl.col(CARRIED + name).alias(name) for name in record.reading.carried),
    )
