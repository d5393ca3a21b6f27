import numpy as np
import pytest
from scipy import sparse

from aes_triage.training.bayes import posterior

ROWS, NOISE, WEIGHTS = 150, 0.2, (0.5, 0.3)


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    dense = (rng.normal(size=(ROWS, 6)) / 6**0.5).astype(np.float32)
    grams = ((rng.random((ROWS, 400)) < rng.random(400) ** 6) / 8).astype(np.float32)
    targets = (
        dense @ rng.normal(size=(6, 1)) + grams @ rng.normal(size=(400, 1)) + rng.normal(0, 0.4, (ROWS, 1))
    )
    return dense, grams, targets.astype(np.float32)


def fit(problem, draws=4):
    dense, grams, targets = problem
    ones = np.ones(len(dense), np.float32)
    features = posterior.Features(
        dense.copy(), [(slice(0, 6), 0.1)], sparse.csr_array(grams), 0.3, 0 * ones, ones
    )
    return posterior.fit_posterior(features, targets, 1, draws, 8, seed=0)


@pytest.fixture
def exact(problem, monkeypatch):
    """The textbook posterior of the weights, with the kernels' weights held fixed."""
    monkeypatch.setattr(posterior, "_weigh_kernels", lambda *_: np.array([*WEIGHTS, NOISE], np.float32))
    features, prior = np.hstack(problem[:2]).astype(float), np.repeat(WEIGHTS, [6, 400])

    def solve(rows):
        covariance = np.linalg.inv(features[rows].T @ features[rows] / NOISE + np.diag(1 / prior))
        return covariance @ features[rows].T @ problem[2][rows, 0] / NOISE, covariance

    return features, solve


@pytest.mark.parametrize(
    "limits", [{}, {"EVIDENCE_ROWS": 50}, {"EXACT_ROWS": 50, "PRECONDITIONED_GRAMS": 20}]
)
def test_draws_have_the_posteriors_mean_and_variance(problem, exact, monkeypatch, limits):
    for name, value in limits.items():
        monkeypatch.setattr(posterior, name, value)
    found, (mean, covariance) = fit(problem, 2000), exact[1](slice(None))
    weights = np.vstack([found.dense, found.grams])
    assert weights[:, 0] == pytest.approx(mean, abs=0.02)
    assert weights[:, 1:].var(axis=1) == pytest.approx(covariance.diagonal(), rel=0.15)


def test_left_out_predictions_equal_a_fit_without_the_row(problem, exact):
    found, (features, solve) = fit(problem, 2000), exact
    for row in (0, 77, 149):
        mean, covariance = solve(np.arange(ROWS) != row)
        assert found.left_out[row, 0] == pytest.approx(features[row] @ mean, abs=1e-3)
        assert found.left_out[row, 1:].var() == pytest.approx(
            features[row] @ covariance @ features[row], rel=0.15
        )


def test_the_evidence_finds_the_kernel_that_made_the_targets():
    rng = np.random.default_rng(0)
    useful, useless = (rng.normal(size=(2, 500, 60)) / 60**0.5).astype(np.float32)
    targets = (useful @ rng.normal(size=(60, 1)) + rng.normal(0, 0.5, (500, 1))).astype(np.float32)
    kernels = [useful @ useful.T, useless @ useless.T]
    weights = posterior._weigh_kernels(kernels, np.ones(500, np.float32), targets, [0.1, 0.1, 0.1])
    assert weights[0] == pytest.approx(1, rel=0.4)
    assert weights[1] < 0.05
    assert weights[2] == pytest.approx(0.25, rel=0.2)
