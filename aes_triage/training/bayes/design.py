"""The dense features of the default method. They exist only as graph nodes, which training runs too."""

from dataclasses import dataclass

import numpy as np

from aes_triage.inference.sessions import open_session
from aes_triage.text.surface import LENGTH_MEASURES
from aes_triage.training.bayes.graph import GraphWriter
from aes_triage.training.bayes.posterior import Floats

CLIP = 5.0
"""Standard deviations past which a measure stops counting, so that no extreme text drives a score."""


@dataclass(frozen=True)
class Design:
    """How one prompt's inputs, the surface measures and then the encoder's vector, become features."""

    mean: Floats
    spread: Floats
    measures: int
    shared: Floats | None
    """Linear features x directions: how those features bear on the scores of the model's other prompts."""
    rows: int
    seed: int

    @classmethod
    def of(cls, inputs: Floats, measures: int, shared: Floats | None, seed: int) -> Design:
        spread = inputs.std(axis=0)
        spread = np.where(spread > 1e-5, spread, np.float32(np.inf))
        return cls(inputs.mean(axis=0), spread, measures, shared, len(inputs), seed)

    def linear(self, inputs: Floats) -> Floats:
        """The features that `shared` weighs."""
        graph = GraphWriter()
        return _run(graph, self._linear(graph, self._standard(graph)), inputs)

    def features(self, inputs: Floats) -> tuple[Floats, list[tuple[slice, float]]]:
        """The features, and each block's columns with the prior guess at its weight."""
        graph = GraphWriter()
        value, blocks = self.write(graph)
        return _run(graph, value, inputs), blocks

    def write(self, graph: GraphWriter) -> tuple[str, list[tuple[slice, float]]]:
        """Add the nodes. Smooth kernels are random Fourier features (Rahimi and Recht 2007)."""
        rng, width = np.random.default_rng(self.seed), len(self.mean)
        standard = self._standard(graph)
        linear = self._linear(graph, standard)
        length, surface, encoded = (
            np.arange(LENGTH_MEASURES),
            np.arange(self.measures),
            np.arange(self.measures, width),
        )

        def plain(columns: np.ndarray) -> tuple[str, int]:
            return graph.op("Mul", graph.columns(linear, columns), np.array(len(columns) ** -0.5)), len(
                columns
            )

        def smooth(count: int, *parts: tuple[np.ndarray, float]) -> tuple[str, int]:
            count = min(count, 32 + 2 * self.rows)
            scales = np.concatenate(
                [np.full(len(part), 1 / reach / len(part) ** 0.5) for part, reach in parts]
            )
            chosen = graph.columns(standard, np.concatenate([part for part, _ in parts]))
            angles = graph.op(
                "MatMul", chosen, graph.matrix(_orthogonal(rng, len(scales), count) * scales[:, None])
            )
            waves = graph.op("Concat", graph.op("Cos", angles), graph.op("Sin", angles), axis=1)
            return graph.op("Mul", waves, np.array(count**-0.5)), 2 * count

        constant = graph.op(
            "Add", graph.op("Mul", graph.columns(standard, length[:1]), np.array(0.0)), np.array(1.0)
        )
        blocks = [((constant, 1), 0.1), (plain(surface), 0.04), (smooth(192, (surface, 1.4)), 0.05)]
        blocks.append((smooth(32, (length, 1.0)), 0.06))
        if len(encoded):
            blocks += [(plain(encoded), 0.03), (smooth(768, (encoded, 1.0), (length, 1.5)), 0.04)]
        if self.shared is not None:
            blocks.append(((graph.op("MatMul", linear, self.shared), self.shared.shape[1]), 0.25))
        ends = np.cumsum([size for (_, size), _ in blocks]).tolist()
        places = [
            (slice(end - size, end), guess) for ((_, size), guess), end in zip(blocks, ends, strict=True)
        ]
        return graph.op("Concat", *(value for (value, _), _ in blocks), axis=1), places

    def _standard(self, graph: GraphWriter) -> str:
        standard = graph.op("Mul", graph.op("Sub", "dense", self.mean), 1 / self.spread)
        return graph.op("Clip", standard, np.array(-CLIP), np.array(CLIP))

    def _linear(self, graph: GraphWriter, standard: str) -> str:
        """A short answer's mean vector is noisy, so the root of its length, the first measure, scales it."""
        relative = graph.op(
            "Min", graph.op("Div", graph.columns("dense", np.array([0])), self.mean[:1]), np.array(2.0)
        )
        encoded = (np.arange(len(self.mean)) >= self.measures).astype(np.float32)
        return graph.op("Mul", standard, graph.op("Add", graph.op("Mul", relative, encoded), 1 - encoded))


def _orthogonal(rng: np.random.Generator, size: int, count: int) -> np.ndarray:
    """Gaussian columns, orthogonal where they can be, which lowers the kernel's error (Yu et al. 2016)."""
    squares = [
        np.linalg.qr(rng.standard_normal((size, min(size, count))))[0] for _ in range(-(-count // size))
    ]
    return np.hstack(squares)[:, :count] * np.sqrt(rng.chisquare(size, count))


def _run(graph: GraphWriter, value: str, inputs: Floats) -> Floats:
    session = open_session(graph.finish(features=value))
    features = np.empty((len(inputs), session.run(None, {"dense": inputs[:1]})[0].shape[1]), np.float32)
    for start in range(0, len(inputs), 4096):
        features[start : start + 4096] = session.run(None, {"dense": inputs[start : start + 4096]})[0]
    return features
