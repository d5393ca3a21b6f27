"""What one prompt's answers have in common: hashed words, stems and pairs, with counts over all answers.

An n-gram that only one answer has is never kept, and nothing records which answers had which.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aes_triage.text.index import HashIndex
from aes_triage.text.language import Language
from aes_triage.text.tokens import BASE, Hashes, Tokens, mix

Floats = NDArray[np.floating]

MIN_ANSWERS = 2
STEM = 4
PROMPT_PASSAGE = 4
"""This many tokens in a row, as in the prompt's wording, count as copied."""
ARRAYS = ("keys", "answers", "uses", "chance", "novelty", "wording")


class Grams(NamedTuple):
    """Three hashes for each token."""

    word: Hashes
    pair: Hashes
    """With the token before."""
    stem: Hashes
    """Its first letters; in unspaced scripts, its triple with the two tokens before."""


def grams(tokens: Tokens) -> Grams:
    pair = mix(tokens.previous(tokens.word, 1) * np.uint32(BASE) + tokens.word)
    stem = ~tokens.characters.hash(tokens.start, np.minimum(tokens.end, tokens.start + STEM))
    if tokens.unspaced.any():
        stem = np.where(tokens.unspaced, mix(tokens.previous(pair, 2) * np.uint32(BASE) - tokens.word), stem)
    return Grams(tokens.word, pair, stem)


@dataclass(frozen=True)
class Lexicon:
    """The arrays after `keys` have an entry for each key, then one for all other n-grams."""

    language: Language
    size: int
    """How many different answers were counted."""
    length: int
    """How many tokens they have together."""
    keys: Hashes
    answers: NDArray[np.int32]
    """How many answers have the n-gram."""
    uses: Floats
    """For a word, how often an answer that has it uses it."""
    chance: Floats
    """The count to expect by chance: for a pair if words came in any order, for a word on another subject."""
    novelty: Floats
    """For a word, how readily a word that never followed it does."""
    wording: Hashes
    """The passages of the prompt's own text."""
    own: int = 0
    """1 when reading the very answers that were counted, so that each is judged by the others alone."""

    @cached_property
    def index(self) -> HashIndex:
        return HashIndex(self.keys)

    @cached_property
    def seen(self) -> Floats:
        """How many other answers have each n-gram; 0 if too few for it to have been kept."""
        others = self.answers - self.own
        return np.where(others >= MIN_ANSWERS, others, 0).astype(np.float32)

    @cached_property
    def lift(self) -> Floats:
        """How many times more often than by chance each pair occurs, with absolute discounting."""
        return np.maximum(self.seen - 1, 0) / self.chance

    @cached_property
    def topic(self) -> Floats:
        """For each word, the evidence that an answer which uses it is on this prompt's subject."""
        return topic_evidence(self.seen * self.uses, self.chance)

    def leaving_own_out(self) -> Lexicon:
        return replace(self, own=1)

    def save(self, path: Path) -> None:
        """The language goes beside it, once for all prompts."""
        path.parent.mkdir(exist_ok=True)
        self.language.save(path.with_stem(self.language.code))
        arrays = {name: getattr(self, name) for name in ARRAYS}
        np.savez(path, language=self.language.code, size=self.size, length=self.length, **arrays)

    @classmethod
    def load(cls, path: Path, languages: dict[str, Language]) -> Lexicon:
        """`languages` holds those already loaded, and gains this one's."""
        with np.load(path) as arrays:
            code = str(arrays["language"])
            if code not in languages:
                languages[code] = Language.load(path.with_stem(code))
            sizes = int(arrays["size"]), int(arrays["length"])
            return cls(languages[code], *sizes, *(arrays[name] for name in ARRAYS))


def topic_evidence(count: Floats | float, chance: Floats) -> Floats:
    """The smoothed log of a word's count over chance. A missing word says more, the commoner it is."""
    return np.clip(np.log((count + 0.3 * np.minimum(chance, np.sqrt(chance))) / chance), -4, 4)
