"""Sharing strength between prompts: what predicts the scores of the others is a prior for each.

A prompt's own scores never enter its prior, so its leave-one-out predictions stay honest.
"""

import numpy as np
import polars as pl

from aes_triage.training.bayes.design import Design
from aes_triage.training.bayes.head import Task, describe
from aes_triage.training.bayes.posterior import Floats

DIRECTIONS = 8
MOST_ROWS = 3000
SURFACE_RIDGE = 150.0
ENCODER_RIDGE = 3000.0


def own_weights(task: Task, rows: pl.DataFrame) -> Floats:
    """Ridge regression of one prompt's standardised scores on its linear features."""
    rows = rows.filter(pl.col("role") == "fit")
    rows = rows.gather_every(len(rows) // MOST_ROWS + 1)
    known, scores = describe(task, rows), task.scale.positions[rows["level"].to_numpy()]
    features = Design.of(known.inputs, known.measures, None, task.seed).linear(known.inputs)[known.places]
    ridge = np.where(np.arange(features.shape[1]) < known.measures, SURFACE_RIDGE, ENCODER_RIDGE)
    targets = (scores - scores.mean()) / max(scores.std(), 1e-3)
    weights = np.linalg.solve(features.T @ features + np.diag(ridge), features.T @ targets)
    return (weights / max((features @ weights).std(), 1e-3)).astype(np.float32)


def shared_directions(weights: dict[int, Floats], prompt: int) -> Floats | None:
    """The other prompts' mean weights, then the main ways in which they differ from that mean."""
    others = np.array([own for index, own in weights.items() if index != prompt])
    if prompt not in weights or not len(others):
        return None
    mean = others.mean(axis=0)
    _, sizes, directions = np.linalg.svd((others - mean) / np.sqrt(len(others)), full_matrices=False)
    return np.vstack([mean, (sizes[:, None] * directions)[: DIRECTIONS - 1]]).T.astype(np.float32).copy()
