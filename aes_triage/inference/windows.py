"""Answers as windows of token ids, so that an encoder reads all of a long one."""

import os
import threading
import unicodedata
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aes_triage.errors import needs_extra

if TYPE_CHECKING:
    from tokenizers import Tokenizer

TOKENIZER = "tokenizer.json"
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Windows:
    """The windows of some texts, in order. Every text has at least one."""

    ids: NDArray[np.int32]
    """Windows x tokens, with the special tokens, padded on the right."""
    sizes: Rows
    """The tokens in each window."""
    counts: Rows
    """The windows of each text."""
    tokens: Rows
    """The tokens that were read of each text, without the special ones."""

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, texts: Rows) -> Windows:
        counts = self.counts[texts]
        rows = np.repeat(self.firsts[texts], counts) + _ranks(counts)
        return Windows(self.ids[rows], self.sizes[rows], counts, self.tokens[texts])

    @property
    def firsts(self) -> Rows:
        return np.cumsum(self.counts) - self.counts

    @property
    def shares(self) -> NDArray[np.float32]:
        """Each window's weight in its text."""
        totals = np.add.reduceat(self.sizes, self.firsts)
        return (self.sizes / np.repeat(totals, self.counts)).astype(np.float32)

    def inputs(self, rows: Rows, width: int | None = None) -> dict[str, NDArray[np.int64]]:
        """What an encoder takes for these windows, padded to `width` or else to the longest of them."""
        sizes = self.sizes[rows]
        mask = np.arange(width or sizes.max()) < sizes[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[:, : self.ids.shape[1]] = self.ids[rows, : mask.shape[1]]
        return {"input_ids": ids, "attention_mask": mask.astype(np.int64)}

    def mean(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """From a row for each window to a row for each text."""
        return np.add.reduceat(values * self.shares[:, None], self.firsts)


def _ranks(counts: Rows) -> Rows:
    """0 up to each count, one range after another."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


class Reader:
    """A tokenizer and a window size. Safe to share between threads.

    `dictionary` names the MeCab dictionary package that splits words first, as Japanese BERT needs.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        window: int,
        padding: int = 0,
        truncate: bool = False,
        dictionary: str | None = None,
    ) -> None:
        # Callers bring their own threads, as many as the container allows.
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # A typed "[SEP]" is text.
        self.tokenizer, self.window, self.padding = tokenizer, window, padding
        self.truncate, self.dictionary = truncate, dictionary
        self._opening, self._closing = tokenizer.encode("").ids
        self._local = threading.local()

    @classmethod
    def load(cls, folder: Path, settings: dict[str, Any]) -> Reader:
        from tokenizers import Tokenizer

        return cls(Tokenizer.from_file(str(folder / TOKENIZER)), **settings)

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the tokenizer, and return the settings that `load` takes."""
        self.tokenizer.save(str(folder / TOKENIZER), pretty=False)
        return {name: getattr(self, name) for name in ("window", "padding", "truncate", "dictionary")}

    def token_ids(self, texts: list[str]) -> list[list[int]]:
        if self.dictionary:
            texts = [self._split_words(text, self.dictionary) for text in texts]
        return [found.ids for found in self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    def read(self, texts: list[str]) -> Windows:
        return self.cut(self.token_ids(texts))

    def cut(self, texts: list[list[int]]) -> Windows:
        """Cut each text into the fewest windows that hold it, all of nearly one size."""
        room = self.window - 2
        if self.truncate:
            texts = [ids[:room] for ids in texts]
        tokens = np.fromiter(map(len, texts), np.intp, len(texts))
        counts = np.maximum(-(-tokens // room), 1)
        even, spare = (np.repeat(part, counts) for part in np.divmod(tokens, counts))
        sizes = even + (_ranks(counts) < spare)
        ids = np.full((len(sizes), sizes.max(initial=0) + 2), self.padding, np.int32)
        inside = np.arange(ids.shape[1] - 1) < sizes[:, None]
        ids[:, 1:][inside] = np.fromiter(chain.from_iterable(texts), np.int32, tokens.sum())
        ids[:, 0] = self._opening
        ids[np.arange(len(sizes)), sizes + 1] = self._closing
        return Windows(ids, sizes + 2, counts, tokens)

    def _split_words(self, text: str, dictionary: str) -> str:
        if not hasattr(self._local, "tagger"):
            self._local.tagger = _tagger(dictionary)
        # MeCab stops reading at a NUL.
        words = self._local.tagger(unicodedata.normalize("NFKC", text.replace("\0", "")))
        return " ".join(word.surface for word in words)


def _tagger(dictionary: str) -> Any:
    with needs_extra("japanese", "This encoder's tokenizer"):
        from fugashi import GenericTagger

        folder = Path(import_module("ipadic" if dictionary == "ipadic" else "unidic_lite").DICDIR)
    return GenericTagger(f'-d "{folder}" -r "{folder / "mecabrc"}"')
