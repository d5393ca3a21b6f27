"""Dividing examples, always with duplicates kept together and every level spread evenly."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage.errors import InputError
from aes_triage.progress import printable
from aes_triage.training.examples import MIN_ANSWERS, Examples

FOLDS = 5
MOST_SET_ASIDE = 5000
FEWEST_DEV = 20


def deal(rows: pl.DataFrame, hands: int, seed: int) -> NDArray[np.intp]:
    """Deal one prompt's groups out in turn, in order of level. Rows that may not calibrate get -1."""
    groups = rows.group_by("group", maintain_order=True).agg(pl.col("level").first(), pl.col("typical").any())
    order = np.lexsort((np.random.default_rng(seed).random(len(groups)), groups["level"], ~groups["typical"]))
    hand = np.where(groups["typical"], np.argsort(order) % hands, -1)
    return rows["group"].replace_strict(groups["group"], pl.Series(hand)).to_numpy().astype(np.intp)


def set_aside(examples: Examples, seed: int, *, stop: bool, above: int = 0) -> Examples:
    """Keep rows from the fit for calibration, in prompts with more than `above` different answers.

    They are the development rows and, if those are few, an eighth of all rows. With `stop` it is a quarter,
    and a quarter of those choose the epoch instead.
    """
    parts = []
    numbered = replace(examples, rows=examples.rows.with_row_index("order"))
    for prompt, rows in zip(examples.prompts, numbered.by_prompt(), strict=True):
        aside = ((rows["role"] != "fit") & rows["typical"]).to_numpy()
        if rows.filter(aside)["group"].n_unique() < FEWEST_DEV and (size := rows["group"].n_unique()) > above:
            aside = aside | (deal(rows, max(4 if stop else 8, size // MOST_SET_ASIDE), seed) == 0)
        roles = np.where(aside, "calibrate", "fit").astype(object)
        if stop:
            roles[np.flatnonzero(aside)[deal(rows.filter(aside), 4, seed) == 3]] = "stop"
        rows = rows.with_columns(role=pl.Series(roles, dtype=pl.String))
        # A copy of an answer that was set aside must not fit the model.
        parts.append(rows.with_columns(pl.col("role").sort_by(pl.col("role") == "fit").first().over("group")))
        if parts[-1].filter(role="fit")["group"].n_unique() < MIN_ANSWERS:
            whose = f" to prompt {printable(prompt.name)}" if prompt.name else ""
            raise InputError(
                f"Fewer than {MIN_ANSWERS} training answers{whose} are not also in --dev. "
                "Give --dev other answers, or leave it out."
            )
    return replace(examples, rows=pl.concat(parts).sort("order").drop("order"))
