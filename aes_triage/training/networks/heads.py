"""The heads of the three methods of Takahashi and Uto, and their losses.

A prompt's heads are one matrix. Its rows weigh the encoder's vector, the answer's log length and a
constant; its columns are the outputs that `inference.outputs` describes.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from aes_triage.inference.outputs import LOCATION, LOG_VARIANCE, LOG_VARIANCE_RANGE, LOGITS, log_length
from aes_triage.inference.windows import Windows
from aes_triage.training.networks.answers import Answers

LENGTH, CONSTANT = -2, -1
INITIAL_SPREAD = 0.02


def with_length(vectors: torch.Tensor, windows: Windows, use_length: bool) -> torch.Tensor:
    """The rows that heads multiply: each vector, the log length (or zero), and one."""
    length = torch.from_numpy(log_length(windows) * use_length).to(vectors.device)[:, None]
    return torch.cat([vectors, length, torch.ones_like(length)], dim=1)


def apply_heads(heads: torch.Tensor, features: torch.Tensor, prompts: NDArray[np.intp]) -> torch.Tensor:
    """Each item's outputs under its own prompt's heads. `heads` is prompts x features x anything."""
    outputs = features.new_zeros(len(features), *heads.shape[2:])
    for prompt in np.unique(prompts):
        rows = torch.from_numpy(prompts == prompt)
        outputs[rows] = torch.tensordot(features[rows], heads[prompt], dims=1)
    return outputs


def initial_heads(answers: Answers, sizes: list[int], width: int, use_length: bool) -> torch.Tensor:
    """Random weights on the encoder's vector, on top of the best that length alone can do.

    A few hundred small steps could not take the weights of length and the constant that far.
    """
    heads = torch.randn(len(sizes), width + 2, LOGITS + max(sizes)) * INITIAL_SPREAD
    heads[:, LENGTH:] = 0
    lengths = log_length(answers.windows) * use_length
    for prompt in np.unique(answers.prompts):
        rows = answers.prompts == prompt
        regression = _regress(lengths[rows], answers.positions[rows])
        classes = _discriminate(lengths[rows], answers.levels[rows], sizes[prompt])
        heads[prompt, LENGTH:, : LOGITS + sizes[prompt]] = torch.from_numpy(np.hstack([regression, classes]))
    return heads


def _regress(lengths: NDArray[np.float32], positions: NDArray[np.float32]) -> NDArray[np.float64]:
    """Least squares, carried through the sigmoid's slope at the mean, and the log of the variance left."""
    centred = lengths - lengths.mean()
    slope = centred @ positions / (centred @ centred + 1)
    mean = positions.mean().clip(0.05, 0.95)
    gain = slope / (mean * (1 - mean))
    log_variance = np.log((positions - slope * centred).var() + 1e-3)
    return np.array([[gain, 0], [np.log(mean / (1 - mean)) - gain * lengths.mean(), log_variance]])


def _discriminate(lengths: NDArray[np.float32], levels: NDArray[np.intp], size: int) -> NDArray[np.float64]:
    """Linear discriminant analysis. A rare level's mean length is drawn towards that of all."""
    centred = lengths - lengths.mean()
    counts = np.bincount(levels, minlength=size)
    means = np.bincount(levels, centred, size) / (counts + 1)
    slopes = means / ((centred - means[levels]).var() + 0.01)
    log_shares = np.log((counts + 0.5) / (counts + 0.5).sum())
    return np.array([slopes, log_shares - slopes * (means / 2 + lengths.mean())])


def losses(outputs: torch.Tensor, answers: Answers, kind: str, sizes: list[int]) -> torch.Tensor:
    """Each task's mean loss. The hybrid has two: squared error, then cross-entropy."""
    positions, levels, limits = (
        torch.from_numpy(values).to(outputs.device)
        for values in (answers.positions, answers.levels, np.array(sizes)[answers.prompts])
    )
    squares = (outputs[:, LOCATION].sigmoid() - positions).square()
    if kind == "regressor":
        log_variance = outputs[:, LOG_VARIANCE].clamp(*LOG_VARIANCE_RANGE)
        return ((log_variance + squares / log_variance.exp()) / 2).mean()[None]
    off_scale = torch.arange(max(sizes), device=outputs.device) >= limits[:, None]
    entropy = functional.cross_entropy(outputs[:, LOGITS:].masked_fill(off_scale, -torch.inf), levels)
    return torch.stack([squares.mean(), entropy]) if kind == "hybrid" else entropy[None]


def validation_loss(task_losses: torch.Tensor) -> float:
    """What early stopping watches. It must not contain the hybrid's weights, which move.

    Half the log of the squared error is a Gaussian's log-likelihood, so it adds to cross-entropy.
    """
    return float(task_losses[-1] + task_losses[:-1].log().sum() / 2)
