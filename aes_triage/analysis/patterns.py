"""The built-in patterns: those of the tendency analysis of reviews, then those of essays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from aes_triage.analysis.words import ENGLISH, JAPANESE, Passages
from aes_triage.text.characters import Kind, classify

BOTH = (ENGLISH, JAPANESE)
COMPARISON = (
    r"(?i)\b(compared (to|with)|in comparison|unlike|versus|whereas|(better|worse) than"
    r"|(more|less) \w+ than)\b|比べ|比較|くらべ|よりも|の方が|のほうが|他社|他の(製品|商品)"
)
SARCASM = (
    r"(?i)\b(yeah,? (right|sure)|oh,? (great|sure|joy|wonderful)|thanks a lot|thanks for nothing"
    r"|big deal|what a surprise|good luck with that|just (great|perfect|what i needed))\b|\bas if!"
    r"|\(笑\)|\(棒(読み)?\)|さすがですね|ある意味|逆に(すごい|凄い)|よくもまあ|ご立派|お見事"
)
QUOTATION = r'"\S[^"\s]*(\s[^"\s]+){2,60}"|「[^」]{5,300}」|『[^』]{5,300}』'
LATIN = "[A-Za-z]{2,}"
SLIP = r"\p{Hiragana}[a-z]\p{Hiragana}|をを|っっ"
"""A letter that an input method left unconverted, or a key struck twice."""


@dataclass(frozen=True)
class Pattern:
    name: str
    find: Callable[[Passages], pl.Series]
    """Whether each text has the pattern."""
    languages: tuple[str, ...] = ()
    """Those in which it can be found. Empty means any."""
    column: str | None = None
    """The column of the input that it reads."""


def _mixed(texts: Passages) -> pl.Series:
    return (texts.count(texts.polarity > 0) > 0) & (texts.count(texts.polarity < 0) > 0)


def _slips(texts: Passages) -> pl.Series:
    unknown = ~texts.words["listed"] & texts.words["word"].str.contains(r"^\p{Hiragana}+$")
    return (texts.count(unknown) > 0) | texts.texts.str.contains(SLIP)


def _repeated(texts: Passages) -> pl.Series:
    """Digits and spaces do not count."""
    kinds, letters = classify(" ".join(texts.texts))
    thrice = (letters[2:] == letters[1:-1]) & (letters[2:] == letters[:-2])
    places = np.flatnonzero(thrice & ~np.isin(kinds[2:], [Kind.DIGIT, Kind.SPACE]))
    owners = np.searchsorted((texts.texts.str.len_chars() + 1).cum_sum(), places, side="right")
    return pl.Series(np.bincount(owners, minlength=len(texts.texts)) > 0)


def _symbols(texts: Passages) -> pl.Series:
    tokens = texts.tokens
    return pl.Series(10 * tokens.total(tokens.kind == Kind.SYMBOL.value) >= tokens.counts)


PATTERNS = (
    Pattern("positive and negative words mixed", _mixed, BOTH),
    Pattern("no sentiment adjective", lambda t: t.count(t.adjective & (t.polarity != 0)) == 0, BOTH),
    Pattern("typing errors", lambda t: t.count(t.misspelt) > 0, (ENGLISH,)),
    Pattern("typing errors (proxy: stray kana or letters)", _slips, (JAPANESE,)),
    Pattern("comparison (cue-phrase proxy)", lambda t: t.texts.str.contains(COMPARISON), BOTH),
    Pattern("a character three times running", _repeated),
    Pattern("ten or more English words", lambda t: t.texts.str.count_matches(LATIN) >= 10, (JAPANESE,)),
    Pattern("10% or more proper nouns", lambda t: t.share(t.proper) >= 0.1, BOTH),
    Pattern("10% or more special symbols", _symbols),
    Pattern("sarcasm (cue-phrase proxy)", lambda t: t.texts.str.contains(SARCASM), BOTH),
    Pattern("shortest tenth of its prompt", lambda t: t.items["length_rank"] < 0.1),
    Pattern("longest tenth of its prompt", lambda t: t.items["length_rank"] > 0.9),
    Pattern("5% or more misspelt words", lambda t: t.share(t.misspelt) >= 0.05, (ENGLISH,)),
    Pattern("5% or more rare words", lambda t: t.share(t.rare) >= 0.05, BOTH),
    Pattern("quotation", lambda t: t.texts.str.contains(QUOTATION)),
)  # fmt: skip
