"""Many answers as flat arrays of hashed tokens, with repeated passages taken out.

Hashes are polynomials modulo 2^32, so the hash of any span is a difference of two running sums. They
depend on the span alone, never on the batch or on a library's version, and models store them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from aes_triage.text.characters import Kind, classify, normalise

Hashes = NDArray[np.uint32]
Indexes = NDArray[np.intp]

BASE = 0x9E3779B1
BLOCK_CHARS = 250_000
"""Text to take at once: enough to pay for each array call, little enough to stay in the cache."""
REPEAT_TOKENS = 8
REPEAT_UNSPACED = 20
"""A passage of this many tokens counts once, however often it is written."""


def mix(hashes: Hashes) -> Hashes:
    """Spread every bit of a hash over all the others."""
    hashes = (hashes ^ (hashes >> np.uint32(15))) * np.uint32(0x85EBCA6B)
    return hashes ^ (hashes >> np.uint32(13))


@lru_cache(maxsize=4)
def _powers(size: int) -> tuple[Hashes, Hashes]:
    forward, back = (np.full(size, base, np.uint32) for base in (BASE, pow(BASE, -1, 2**32)))
    return forward.cumprod(dtype=np.uint32), back.cumprod(dtype=np.uint32)


class Spans:
    """Hashes any span of a sequence in constant time."""

    def __init__(self, values: Hashes) -> None:
        powers, self._inverses = _powers(1 << max(len(values).bit_length(), 16))
        self._sums = np.zeros(len(values) + 1, np.uint32)
        np.cumsum(values * powers[: len(values)], dtype=np.uint32, out=self._sums[1:])

    def hash(self, start: Indexes, end: Indexes) -> Hashes:
        return mix((self._sums.take(end) - self._sums.take(start)) * self._inverses.take(start))


@dataclass
class Tokens:
    """The tokens of several texts, one text after another. The first four arrays have an entry a token."""

    word: Hashes
    kind: NDArray[np.uint8]
    """That of the token's first character."""
    start: Indexes
    end: Indexes
    bounds: Indexes
    """Text `i` has the tokens from `bounds[i]` up to `bounds[i + 1]`."""
    written: Indexes
    """How many tokens each text had, repeats included."""
    characters: Spans
    joined: str

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def counts(self) -> Indexes:
        return np.diff(self.bounds)

    @cached_property
    def owner(self) -> Indexes:
        """The text that each token belongs to."""
        return np.arange(len(self)).repeat(self.counts)

    @cached_property
    def is_word(self) -> NDArray[np.bool_]:
        return (self.kind <= Kind.UNSPACED.value) & (self.kind != Kind.DIGIT.value)

    @cached_property
    def unspaced(self) -> NDArray[np.bool_]:
        """Whether each token is a letter of a script without spaces."""
        return self.kind == Kind.UNSPACED.value

    @cached_property
    def spaced(self) -> NDArray[np.bool_]:
        """Whether white space comes before each token."""
        return self.start != self.previous(self.end, -1)

    def previous(self, values: NDArray, first: int) -> NDArray:
        """For each token, the value of the one before it in its text, or `first` where there is none."""
        shifted = np.roll(values, 1)
        shifted[self.bounds[:-1][self.counts > 0]] = first
        return shifted

    def total(self, values: NDArray, combine: np.ufunc = np.add) -> NDArray:
        """Combine a value for each token into one for each text. An empty text gets zero."""
        filled = self.counts > 0
        totals = np.zeros(len(self), np.result_type(values, np.int32))
        totals[filled] = combine.reduceat(values, self.bounds[:-1][filled], dtype=totals.dtype)
        return totals

    def worst_stretch(self, evidence: NDArray[np.floating]) -> NDArray[np.float64]:
        """Each text's greatest sum over any stretch past its first token (Page's CUSUM), in integers."""
        running = (evidence * 256).astype(np.int64)
        firsts = self.bounds[:-1][self.counts > 0]
        running[firsts] = -(2**32)
        np.cumsum(running, out=running)
        running -= np.minimum.accumulate(running)
        return self.total(running, np.maximum) / 256

    def passages(self, size: Indexes) -> tuple[Indexes, Hashes]:
        """Where each run of tokens starts, and its hash. `size` gives the length of runs for each text."""
        end = np.arange(len(self.word)) + size.repeat(self.counts)
        first = np.flatnonzero(end <= self.bounds[1:].repeat(self.counts))
        return first, Spans(self.word).hash(first, end[first])

    def covered(self, first: Indexes, size: Indexes) -> NDArray[np.bool_]:
        """Which tokens lie in the passages that start at `first`."""
        edges = np.zeros(len(self.word) + 1, np.int32)
        edges[first] = 1
        edges[first + size[self.owner[first]]] -= 1
        return edges[:-1].cumsum(dtype=np.int32) > 0

    def seen_before(self, positions: Indexes, hashes: Hashes) -> Indexes:
        """Those of the tokens at `positions` whose hash came earlier in the same text."""
        keys = np.sort((hashes.astype(np.uint64) << np.uint64(32)) | positions.astype(np.uint64))
        again = np.flatnonzero((keys[1:] ^ keys[:-1]) < 2**32)
        earlier, later = (keys[at].astype(np.uint32).astype(np.intp) for at in (again, again + 1))
        return later[self.owner[earlier] == self.owner[later]]

    def first_time(self, hashes: Hashes) -> NDArray[np.bool_]:
        """Whether each token's hash is new in its text."""
        new = np.ones(len(hashes), np.bool_)
        new[self.seen_before(np.arange(len(hashes)), hashes)] = False
        return new

    def tally(self, classes: NDArray[np.integer], size: int, among: Indexes | slice = slice(None)) -> Indexes:
        """Texts x `size`: how many of the tokens `among` are of each class."""
        return np.bincount(self.owner[among] * size + classes, minlength=len(self) * size).reshape(-1, size)

    def texts(self) -> list[str]:
        """Each text as a model reads it: normalised, and without its repeats."""
        return [self.text(index) for index in range(len(self))]

    def text(self, index: int) -> str:
        start, end = (edges[self.bounds[index] : self.bounds[index + 1]] for edges in (self.start, self.end))
        if not len(start):
            return ""
        if len(start) == self.written[index]:
            return " ".join(self.joined[start[0] : end[-1]].split())
        gaps = np.append(start[1:] != end[:-1], False).tolist()
        return "".join(self.joined[a:b] + " " * gap for a, b, gap in zip(start, end, gaps, strict=True))


def tokenize(texts: Sequence[str]) -> Tokens:
    """Split texts into words, marks and unspaced letters, and drop the passages that each repeats."""
    texts = [normalise(text) for text in texts]
    joined = f" {' '.join(texts)} "
    kinds, letters = classify(joined)
    running, filled = kinds <= Kind.DIGIT.value, kinds != Kind.SPACE.value
    edge = ~(running[1:] & running[:-1])
    start, end = np.flatnonzero(edge & filled[1:]) + 1, np.flatnonzero(edge & filled[:-1]) + 1
    bounds = np.searchsorted(start, np.cumsum([0, *(len(text) + 1 for text in texts)]), side="right")
    spans = Spans(letters)
    tokens = Tokens(
        spans.hash(start, end), kinds.take(start), start, end, bounds, np.diff(bounds), spans, joined
    )
    return _without_repeats(tokens)


def _without_repeats(tokens: Tokens) -> Tokens:
    """Length is any scorer's strongest signal, so a model never sees a passage twice."""
    unspaced = 2 * tokens.total(tokens.unspaced) > tokens.counts
    size = np.clip((tokens.counts + 1) // 2, 1, np.where(unspaced, REPEAT_UNSPACED, REPEAT_TOKENS))
    repeats = tokens.seen_before(*tokens.passages(size))
    if not len(repeats):
        return tokens
    kept = np.flatnonzero(~tokens.covered(repeats, size))
    arrays = {name: getattr(tokens, name).take(kept) for name in ("word", "kind", "start", "end")}
    return replace(tokens, **arrays, bounds=np.searchsorted(kept, tokens.bounds))


def blocks(sizes: Sequence[int] | NDArray[np.integer], limit: int = BLOCK_CHARS) -> Iterator[slice]:
    """Cut texts of these sizes into consecutive blocks of equal work, none much over `limit`."""
    ends = np.cumsum(np.asarray(sizes, np.int64) + 32)
    if len(ends):
        cuts = np.searchsorted(ends, np.linspace(0, ends[-1], -(-ends[-1] // limit) + 1), side="right")
        yield from (slice(a, b) for a, b in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True) if b > a)


def tokenize_blocks(texts: Sequence[str]) -> Iterator[Tokens]:
    """Any number of texts, in flat memory."""
    return (tokenize(texts[block]) for block in blocks([len(text) for text in texts]))


def prepare(texts: Sequence[str]) -> list[str]:
    """Texts as every encoder reads them, in training and in scoring."""
    return [text for tokens in tokenize_blocks(texts) for text in tokens.texts()]
