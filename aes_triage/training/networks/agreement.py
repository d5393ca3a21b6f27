"""How far an exported graph is from torch.

Counting changed scores says little on twenty texts. The size of each change says much more: a
regression estimate that moves by a fiftieth of a step changes one score in fifty.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aes_triage.inference.model import Prompt
from aes_triage.inference.network import to_raw
from aes_triage.inference.outputs import Floats, paper_prediction
from aes_triage.probability.calibration import softmax

MOST_CHANGED = 0.02
MOST_DRIFT = 0.05
STEPS_THAT_MATTER = 10


@dataclass(frozen=True)
class Agreement:
    texts: int
    same_score: float
    """The share of the texts whose uncalibrated score is torch's."""
    changed: float
    """The share of scores that can be expected to change, or of probability that moved if that is more."""
    drift: float
    """As `changed`, but no step counts as finer than a tenth of the scale."""

    def passes(self, strict: bool) -> bool:
        return self.changed <= MOST_CHANGED if strict else self.drift <= MOST_DRIFT

    def __str__(self) -> str:
        return (
            f"torch's score on {self.same_score:.1%} of {self.texts} held-out answers, "
            f"and can be expected to change {self.changed:.1%} of scores"
        )


def compare(
    expected: Floats, found: Floats, asked: NDArray[np.intp], heads: str, prompts: list[Prompt]
) -> Agreement:
    """Both arrays are items x members x outputs, and `asked` is each item's prompt."""
    parts = [
        _differences(expected[asked == index], found[asked == index], heads, prompts[index])
        for index in np.unique(asked)
    ]
    same, moved, fine, coarse = np.concatenate(parts, axis=1).mean(axis=1)
    # Unlike max, np.maximum keeps a NaN, which then passes no limit.
    return Agreement(
        len(asked), float(same), float(np.maximum(moved, fine)), float(np.maximum(moved, coarse))
    )


def _differences(expected: Floats, found: Floats, heads: str, prompt: Prompt) -> Floats:
    positions = prompt.scale.positions.tolist()
    same = np.equal(*(paper_prediction(outputs, heads, positions)[0] for outputs in (expected, found)))
    ours, theirs = (to_raw(outputs, heads, positions) for outputs in (expected, found))
    assert ours.logits is not None and theirs.logits is not None
    moved = np.abs((softmax(ours.logits) - softmax(theirs.logits)).mean(axis=1)).sum(axis=1) / 2
    shift = np.zeros(len(same))
    if ours.location is not None and theirs.location is not None:
        shift = np.abs((ours.location - theirs.location).mean(axis=1))
    steps = len(positions) - 1
    return np.array([same, moved, np.minimum(shift * steps, 1), shift * min(steps, STEPS_THAT_MATTER)])
