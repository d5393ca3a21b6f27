"""Guards: signs that an answer is no honest attempt, and limits for them from a prompt's own answers."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aes_triage.text.characters import Kind
from aes_triage.text.lexicon import PROMPT_PASSAGE
from aes_triage.text.reading import Reading
from aes_triage.text.reasons import GUARDS
from aes_triage.text.tokens import Tokens

PASSED = -1
CODES = {reason: code for code, reason in enumerate(GUARDS)}
REFUSAL_TOKENS = 16
REFUSAL = re.compile(
    r"\b(idk|idc|dunno|no (idea|clue|answer|comment)|i (refuse|give up)|(i'?m|i am) not (doing|answering)"
    r"|i (really |just )?(do|did|will|wo|can|ca) ?(n'?t|not) (really )?(know|no|care|get|read|answer"
    r"|understand)|keine ahnung|(weiß|weiss) (ich |es )?nicht|ne sais pas|aucune idée|no (lo )?sé|ni idea"
    r"|não sei|non lo so|geen idee|не знаю)\b|(わ|分)か(りません|らない)|知りません|不知道|모르겠",
    re.IGNORECASE,
)


def _refusal(reading: Reading) -> NDArray:
    """The share of a short answer that is a phrase of refusal."""
    tokens, shares = reading.tokens, np.zeros(len(reading))
    short = np.flatnonzero((tokens.counts > 0) & (tokens.counts <= REFUSAL_TOKENS))
    starts, ends = tokens.start[tokens.bounds[short]], tokens.end[tokens.bounds[short + 1] - 1]
    for index, start, end in zip(short.tolist(), starts.tolist(), ends.tolist(), strict=True):
        if found := REFUSAL.search(tokens.joined, start, end):
            shares[index] = len(found[0]) / (end - start)
    return shares


def _repeated_pairs(reading: Reading) -> NDArray:
    """Catches repetition with small changes, which leaves no long passage the same."""
    return 1 - (reading.tokens.total(reading.new_pair) + 5) / (reading.tokens.written + 5)


def _copied(reading: Reading) -> NDArray:
    tokens, size = reading.tokens, np.full(len(reading), PROMPT_PASSAGE)
    if not len(reading.lexicon.wording):
        return np.zeros(len(reading))
    first, passages = tokens.passages(size)
    copied = tokens.covered(first[np.isin(passages, reading.lexicon.wording)], size)
    return tokens.total(copied) / (tokens.counts + 1)


def _not_words(reading: Reading) -> NDArray:
    """The share of tokens that neither the language nor the other answers have; rare ones count in part."""
    strange = np.maximum(1 - reading.commonness / 5, 0) * (reading.word_seen == 0)
    return reading.tokens.total(strange) / (reading.tokens.counts + 3)


def _recycled_stretch(reading: Reading) -> NDArray:
    """A copy that was shuffled or lightly changed brings no new words, where prose keeps bringing some."""
    return reading.tokens.worst_stretch(np.float32(0.4) - np.float32(2.8) * reading.new_word)


def _bare_stretch(reading: Reading) -> NDArray:
    """Noise, word lists and other languages lack the words that many answers have."""
    usual = reading.word_seen > 0.2 * reading.lexicon.size
    return reading.tokens.worst_stretch((1 - np.float32(2.8) * usual) * reading.tokens.is_word)


def _rare_words(reading: Reading) -> NDArray:
    rare = (reading.letters >= 8) & (reading.word_seen == 0) & (reading.commonness < 3.6)
    return reading.tokens.total(rare * np.where(reading.real_word, 1, 0.5)) / np.sqrt(reading.words + 25)


@dataclass(frozen=True)
class Sign:
    """Something to measure in an answer. The higher it is, the worse."""

    reason: str
    measure: Callable[[Reading], NDArray]
    share: float = 0.001
    """The share of honest answers that may lie beyond the limit."""
    margin: float = 0.0
    """Added to that limit."""
    floor: float = -np.inf
    """The limit is never lower. These are shares or likelihood ratios, so they hold in any language."""


SIGNS = {
    "refusal": Sign("refusal", _refusal, floor=0.2),
    "shortness": Sign("too_short", lambda r: -np.log1p(r.tokens.counts), margin=0.1),
    "repeats": Sign("repeated_text", lambda r: 1 - (r.tokens.counts + 1) / (r.tokens.written + 1), floor=0.3),
    "repeated_pairs": Sign("repeated_text", _repeated_pairs, floor=0.45),
    "copied": Sign("copied_prompt", _copied, floor=0.7),
    "not_words": Sign("gibberish", _not_words, floor=0.3),
    "disorder": Sign("scrambled_words", lambda r: -r.tokens.total(r.order) / (r.words + 10), floor=0.0),
    "other_subject": Sign("off_topic", lambda r: -r.tokens.total(r.topic) / (r.words + 2), share=0.006),
    "stray_stretch": Sign("off_topic", lambda r: r.tokens.worst_stretch(-r.topic), share=0.005, floor=10),
    "rare_words": Sign("unlike_training", _rare_words, floor=0.3),
    "length": Sign("unlike_training", lambda r: np.log1p(r.tokens.counts), margin=0.25),
    "scrambled_stretch": Sign(
        "scrambled_words", lambda r: r.tokens.worst_stretch(-r.order), margin=1, floor=12
    ),
    "recycled_stretch": Sign("repeated_text", _recycled_stretch, margin=1, floor=12),
    "bare_stretch": Sign("unlike_training", _bare_stretch, margin=1, floor=12),
}
SURE_SIGNS = ("refusal", "repeats", "copied")
"""These mean what they say even where training answers show them, if those got the lowest score."""


def measure_signs(reading: Reading) -> NDArray[np.float64]:
    """Answers x signs."""
    return np.array([sign.measure(reading) for sign in SIGNS.values()], np.float64).T


def set_limits(signs: NDArray[np.float64], lowest: NDArray[np.bool_]) -> dict[str, float]:
    """Limits that honest answers seldom pass. `lowest` marks the answers that got the lowest score.

    Answers that one sign stops are left out for the later ones, so that they loosen no other limit.
    """
    limits, honest = {}, np.ones(len(signs), np.bool_)
    for (name, sign), values in zip(SIGNS.items(), signs.T, strict=True):
        counted = values[honest & ~(lowest & (name in SURE_SIGNS))]
        limits[name] = max(_upper_bound(counted, sign.share) + sign.margin, sign.floor)
        honest &= values <= limits[name]
    return limits


def _upper_bound(values: NDArray[np.float64], share: float) -> float:
    """A value that a new answer passes with probability `share`.

    That is an order statistic where there are enough answers, and else an exponential tail beyond the top.
    """
    falling, beyond = np.sort(values)[::-1], share * (len(values) + 1)
    if len(falling) < 2:
        return 1e9
    if beyond >= 1:
        return float(falling[round(beyond) - 1])
    tail = falling[: max(6, len(falling) // 20)]
    return float(falling[0] - np.log(beyond) * np.median(tail[:-1] - tail[-1]))


def screen(reading: Reading, limits: dict[str, float]) -> NDArray[np.int8]:
    """For each answer, its guard's place in `GUARDS`, or `PASSED`. A sign with no limit stops nothing."""
    beyond = measure_signs(reading) > [limits.get(name, np.inf) for name in SIGNS]
    codes = np.array([CODES[sign.reason] for sign in SIGNS.values()], np.int8)
    found = np.where(beyond.any(axis=1), codes[beyond.argmax(axis=1)], np.int8(PASSED))
    for index in np.flatnonzero(found == CODES["gibberish"]).tolist():
        if _is_language(reading.tokens, index):
            found[index] = CODES["other_language"]
    found[reading.tokens.counts == 0] = CODES["blank"]
    return found


def _is_language(tokens: Tokens, index: int) -> bool:
    """Tell another language from noise. Either is deferred, so this only chooses the reason."""
    text, kinds = tokens.text(index).lower(), tokens.kind[tokens.bounds[index] : tokens.bounds[index + 1]]
    latin, letters = len(re.findall("[a-zà-ÿ]", text)), len(re.findall(r"[^\W\d_]", text))
    if letters < len(text) / 2 or latin < letters / 2:
        return letters >= len(text) / 2
    vowels, words = len(re.findall("[aeiouyà-æè-ïò-ü]", text)), np.sum(kinds <= Kind.UPPER.value)
    return bool(0.32 < vowels / latin < 0.6 and latin < 11 * words)
