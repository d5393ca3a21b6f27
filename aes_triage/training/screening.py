"""Learning what a prompt's honest answers look like: its lexicon, and the guards' limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage.text.counting import WordRates, common_words, count_lexicon, rival_words
from aes_triage.text.guards import measure_signs, set_limits
from aes_triage.text.language import Language, detect_language
from aes_triage.text.lexicon import Lexicon
from aes_triage.text.reading import Reading
from aes_triage.text.tokens import tokenize, tokenize_blocks
from aes_triage.training.examples import Examples

SAMPLE_CHARS = 2_000_000


@dataclass(frozen=True)
class Context:
    """What a prompt's lexicon is counted against. None of it depends on any score."""

    language: Language
    rivals: WordRates
    wording: str

    def lexicon(self, rows: pl.DataFrame) -> Lexicon:
        texts = rows.unique("group", keep="first", maintain_order=True)["text"].to_list()
        return count_lexicon(texts, self.language, self.rivals, self.wording)


def contexts(examples: Examples) -> list[Context]:
    samples = [spread_sample(rows["text"], SAMPLE_CHARS) for rows in examples.by_prompt()]
    rivals = rival_words([common_words(texts) for texts in samples])
    return [
        Context(detect_language(tokenize(texts[:200])), words, examples.wordings.get(index, ""))
        for index, (texts, words) in enumerate(zip(samples, rivals, strict=True))
    ]


def spread_sample(texts: pl.Series, chars: int) -> list[str]:
    """Texts from all over the series, of about this size together."""
    return texts.gather_every(int(texts.str.len_chars().sum()) // chars + 1).to_list()


def readings(texts: Sequence[str] | pl.Series, lexicon: Lexicon) -> Iterator[Reading]:
    return (Reading(tokens, lexicon) for tokens in tokenize_blocks(list(texts)))


def learn_limits(rows: pl.DataFrame, lexicon: Lexicon, ordered: bool) -> dict[str, float]:
    """The guards' limits from answers that `lexicon` counted, each judged by the others alone."""
    signs = np.vstack(
        [measure_signs(reading) for reading in readings(rows["text"], lexicon.leaving_own_out())]
    )
    return set_limits(signs, lowest(rows, ordered))


def lowest(rows: pl.DataFrame, ordered: bool) -> NDArray[np.bool_]:
    return (rows["level"] == rows["level"].min()).to_numpy() & ordered
