"""How common each word is in a language at large: the yardstick for spelling, rarity and topic."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aes_triage.text.index import HashIndex
from aes_triage.text.tokens import Hashes, Tokens, tokenize

WORDS = 60_000
TELLING_WORDS = 500


@dataclass(frozen=True)
class Language:
    code: str
    keys: Hashes
    zipf: NDArray[np.float16]
    """For each key, log10 of its occurrences in a billion tokens. A last entry, 0, is for other words."""

    @cached_property
    def _lookup(self) -> tuple[HashIndex, NDArray[np.floating]]:
        return HashIndex(self.keys), self.zipf.astype(np.float32)

    def commonness(self, words: Hashes) -> NDArray[np.floating]:
        index, zipf = self._lookup
        return zipf.take(index.find(words))

    def rate(self, commonness: NDArray[np.floating], letters: NDArray[np.integer]) -> NDArray[np.floating]:
        """Words' shares of ordinary text. Without a word list, longer words are taken to be rarer."""
        zipf = commonness if len(self.keys) else np.minimum(7.5 - 0.55 * letters, 7).astype(np.float32)
        return np.exp((np.maximum(zipf, 2.5) - 9) * np.float32(np.log(10)))

    def save(self, path: Path) -> None:
        np.savez(path, keys=self.keys, zipf=self.zipf)

    @classmethod
    def load(cls, path: Path) -> Language:
        with np.load(path) as arrays:
            return cls(path.stem, arrays["keys"], arrays["zipf"])


def detect_language(tokens: Tokens) -> Language:
    """The language whose commonest words cover these texts best, if any covers a fair part."""
    import wordfreq

    words = tokens.word[tokens.is_word][:20_000]
    cover = {
        code: float(_language(code, TELLING_WORDS, "small").commonness(words).sum()) / max(len(words), 1)
        for code in sorted(wordfreq.available_languages("small"))
    }
    best = max(cover, key=cover.__getitem__)
    if cover[best] < 1:
        return Language("und", np.zeros(0, np.uint32), np.zeros(1, np.float16))
    return _language(best, WORDS, "best")


@cache
def _language(code: str, size: int, wordlist: str) -> Language:
    """wordfreq's list, split into our tokens: for Japanese and Chinese, those are characters."""
    import wordfreq

    bands = wordfreq.get_frequency_list(code, wordlist)
    listed = list(islice(((word, rank) for rank, band in enumerate(bands) for word in band), size))
    tokens = tokenize([word for word, _ in listed])
    frequencies = np.array([wordfreq.cB_to_freq(-rank) for _, rank in listed])[tokens.owner]
    keys, places = np.unique(tokens.word[tokens.is_word], return_inverse=True)
    zipf = np.log10(np.bincount(places, frequencies[tokens.is_word])) + 9
    return Language(code, keys, np.append(zipf, 0).astype(np.float16))
