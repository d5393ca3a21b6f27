"""What a graph outputs, before calibration."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Raw:
    """Every member's output for the answers to one prompt. At least one field is set."""

    location: NDArray[np.floating] | None = None
    """Items x members: the regression estimate, where 0 is the scale's lowest level and 1 its highest."""
    logits: NDArray[np.floating] | None = None
    """Items x members x levels: log-probabilities, up to a constant for each member.

    Beside a location they may be items x 1 x levels: a correction that all members share.
    """

    def __len__(self) -> int:
        return len(self._present)

    def __getitem__(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> Raw:
        return Raw(*(None if part is None else part[rows] for part in (self.location, self.logits)))

    @property
    def dtype(self) -> np.dtype:
        return self._present.dtype

    @property
    def _present(self) -> NDArray[np.floating]:
        return next(part for part in (self.location, self.logits) if part is not None)

    @staticmethod
    def join(parts: list[Raw]) -> Raw:
        """The items of several outputs, one after another."""
        locations = [part.location for part in parts if part.location is not None]
        logits = [part.logits for part in parts if part.logits is not None]
        return Raw(*(np.concatenate(arrays) if arrays else None for arrays in (locations, logits)))
