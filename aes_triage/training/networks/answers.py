"""Scored answers as the arrays that a network learns from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aes_triage.inference.windows import Rows, Windows


@dataclass(frozen=True)
class Answers:
    windows: Windows
    prompts: Rows
    levels: Rows
    positions: NDArray[np.float32]
    """Each human score on 0..1."""

    def __len__(self) -> int:
        return len(self.prompts)

    def __getitem__(self, rows: Rows) -> Answers:
        return Answers(self.windows[rows], self.prompts[rows], self.levels[rows], self.positions[rows])
