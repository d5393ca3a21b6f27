"""Choosing an encoder that can read the answers. A tokenizer never complains of a foreign script."""

import re
import unicodedata
from collections import Counter
from itertools import chain

from aes_triage.errors import InputError
from aes_triage.inference.windows import Reader
from aes_triage.progress import log, printable
from aes_triage.training.networks.sources import longest_window, open_reader

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLED_TEXTS, SAMPLED_CHARS = 200, 600
LEAST_READ = 0.5
LEAST_READ_IN_ENGLISH = 0.9
MOST_PIECES_IN_ENGLISH = 1.4
"""Pieces a word: about 1.0 to 1.2 for students' English, and 1.7 or more for French, Spanish or German."""
WORD = re.compile(r"[^\W\d_]+")


def readable_share(encoder: str, texts: list[str]) -> float:
    """The share of letters that reach the encoder as more than unknown tokens or loose foreign letters."""
    return _read_share(_reader(encoder), _sample(texts))


def choose_encoder(given: str | None, texts: list[str]) -> str:
    """The given encoder if it can read the texts; without one, the English or the multilingual default."""
    if given is None:
        reader, sample = _reader(ENGLISH), _sample(texts)
        if _read_share(reader, sample) >= LEAST_READ_IN_ENGLISH and _few_pieces(reader, sample):
            log.info(f"Encoder: {ENGLISH}, since the answers are in English.")
            return ENGLISH
        log.info(f"Encoder: {MULTILINGUAL}, since the answers are not all in English.")
    encoder = given or MULTILINGUAL
    if (share := readable_share(encoder, texts)) < LEAST_READ:
        example = "" if encoder == MULTILINGUAL else f", such as {MULTILINGUAL}"
        raise InputError(
            f"The encoder {printable(encoder)} can read only {share:.0%} of the answers' letters. "
            f"Pass an --encoder for their language{example}."
        )
    return encoder


def _reader(encoder: str) -> Reader:
    return open_reader(encoder, longest_window(encoder))


def _sample(texts: list[str]) -> list[str]:
    return [text[:SAMPLED_CHARS] for text in texts[:: len(texts) // SAMPLED_TEXTS + 1]]


def _read_share(reader: Reader, texts: list[str]) -> float:
    uses = Counter(chain.from_iterable(reader.token_ids(texts)))
    read = sum(_letters_read(reader.tokenizer.decode([token])) * count for token, count in uses.items())
    letters = sum(map(len, WORD.findall(" ".join(texts))))
    return min(read / letters, 1.0) if letters else 1.0


def _letters_read(piece: str) -> int:
    letters = "" if piece in ("[UNK]", "<unk>") else "".join(WORD.findall(piece))
    loose = len(letters) == 1 and not unicodedata.name(letters, "").startswith(("LATIN", "CJK", "HANGUL SYL"))
    return 0 if loose else len(letters)


def _few_pieces(reader: Reader, texts: list[str]) -> bool:
    words = WORD.findall(" ".join(texts))
    return len(reader.token_ids([" ".join(words)])[0]) <= MOST_PIECES_IN_ENGLISH * len(words)
