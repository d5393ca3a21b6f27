"""A Gaussian process on a sum of linear kernels (Rasmussen and Williams 2006), kept as weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

Floats = NDArray[np.floating]

EXACT_ROWS = 6500
"""Up to here the kernel matrix is inverted; beyond, conjugate gradients keep the cost near linear."""
EVIDENCE_ROWS = 2000
PRIOR_SPREAD = 1.2
"""The prior standard deviation of the logarithm of each kernel's weight."""
NOISE = 0.15
LEAST_NOISE = 0.02
PRECONDITIONED_GRAMS = 800


@dataclass
class Features:
    """The training answers. Each block has unit variance, and a prior guess at its kernel's weight."""

    dense: Floats
    blocks: list[tuple[slice, float]]
    grams: sparse.csr_array
    gram_weight: float
    unseen: Floats
    """Each answer's variance from n-grams that are its own alone."""
    copies: Floats
    """How many scored answers each row stands for."""


@dataclass(frozen=True)
class Posterior:
    """Each matrix has a column for the mean of each target, then one for each draw's distance from it."""

    dense: Floats
    grams: Floats
    unseen: Floats
    left_out: Floats | None
    """Each training answer's prediction from all the others, where the kernel was inverted."""


def fit_posterior(
    features: Features, targets: Floats, leading: int, draws: int, spare_rows: int, seed: int
) -> Posterior:
    """Weigh the kernels by the evidence of the `leading` targets, and draw weights by Matheron's rule.

    A draw is a prior draw, corrected by the posterior mean of what that draw would have had us observe.
    `features.dense` is scaled in place.
    """
    rng, size = np.random.default_rng(seed), len(targets)
    sample = np.sort(rng.permutation(size)[:EVIDENCE_ROWS])
    kernels = [_outer(features.dense[sample, block]) for block, _ in features.blocks]
    kernels.append(_gram_kernel(features.grams[sample], features.unseen[sample]))
    guesses = [*(guess for _, guess in features.blocks), features.gram_weight, NOISE]
    weights = _weigh_kernels(kernels, 1 / features.copies[sample], targets[sample, :leading], guesses)
    scales, gram_scale = np.zeros(features.dense.shape[1], np.float32), np.sqrt(weights[-2])
    for (block, _), weight in zip(features.blocks, weights, strict=False):
        scales[block] = np.sqrt(weight)
    dense, grams = np.multiply(features.dense, scales, out=features.dense), features.grams * gram_scale
    own, noise = features.unseen * weights[-2], np.maximum(weights[-1] / features.copies, 1e-3)

    def prior(rows: int) -> Floats:
        """Centred, so that the members' mean is the posterior mean."""
        values = rng.standard_normal((rows, draws), np.float32)
        values = (values - values.mean(axis=1, keepdims=True)) * np.float32(np.sqrt(draws / (draws - 1)))
        return np.pad(values, ((0, 0), (targets.shape[1], 0)))

    dense_prior, gram_prior = prior(dense.shape[1]), prior(grams.shape[1])
    latent = dense @ dense_prior + grams @ gram_prior + np.sqrt(own)[:, None] * prior(size)
    residual = np.pad(targets, ((0, 0), (0, draws))) - latent - np.sqrt(noise)[:, None] * prior(size)
    if size <= EXACT_ROWS:
        whole = (
            _combine(kernels, weights) if size <= EVIDENCE_ROWS else _outer(dense) + _gram_kernel(grams, own)
        )
        inverse = _lower_inverse(whole, noise)
        duals = linalg.blas.ssymm(1.0, inverse, residual, lower=1)
        left_out = latent + residual - duals / inverse.diagonal()[:, None]
    else:
        duals, left_out = _conjugate_gradients(dense, grams, own + noise, residual), None
    dense_weights, gram_weights = dense_prior + dense.T @ duals, gram_prior + grams.T @ duals
    return Posterior(
        dense_weights * scales[:, None], gram_weights * gram_scale, prior(spare_rows) * gram_scale, left_out
    )


def _outer(block: Floats) -> Floats:
    block = np.ascontiguousarray(block)
    return block @ block.T


def _combine(kernels: list[Floats], weights: Floats) -> Floats:
    whole = np.zeros_like(kernels[0])
    for kernel, weight in zip(kernels, weights, strict=False):
        linalg.blas.saxpy(kernel.ravel(), whole.ravel(), a=weight)
    return whole


def _gram_kernel(grams: sparse.csr_array, unseen: Floats) -> Floats:
    """Common n-grams go through BLAS, which beats a sparse product once columns are a few percent full."""
    columns = grams.tocsc()
    counts = np.diff(columns.indptr)
    common = np.flatnonzero(counts > len(unseen) / 50)
    rare = columns[:, np.flatnonzero((counts > 0) & (counts <= len(unseen) / 50))]
    kernel = _outer(columns[:, common].toarray()) + (rare.tocsr() @ rare.T).toarray()
    kernel[np.diag_indices(len(unseen))] += unseen
    return kernel


def _lower_inverse(kernel: Floats, noise: Floats) -> Floats:
    """The lower triangle of the inverse of kernel + noise, in the kernel's own memory."""
    kernel[np.diag_indices(len(noise))] += noise
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.lapack.spotri(factor, lower=1, overwrite_c=1)[0]


def _weigh_kernels(kernels: list[Floats], noise: Floats, targets: Floats, guesses: list[float]) -> Floats:
    """The most probable weights, the noise's last, by average-information steps (Gilmour et al. 1995)."""
    logs = prior = np.log(guesses)
    for _ in range(10):
        weights = np.exp(logs).astype(np.float32)
        inverse = _lower_inverse(_combine(kernels, weights), np.maximum(weights[-1] * noise, 1e-3))
        duals, diagonal = linalg.blas.ssymm(1.0, inverse, targets, lower=1), inverse.diagonal()
        parts = (
            np.array([*(kernel @ duals for kernel in kernels), noise[:, None] * duals])
            * weights[:, None, None]
        )
        traces = [*(2 * np.vdot(inverse.T, k) - diagonal @ k.diagonal() for k in kernels), diagonal @ noise]
        fit = (parts * duals).sum(axis=(1, 2)) - targets.shape[1] * weights * traces
        gradient = fit / 2 - (logs - prior) / PRIOR_SPREAD**2
        solved = np.hsplit(linalg.blas.ssymm(1.0, inverse, np.hstack(list(parts)), lower=1), len(parts))
        information = np.einsum("aij,bij->ab", parts, np.array(solved), dtype=np.float64) / 2
        step = np.linalg.solve(information + np.diag(PRIOR_SPREAD**-2 + np.maximum(-gradient, 0)), gradient)
        logs = logs + step / max(1, np.abs(step).max() / 1.5)
        logs[-1] = max(logs[-1], np.log(LEAST_NOISE))
        if gradient @ step < 1:
            break
    return np.exp(logs).astype(np.float32)


def _conjugate_gradients(dense: Floats, grams: sparse.csr_array, noise: Floats, right: Floats) -> Floats:
    """Solve (kernel + noise) x = right for every column at once, without forming the kernel."""
    precondition = _preconditioner(dense, grams, noise)
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    fit = first = (residual * direction).sum(axis=0) + 1e-20
    for _ in range(200):
        image = dense @ (dense.T @ direction) + grams @ (grams.T @ direction) + noise[:, None] * direction
        length = fit / ((direction * image).sum(axis=0) + 1e-20)
        solution += length * direction
        residual -= length * image
        easier = precondition(residual)
        fit, before = (residual * easier).sum(axis=0) + 1e-20, fit
        if (fit < 1e-5 * first + 1e-12).all():
            break
        direction = easier + fit / before * direction
    return solution


def _preconditioner(dense: Floats, grams: sparse.csr_array, noise: Floats) -> Callable[[Floats], Floats]:
    """The inverse kernel of the dense features and the commonest n-grams, by Woodbury's identity."""
    counts = np.bincount(grams.indices, minlength=grams.shape[1])
    common = grams[:, np.sort(np.argsort(-counts)[:PRECONDITIONED_GRAMS])]
    diagonal = (noise + np.maximum(grams.power(2).sum(axis=1) - common.power(2).sum(axis=1), 0))[:, None]
    inner = np.eye(dense.shape[1] + common.shape[1])
    for start in range(0, len(dense), 4096):
        rows = slice(start, start + 4096)
        part = np.hstack([dense[rows], common[rows].toarray()], dtype=np.float64) / np.sqrt(diagonal[rows])
        inner += part.T @ part
    factor = linalg.cho_factor(inner)

    def apply(values: Floats) -> Floats:
        scaled = values / diagonal
        solved = linalg.cho_solve(factor, np.vstack([dense.T @ scaled, common.T @ scaled])).astype(np.float32)
        return scaled - (dense @ solved[: dense.shape[1]] + common @ solved[dense.shape[1] :]) / diagonal

    return apply
