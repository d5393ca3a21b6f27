"""Fitting a calibration to predictions of answers that the model did not learn from."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from aes_triage.metrics import qwk
from aes_triage.probability.calibration import Calibration, ProbabilityMap, ScoreRule
from aes_triage.probability.raw import Raw
from aes_triage.scale import Scale

Floats = NDArray[np.floating]
Levels = NDArray[np.integer]

SMOOTH_PRIOR = (1.5, 0.8, 0.25)
LEVEL_PRIOR = (0.8, 0.15, 0.03)
"""Prior standard deviations for each power of the location: of smooth changes, and of one level's own."""
MAX_STRETCH = 1.4
EXACTNESS = 0.004
MAX_CELLS = 4_000_000
"""Rows past this many items x members x levels add time and no accuracy."""


def fit_calibration(raw: Raw, human: Levels, scale: Scale) -> Calibration:
    """Fit the map on the likelihood of the members' mean, then the score rule on what it outputs."""
    every = -(-len(raw) * 16 * len(scale) // MAX_CELLS)
    raw, human = raw[::every], human[::every]
    members = fit_map(raw, human, scale)
    return Calibration(members, _fit_rule(members(raw).mean(axis=1), human, scale))


def fit_map(raw: Raw, human: Levels, scale: Scale) -> ProbabilityMap:
    """The most probable map, by Fisher scoring. Its prior keeps rare levels and small samples sane."""
    start, covariance = _prior(raw, human, scale)
    precision = np.linalg.inv(covariance)
    origin = np.append(start.weights, start.sharpness)

    def attempt(parameters: Floats) -> tuple[float, ProbabilityMap, Floats]:
        weights = parameters[:-1].reshape(-1, len(scale)).tolist()
        candidate = replace(start, weights=weights, sharpness=float(parameters[-1]))
        members = candidate(raw)
        likelihood = np.log(members[np.arange(len(human)), :, human].mean(axis=1)).sum(dtype=np.float64)
        return (parameters - origin) @ precision @ (parameters - origin) / 2 - likelihood, candidate, members

    parameters = origin
    loss, best, members = attempt(parameters)
    for _ in range(40):
        gradient, information = _derivatives(best, raw, members, human)
        step = np.linalg.solve(information + precision, gradient + precision @ (parameters - origin))
        while (tried := attempt(parameters - step))[0] > loss and np.abs(step).max() > 1e-4:
            step /= 2
        if loss - tried[0] < 0.01:
            break
        parameters, (loss, best, members) = parameters - step, tried
    return best


def _prior(raw: Raw, human: Levels, scale: Scale) -> tuple[ProbabilityMap, Floats]:
    """The map to expect before fitting, and the covariance of its weights and sharpness."""
    size = len(scale)
    if raw.location is None:
        return ProbabilityMap([[0.0] * size], 1.0), np.diag([0.3] * size + [4.0])
    # Members' own logits are a second opinion and take half the weight; shared ones are a correction.
    weight = 0.5 if raw.logits is not None and raw.logits.shape[1] > 1 else 1.0
    sharpness = 0.5 if weight < 1 else 0.25
    location, truth = raw.location.mean(axis=1, dtype=np.float64), scale.positions[human]
    # Two imagined answers, each far off, keep a handful of lucky ones from promising certainty.
    variance = (np.square(truth - location).sum() + 2 * 0.25**2) / (len(truth) + 2)
    centre, spread = float(location.mean()), float(np.sqrt(location.var() + variance / 4))
    # A member's own spread leaves out the members' disagreement, or model doubt would count twice.
    variance = max(variance - float(raw.location.var(axis=1).mean()), 0.6 * variance)
    offsets = scale.positions - centre
    gaussian = weight / variance * np.array([-(offsets**2) / 2, offsets * spread, 0 * offsets])
    shapes = np.array([offsets / np.sqrt(variance), offsets**2 / variance / 4])
    smooth, own = np.diag(np.square(SMOOTH_PRIOR)), np.diag(np.square(LEVEL_PRIOR))
    covariance = np.pad(np.kron(smooth, shapes.T @ shapes) + np.kron(own, np.eye(size)), (0, 1))
    covariance[-1, -1] = sharpness**2
    return ProbabilityMap(gaussian.tolist(), sharpness, centre, spread), covariance


def _derivatives(at: ProbabilityMap, raw: Raw, members: Floats, human: Levels) -> tuple[Floats, Floats]:
    """The gradient of the negative log-likelihood, and the Fisher information of the members' mean."""
    items, count, size = members.shape
    u = np.ones((items, count)) if raw.location is None else at.standard(raw.location).astype(np.float64)
    powers = u[..., None] ** np.arange(len(at.weights))
    logits = np.zeros((items, 1, size)) if raw.logits is None else raw.logits
    right = members[np.arange(items), :, human]
    errors = (members - np.eye(size)[human][:, None]) * (right / right.sum(axis=1, keepdims=True))[..., None]
    gradient = np.append(np.tensordot(powers, errors, ([0, 1], [0, 1])), (errors * logits).sum())

    mean, powers, logits = members.mean(axis=1, dtype=np.float64), powers.mean(axis=1), logits.mean(axis=1)
    logits = logits - (mean * logits).sum(axis=1, keepdims=True)
    expected = (powers[:, :, None] * mean[:, None]).reshape(items, -1)
    own = np.einsum("ijk,kl->ikjl", np.einsum("ni,nj,nk->ijk", powers, powers, mean), np.eye(size))
    information = np.pad(own.reshape(expected.shape[1], -1) - expected.T @ expected, (0, 1))
    information[-1] = information[:, -1] = np.append(powers.T @ (mean * logits), (mean * logits**2).sum())
    return gradient, information


def _fit_rule(probabilities: Floats, human: Levels, scale: Scale) -> ScoreRule:
    truth = scale.positions[human]
    if not scale.ordered or not np.ptp(truth):
        return ScoreRule()
    rule = ScoreRule(float(truth.mean()), 1.0, EXACTNESS * float(truth.var()))
    for _ in range(3):
        kappa = qwk(truth, scale.positions[rule(probabilities, scale)])
        rule = replace(rule, stretch=1 / max(float(kappa), 1 / MAX_STRETCH))
    return rule
