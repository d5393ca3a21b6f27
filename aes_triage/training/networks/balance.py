"""Loss Scale Balancing (Lee, Lee and Kim, ICCV 2021), which weighs the hybrid's two losses."""

import numpy as np
from numpy.typing import NDArray

TINY = 1e-12


def balanced_weights(history: list[list[float]], tasks: int) -> NDArray[np.float64]:
    """The next epoch's weight for each task, from each earlier epoch's mean losses.

    With total loss L_M, a task's weight is lambda a d, where a = L_M / (tasks L) evens out the scales,
    d = (L / L before) / (L_M / L_M before) favours the slower task, and lambda = tasks / sum(d).
    The first epoch weighs all tasks alike, and the second uses a alone.
    """
    weights = np.full(tasks, 1 / tasks)
    losses = np.maximum(history, TINY)
    for epoch, latest in enumerate(losses):
        # L_M / L_M before is the same for every task, so lambda cancels it.
        difficulty = latest / losses[epoch - 1] if epoch else np.ones(tasks)
        weights = weights @ latest / (tasks * latest) * difficulty / difficulty.mean()
    return weights
