"""Running the default method: one small graph for each prompt, behind an optional shared encoder."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aes_triage.inference.model import Prompt
from aes_triage.inference.sessions import open_session
from aes_triage.probability.raw import Raw
from aes_triage.text.lexicon import Floats
from aes_triage.text.reading import Reading
from aes_triage.text.surface import surface_measures
from aes_triage.text.tokens import BLOCK_CHARS, Indexes, Tokens

UNSEEN_ROWS = 1024
"""N-grams outside the lexicon share these rows of weights. They hold prior draws alone: pure model doubt."""
EDGE_TOKENS = 40
"""A long text's title and close say most about its class, so for labels their n-grams count twice."""


def gram_entries(reading: Reading, ordered: bool) -> tuple[Indexes, Indexes, Floats]:
    """Each answer's distinct n-grams as (answer, row of weights), and the value that gives it unit length."""
    known, grams, index = len(reading.lexicon.keys), reading.grams, reading.lexicon.index
    words, pairs = np.flatnonzero(reading.new_word), np.flatnonzero(reading.new_pair)
    stems = np.flatnonzero(reading.new_word | (reading.new_pair & reading.tokens.unspaced))
    if not ordered:
        edges = _edges(reading.tokens)
        pairs, stems = np.append(pairs, edges), np.append(stems, edges)
    hashes = np.concatenate([grams.word.take(words), grams.pair.take(pairs), grams.stem.take(stems)])
    found = [reading.word_rows.take(words), reading.pair_rows.take(pairs), index.find(grams.stem.take(stems))]
    rows = np.concatenate(found)
    rows += (rows == known) * (hashes & (UNSEEN_ROWS - 1))
    owners = reading.tokens.owner.take(np.concatenate([words, pairs, stems]))
    value = np.maximum(np.bincount(owners, minlength=len(reading)), 1) ** -0.5
    return owners, rows, value.astype(np.float32)


def _edges(tokens: Tokens) -> Indexes:
    long, steps = np.flatnonzero(tokens.counts > 4 * EDGE_TOKENS)[:, None], np.arange(EDGE_TOKENS)
    return np.append(tokens.bounds[long] + steps, tokens.bounds[long + 1] - 1 - steps)


def dense_inputs(reading: Reading, embedding: Floats | None) -> Floats:
    """The surface measures, then the encoder's vector if there is one."""
    measures = surface_measures(reading)
    return measures if embedding is None else np.hstack([measures, embedding])


class Head:
    """One prompt's posterior: its mean and its draws, as weight matrices in an ONNX graph."""

    def __init__(self, graph: Path | bytes, ordered: bool) -> None:
        self._session, self._ordered = open_session(graph, arena=False), ordered
        self._outputs = [output.name for output in self._session.get_outputs()]

    def predict(self, reading: Reading, embedding: Floats | None) -> Raw:
        owners, rows, value = gram_entries(reading, self._ordered)
        feed: dict[str, NDArray] = {"dense": dense_inputs(reading, embedding), "value": value[:, None]}
        outputs = self._session.run(None, feed | {"owners": owners[:, None], "rows": rows})
        return Raw(**dict(zip(self._outputs, outputs, strict=True)))


def head_path(folder: Path, prompt: int) -> Path:
    return folder / f"head-{prompt}.onnx"


class Bayes:
    """Thread-safe; it works on the calling thread. Heads are too small to gain from a GPU."""

    def __init__(self, folder: Path, spec: dict[str, Any], device: str, prompts: list[Prompt]) -> None:
        self._head = cache(lambda prompt: Head(head_path(folder, prompt), prompts[prompt].scale.ordered))
        self._encoder, self.block_chars = None, BLOCK_CHARS
        if spec["encoder"]:
            from aes_triage.inference.encoder import Encoder

            self._encoder = Encoder(folder, spec["encoder"], device)
            self.block_chars = self._encoder.block_chars

    def predict(self, prompt: int, reading: Reading) -> Raw:
        embedding = self._encoder.embed(reading.tokens.texts()) if self._encoder else None
        return self._head(prompt).predict(reading, embedding)
