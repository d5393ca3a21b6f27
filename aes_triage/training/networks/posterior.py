"""Members from one network: draws from a Laplace approximation over its heads.

The curvature is the Gauss-Newton matrix, factored into a part over features and a part over outputs
(Ritter, Botev and Barber 2018). The prior's precision maximises the evidence (MacKay 1992).
"""

import numpy as np
from numpy.typing import NDArray

from aes_triage.inference.outputs import LOCATION, LOG_VARIANCE, LOG_VARIANCE_RANGE, LOGITS, sigmoid
from aes_triage.probability.calibration import softmax
from aes_triage.training.networks.answers import Answers

Matrix = NDArray[np.float64]

LEAST_VARIANCE = 1e-3
EVIDENCE_STEPS = 50
WIDENING = 100
"""The evidence sees only the directions that training answers vary in, and is too sure of all the others."""


def draw_heads(
    heads: Matrix,
    features: Matrix,
    answers: Answers,
    kind: str,
    sizes: list[int],
    count: int,
    seed: list[int],
) -> NDArray[np.float32]:
    """Prompts x features x draws x outputs. The draws of a weight average to the weight itself."""
    rng = np.random.default_rng(seed)
    draws = np.repeat(heads[:, :, None], count, axis=2)
    for prompt in np.unique(answers.prompts):
        rows = answers.prompts == prompt
        seen, outputs = features[rows], features[rows] @ heads[prompt]
        if kind != "classifier":
            columns = slice(LOCATION, LOCATION + 1)
            weighted = seen * _location_weights(outputs, answers.positions[rows], kind)[:, None]
            draws[prompt, ..., columns] += _deviations(
                heads[prompt, :, columns], weighted, np.eye(1), count, rng
            )
        if kind != "regressor":
            columns = slice(LOGITS, LOGITS + sizes[prompt])
            curvature = _softmax_curvature(outputs[:, columns])
            draws[prompt, ..., columns] += _deviations(heads[prompt, :, columns], seen, curvature, count, rng)
    # A feature that was always zero, as an unused length is, must not start to count.
    draws[:, ~features.any(axis=0)] = 0
    return draws.astype(np.float32)


def _location_weights(outputs: Matrix, positions: NDArray[np.float32], kind: str) -> Matrix:
    """The root of each answer's curvature: the sigmoid's slope over the spread of the noise."""
    location = sigmoid(outputs[:, LOCATION])
    if kind == "regressor":
        variance = np.exp(outputs[:, LOG_VARIANCE].clip(*LOG_VARIANCE_RANGE))
    else:
        variance = np.full(len(outputs), np.square(location - positions).mean())
    return location * (1 - location) / np.sqrt(np.maximum(variance, LEAST_VARIANCE))


def _softmax_curvature(logits: Matrix) -> Matrix:
    """The mean over answers of diag(p) - p p'."""
    probabilities = softmax(logits)
    return np.diag(probabilities.mean(axis=0)) - probabilities.T @ probabilities / len(logits)


def _deviations(
    weights: Matrix, features: Matrix, curvature: Matrix, count: int, rng: np.random.Generator
) -> Matrix:
    """Features x draws x outputs, from N(0, share (features' features (x) curvature + wide I)^-1).

    `share` keeps the variance on the training answers at what the evidence's own prior would give.
    """
    feature_scales, feature_axes = np.linalg.eigh(features.T @ features)
    output_scales, output_axes = np.linalg.eigh(curvature)
    scales = np.outer(feature_scales, output_scales).clip(0)
    # The last two rows weigh length and the constant, which start far from zero by design.
    prior = _prior_precision(scales, float(np.square(weights[:-2]).sum()))
    wide = prior / WIDENING
    share = (scales / (scales + prior)).sum() / max((scales / (scales + wide)).sum(), 1e-12)
    noise = rng.standard_normal((count, *scales.shape))
    noise = (noise - noise.mean(axis=0)) * np.sqrt(count / (count - 1))
    return (feature_axes @ (noise * np.sqrt(share / (scales + wide))) @ output_axes.T).transpose(1, 0, 2)


def _prior_precision(scales: Matrix, squared_norm: float) -> float:
    """MacKay's fixed point: the number of weights that the data determine, over their squared norm."""
    prior = 1.0
    for _ in range(EVIDENCE_STEPS):
        prior = max(float((scales / (scales + prior)).sum()) / squared_norm, 1.0)
    return prior
