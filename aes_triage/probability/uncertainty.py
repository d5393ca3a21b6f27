"""Where the doubt lies: in the answer or in the model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Probabilities = NDArray[np.floating]


class Uncertainty(NamedTuple):
    """In nats, for each item."""

    total: NDArray[np.floating]
    data: NDArray[np.floating]
    model: NDArray[np.floating]


def entropy(probabilities: Probabilities) -> NDArray[np.floating]:
    """Along the last axis."""
    return 0 - np.einsum("...k,...k->...", probabilities, np.log(np.maximum(probabilities, 1e-30)))


def split_uncertainty(members: Probabilities) -> Uncertainty:
    """Split predictive entropy into its data and model parts (Depeweg et al. 2018).

    `members` is items x members x levels. Rounding never makes the model part negative.
    """
    total = entropy(members.mean(axis=1))
    data = np.minimum(entropy(members).mean(axis=1), total)
    return Uncertainty(total=total, data=data, model=total - data)
