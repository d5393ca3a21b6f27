"""The kind and the lower-case form of every character, in any script."""

import html
import re
import unicodedata
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Kind(IntEnum):
    """A run of the first three kinds is one token. Any later kind but a space is a token by itself."""

    LOWER = 1
    UPPER = 2
    DIGIT = 3
    UNSPACED = 4
    """A letter of a script that puts no spaces between words."""
    STOP = 5
    COMMA = 6
    QUOTE = 7
    APOSTROPHE = 8
    CLAUSE = 9
    SYMBOL = 10
    SPACE = 11


_MARKS = {
    **dict.fromkeys(".!?。؟।", Kind.STOP),
    **dict.fromkeys(",、،", Kind.COMMA),
    **dict.fromkeys('"「」『』', Kind.QUOTE),
    **dict.fromkeys(";:()–—", Kind.CLAUSE),
    "'": Kind.APOSTROPHE,
}
_UNSPACED_SCRIPTS = (
    "CJK",
    "HIRAGANA",
    "KATAKANA",
    "IDEOGRAPHIC",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "TIBETAN",
)
_PLAIN = {
    **dict.fromkeys("‘’‚‛′ʼ", "'"),
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", ""),
}

# Filled in as characters turn up: describing all of Unicode would take longer than most runs.
_kinds = np.zeros(0x110000, np.uint8)
_lower = np.zeros(0x110000, np.uint32)
_VARIABLE = re.compile(f"[{''.join(_PLAIN)}]")

_INLINE = "a|b|i|u|s|em|strong|span|font|sub|sup|mark"
_RICH_TEXT = re.compile(rf"\s*<(p|div|br|h\d|ul|ol|table|blockquote|{_INLINE})(\s[^<>]*)?/?>", re.I)
_TAG = re.compile(rf"</?(?:({_INLINE})\b|[a-z])[^<>]*>", re.I)


def normalise(text: str) -> str:
    """One spelling for what keyboards and editors vary: markup, quotes, accents, widths, hidden characters.

    Only an answer that opens with a tag is HTML, as a learning platform's editor saves it.
    """
    if _RICH_TEXT.match(text):
        text = html.unescape(_TAG.sub(lambda tag: "" if tag[1] else " ", text))
    if text.isascii():
        return text
    return _VARIABLE.sub(lambda found: _PLAIN[found[0]], unicodedata.normalize("NFKC", text))


def classify(text: str) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    """Each character's kind, and the code point of its lower-case form."""
    codes = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.intp)
    kinds = _kinds.take(codes)
    if not kinds.all():
        for code in np.unique(codes[kinds == 0]).tolist():
            _lower[code] = ord(chr(code).lower()[0])
            _kinds[code] = _kind(chr(code))
        kinds = _kinds.take(codes)
    return kinds, _lower.take(codes)


def _kind(character: str) -> Kind:
    category = unicodedata.category(character)
    if character.isspace() or category == "Cc":
        return Kind.SPACE
    if category[0] in "LM":
        if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS):
            return Kind.UNSPACED
        return Kind.UPPER if character.isupper() else Kind.LOWER
    return Kind.DIGIT if category[0] == "N" else _MARKS.get(character, Kind.SYMBOL)
