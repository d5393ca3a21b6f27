"""Scored answers, ready to learn from."""

from dataclasses import dataclass, field

import polars as pl

from aes_triage.inference.model import Prompt

MIN_ANSWERS = 5


@dataclass(frozen=True)
class Examples:
    """Scored answers and the prompts that they answer.

    The columns of `rows`: `text`; `prompt` and `level`, both indexes; `group`, shared by a prompt's
    duplicate texts; `typical`, false for items that were picked because a model doubted them, which
    never calibrate; and `role`, which is `fit`, `stop` (chooses the epoch) or `calibrate`.
    """

    rows: pl.DataFrame
    prompts: list[Prompt]
    wordings: dict[int, str] = field(default_factory=dict)
    """The text of the prompts for which it was given."""

    def having(self, *roles: str) -> pl.DataFrame:
        return self.rows.filter(pl.col("role").is_in(roles))

    def by_prompt(self) -> list[pl.DataFrame]:
        parts = self.rows.partition_by("prompt", as_dict=True)
        return [parts.get((index,), self.rows.clear()) for index in range(len(self.prompts))]
