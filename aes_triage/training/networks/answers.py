"""Scored answers as the arrays that a network learns from."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage.inference.model import Prompt
from aes_triage.inference.windows import Reader, Rows, Windows
from aes_triage.text.tokens import prepare

SLICE = 2048


@dataclass(frozen=True)
class Answers:
    windows: Windows
    prompts: Rows
    levels: Rows
    positions: NDArray[np.float32]
    """Each human score on 0..1."""

    @classmethod
    def read(cls, rows: pl.DataFrame, prompts: list[Prompt], reader: Reader) -> "Answers":
        """From rows of `Examples`."""
        indexes, levels = (rows[name].to_numpy().astype(np.intp) for name in ("prompt", "level"))
        positions = np.zeros(len(rows), np.float32)
        for index, prompt in enumerate(prompts):
            positions[indexes == index] = prompt.scale.positions[levels[indexes == index]]
        texts = prepare(rows["text"].to_list())
        ids = [
            part for at in range(0, len(texts), SLICE) for part in reader.token_ids(texts[at : at + SLICE])
        ]
        return cls(reader.cut(ids), indexes, levels, positions)

    def __len__(self) -> int:
        return len(self.prompts)

    def __getitem__(self, rows: Rows) -> "Answers":
        return Answers(self.windows[rows], self.prompts[rows], self.levels[rows], self.positions[rows])
