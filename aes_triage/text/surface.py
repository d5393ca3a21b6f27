"""Surface measures of an answer: length, vocabulary, spelling, sentences and punctuation.

Counts and shares go through a square root, which evens out their spread. Nothing depends on the kind
or amount of white space, or on the language, beyond its word frequencies.
"""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from aes_triage.text.characters import Kind
from aes_triage.text.lexicon import Floats
from aes_triage.text.reading import Reading

LENGTH_MEASURES = 3
"""The first measures are of length alone."""
Measures = list[NDArray]


def surface_measures(reading: Reading) -> Floats:
    """Answers x measures."""
    parts = (_vocabulary(reading), _sentences(reading), _phrasing(reading))
    return np.array([measure for part in parts for measure in part], np.float32).T.copy()


def _vocabulary(reading: Reading) -> Measures:
    tokens, size = reading.tokens, reading.lexicon.size
    distinct = np.flatnonzero(reading.new_word & tokens.is_word)
    letters, zipf, seen = (a.take(distinct) for a in (reading.letters, reading.commonness, reading.word_seen))

    def bands(values: NDArray, *edges: float) -> NDArray:
        band = reduce(np.add, ((values >= edge).view(np.uint8) for edge in edges))
        return tokens.tally(band, len(edges) + 1, distinct).T

    def mean(values: NDArray) -> NDArray:
        return np.bincount(tokens.owner.take(distinct), values, len(tokens)) / types

    by_length = bands(letters, 5, 7, 9)[::-1].cumsum(axis=0)
    long, types, words, written = (
        by_length[:3],
        by_length[3] + 1,
        reading.words + 1,
        tokens.total(reading.letters),
    )
    # Words outside the language are misspelt, unless many answers have them.
    spelling = np.where(zipf > 0, zipf, (seen >= max(0.03 * size, 2)) * np.float32(-1))
    by_rarity = bands(spelling, -0.5, 0.5, 3.3, 4, 4.6, 5.3)[1:]
    by_spread = bands(seen, 1, max(0.02 * size, 3), max(0.15 * size, 4))
    return [
        *np.sqrt([words, written, types]),
        *np.log([words, types]),
        types / np.sqrt(words),
        written / words,
        *np.sqrt([*long, *by_rarity, *by_spread[1:]]),
        *(long / types),
        *np.sqrt([*(by_rarity / types), by_spread[0] / types, mean((zipf > 0) & (zipf < 3.5) & (seen == 0))]),
        mean(letters),
        mean(np.log1p(seen)),
        mean(zipf) / np.maximum(mean(zipf > 0), 0.1),
    ]


def _sentences(reading: Reading) -> Measures:
    tokens, words = reading.tokens, reading.words + 1
    kinds = tokens.tally(tokens.kind, len(Kind)).T
    before = tokens.previous(tokens.kind, Kind.STOP)
    after_stop = before == Kind.STOP.value
    opening = np.flatnonzero(after_stop)
    openers = tokens.tally(tokens.kind.take(opening), len(Kind), opening).T
    sentences = kinds[Kind.STOP] - openers[Kind.STOP] + 1
    spans, owners = np.diff(opening, append=len(before)), tokens.owner.take(opening)
    longest = np.zeros(len(tokens), spans.dtype)
    np.maximum.at(longest, owners, spans)
    cramped = tokens.is_word & ~tokens.spaced & (after_stop | (before == Kind.COMMA.value))
    lone_letters = (reading.letters == 1) & (tokens.kind == Kind.LOWER.value)
    marks = kinds[[Kind.DIGIT, Kind.COMMA, Kind.QUOTE, Kind.APOSTROPHE, Kind.CLAUSE, Kind.SYMBOL]]
    slips = [tokens.total(cramped), tokens.total(lone_letters), kinds[Kind.UPPER] - openers[Kind.UPPER]]
    return [
        *np.log([sentences, words / sentences, longest + 1]),
        np.log1p(np.bincount(owners, spans**2, len(tokens)) / words / 2),
        (openers[Kind.UPPER] + 0.5) / (openers[Kind.UPPER] + openers[Kind.LOWER] + 1),
        np.sqrt(kinds[Kind.COMMA]),
        *np.sqrt(np.array([*marks, *slips]) / words),
    ]


def _phrasing(reading: Reading) -> Measures:
    """How usual the answer's word pairs are among the other answers."""
    tokens, count = reading.tokens, reading.tokens.counts + 1
    seen = reading.lexicon.seen.take(reading.pair_rows)
    common = reading.word_seen > 0.1 * reading.lexicon.size
    odd = (seen == 0) & common & tokens.previous(common, 0)
    return [
        *(tokens.total(values) / count for values in (seen > 0, np.log1p(seen), reading.order)),
        np.sqrt(tokens.total(odd) / count),
    ]
