"""Column names: which name plays which role, and which row holds them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from aes_triage.errors import InputError
from aes_triage.progress import printable
from aes_triage.tables import limits

COMMON_NAMES = {
    "id": ("id", "essay_id"),
    "text": ("text", "essay", "answer", "full_text"),
    "prompt": ("prompt", "essay_set"),
    "score": ("score", "domain1_score", "human_score", "human"),
    "label": ("label",),
    "group": ("group",),
    "confidence": ("confidence",),
    "predicted": ("predicted", "prediction", "predicted_score", "machine", "machine_score"),
}
KNOWN = {name for names in COMMON_NAMES.values() for name in names} | {"review_key", "final_score"}

# The columns that mark a file of ours, and its column of machine scores.
OWN_FILES = (
    ({"score", "expected_score", "decision"}, "score"),
    ({"score", "model_uncertainty"}, "score"),
    ({"final_score", "source"}, "final_score"),
)


def fold(name: str) -> str:
    """A name without what people vary: case, width, spaces, and the number that tells duplicates apart."""
    name = unicodedata.normalize("NFKC", name[:200]).casefold().strip().strip("\ufeff\u200b")
    return re.sub(r"[\s_-]+", "_", re.sub(r" \(\d+\)$", "", name))


def machine_column(columns: Sequence[str]) -> str | None:
    """The column that holds our own scores, if this is a scores file or a final.csv."""
    folded = {fold(column): column for column in columns}
    return next((folded[name] for marks, name in OWN_FILES if marks <= folded.keys()), None)


def is_ours(columns: Sequence[str]) -> bool:
    return machine_column(columns) is not None or "review_key" in map(fold, columns)


def listed(columns: Sequence[str]) -> str:
    """Names for a message. Long ones are left out: a file with no header has a student's text there."""
    shown = (f'"{printable(c)}"' if len(c) <= 32 and c.count(" ") < 4 else "(a long text)" for c in columns)
    return ", ".join([*shown][:30]) + (", ..." if len(columns) > 30 else "")


def check_width(name: str, width: int) -> None:
    if width > limits.COLUMNS:
        raise InputError(f"{name} has over {limits.COLUMNS:,} columns, the limit. Remove those not needed.")


def header_rank(rows: Sequence[Sequence[str]], expect: Collection[str]) -> tuple[tuple[int, ...], int]:
    """How much the likeliest row looks like a header, and its index.

    The header has the most known names. Failing any, it is the first row of the usual width, as titles are narrower.
    """
    known = KNOWN | set(map(fold, expect))
    filled = [[cell for cell in row[: limits.COLUMNS + 1] if cell.strip()] for row in rows]
    usual = max(Counter(len(row) for row in filled if row).most_common(1), default=(0, 0))[0]
    ranks = [(len(known.intersection(map(fold, row))), min(len(row), usual)) for row in filled]
    return max(ranks), ranks.index(max(ranks))


def name_columns(header: Sequence[str]) -> dict[str, int]:
    """The place of each named column. Duplicates become "text (1)" and "text (2)"."""
    names = [cell.strip().lstrip("\ufeff") for cell in header]
    totals, seen = Counter(names), Counter[str]()
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        unique = name
        while totals[unique] > 1 or (unique != name and unique in totals):
            seen[name] += 1
            unique = f"{name} ({seen[name]})"
        if name:
            places[unique] = place
    return places
