"""Scored answers, ready to learn from."""

from dataclasses import dataclass

import polars as pl

from aes_triage.inference.model import Prompt


@dataclass(frozen=True)
class Examples:
    """Scored answers and the prompts that they answer.

    The columns of `rows`: `text`; `prompt` and `level`, both indexes; `group`, shared by a prompt's
    duplicate texts; and `role`, which is `fit`, `stop` (chooses the epoch) or `calibrate`.
    """

    rows: pl.DataFrame
    prompts: list[Prompt]

    def having(self, *roles: str) -> pl.DataFrame:
        return self.rows.filter(pl.col("role").is_in(roles))
