"""One map from any member's raw output to calibrated probabilities, and the score that follows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aes_triage.probability.raw import Raw
from aes_triage.probability.uncertainty import Probabilities
from aes_triage.scale import Scale

REACH = 4.5
"""Locations further than this many standard deviations from the usual one count as that far."""


def softmax(logits: NDArray[np.floating]) -> Probabilities:
    """Along the last axis. The floor keeps arithmetic clear of slow subnormal numbers."""
    weights = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -40))
    return weights / np.einsum("...k->...", weights)[..., None]


@dataclass(frozen=True)
class ProbabilityMap:
    """A member's logit for level k is `sum_j weights[j][k] u^j + sharpness * logits[k]`.

    `u` is its location in standard units. A Gaussian around the location is a special case; the free
    weights let the spread vary along the scale, and levels that raters favour count for more.
    """

    weights: list[list[float]]
    sharpness: float = 0.0
    centre: float = 0.0
    spread: float = 1.0

    def standard(self, location: NDArray[np.floating]) -> NDArray[np.floating]:
        return np.clip((location - self.centre) / self.spread, -REACH, REACH)

    def __call__(self, raw: Raw) -> Probabilities:
        """Items x members x levels. No step mixes items, so a result does not depend on its batch."""
        *lower, logits = np.array(self.weights, raw.dtype)
        if raw.location is not None:
            u = self.standard(raw.location)[..., None]
            for weights in reversed(lower):
                logits = logits * u + weights
        if raw.logits is not None:
            logits = logits + self.sharpness * raw.logits
        return softmax(logits)


@dataclass(frozen=True)
class ScoreRule:
    """Chooses the level that is best for quadratic weighted kappa, with some weight on being exactly right.

    Expected scores shrink towards the mean, so rounding them would starve both ends of the scale. Kappa
    is highest when they are stretched by 1 / kappa first (Dinkelbach's method for a ratio).
    """

    mean: float = 0.0
    stretch: float = 1.0
    exactness: float = 0.0
    """The squared distance, on a scale from 0 to 1, that is worth one unit of log-probability."""

    def __call__(self, probabilities: Probabilities, scale: Scale) -> NDArray[np.intp]:
        if not scale.ordered:
            return probabilities.argmax(axis=1)
        expected = (probabilities * scale.positions).sum(axis=1)
        target = self.mean + self.stretch * (expected - self.mean)
        cost = (scale.positions - target[:, None]) ** 2 - self.exactness * np.log(probabilities + 1e-9)
        return cost.argmin(axis=1)


@dataclass(frozen=True)
class Calibration:
    members: ProbabilityMap
    level: ScoreRule

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Calibration:
        """The inverse of `dataclasses.asdict`."""
        return cls(ProbabilityMap(**fields["members"]), ScoreRule(**fields["level"]))
