"""What the Gaussian process regresses on, and how its outputs become each member's raw prediction."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aes_triage.probability.fitting import fit_map
from aes_triage.probability.raw import Raw
from aes_triage.scale import Scale
from aes_triage.training.bayes.graph import GraphWriter
from aes_triage.training.bayes.posterior import Floats

MODEL_SHARE = 0.8
"""Draws are narrowed where they alone would explain more than this share of the held-out error."""
LABEL_GAIN = 3.0
GUMBEL_SPREAD = np.pi / np.sqrt(6)


@dataclass(frozen=True)
class Readout:
    """Each member's outputs from the posterior's columns: `offset + gain * (mean + width * draw)`."""

    of_level: Floats
    """Levels x targets."""
    ordered: bool
    members: int
    offset: Floats
    gain: float
    width: float = 1.0

    @classmethod
    def of(cls, levels: NDArray[np.integer], scale: Scale, members: int) -> Readout:
        """Labels regress on indicators. Scores regress on themselves, and on their square and cube.

        The powers let the words that tell a 0 from a 1 differ from those that tell a 2 from a 3.
        """
        if not scale.ordered:
            shares = np.bincount(levels, minlength=len(scale)) / len(levels)
            spread = max(np.sqrt((shares * (1 - shares)).mean()), 0.03)
            targets = (np.eye(len(scale)) - shares) / spread
            return cls(targets.astype(np.float32), False, members, LABEL_GAIN * shares / spread, LABEL_GAIN)
        scores = scale.positions[levels]
        mean, spread = scores.mean(), max(scores.std(), 0.05)
        standard = np.clip(
            (scale.positions - mean) / spread, (scores.min() - mean) / spread, (scores.max() - mean) / spread
        )
        powers = np.vander(standard, min(4, len(np.unique(levels))), increasing=True)
        shapes = powers @ np.linalg.inv(np.linalg.qr(powers[levels] / np.sqrt(len(levels)))[1])
        return cls(
            np.c_[standard, shapes[:, 2:]].astype(np.float32), True, members, np.array([mean]), float(spread)
        )

    @property
    def leading(self) -> int:
        """How many targets have draws, and weigh the kernels."""
        return 1 if self.ordered else self.of_level.shape[1]

    @property
    def draws(self) -> int:
        return max(self.members, self.leading)

    def write(self, graph: GraphWriter, columns: str) -> dict[str, str]:
        """Add the nodes that turn the columns into the fields of `Raw`.

        Classes share one posterior covariance, so a member takes a different draw for each class.
        """
        count = self.of_level.shape[1]
        draws = (np.arange(self.members)[:, None] + np.arange(self.leading)) % self.draws + count
        means = np.zeros_like(draws) + np.arange(self.leading)
        if self.ordered:
            draws, means = draws[:, 0], means[:, 0]
        narrowed = graph.op("Mul", graph.columns(columns, draws), np.array(self.width))
        members = graph.op(
            "Mul", graph.op("Add", graph.columns(columns, means), narrowed), np.array(self.gain)
        )
        members = graph.op("Add", members, self.offset)
        if not self.ordered:
            return {"logits": members}
        if count == 1:
            return {"location": members}
        shapes = graph.op(
            "MatMul", graph.columns(columns, np.arange(1, count)), self.of_level[:, 1:].T.copy()
        )
        return {"location": members, "logits": graph.op("Unsqueeze", shapes, np.array([1]))}

    def honest_width(self, columns: Floats, levels: NDArray[np.integer], scale: Scale) -> float:
        """A Gaussian likelihood overstates the posterior's width for labels. Held-out error caps it."""
        means, doubt = columns[:, : self.leading], columns[:, self.of_level.shape[1] :].std() + 1e-9
        if self.ordered:
            error = np.sqrt(np.square(means[:, 0] - self.of_level[levels, 0]).mean())
        else:
            logits = (self.offset + self.gain * means).astype(np.float32)[:, None]
            error = (
                GUMBEL_SPREAD / self.gain / max(fit_map(Raw(logits=logits), levels, scale).sharpness, 0.01)
            )
        return float(np.clip(np.sqrt(MODEL_SHARE) * error / doubt, 0.05, 1))
