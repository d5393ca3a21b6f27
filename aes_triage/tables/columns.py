"""Column names: which name plays which role, and which row holds them."""

import re
import unicodedata
from collections.abc import Sequence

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
# Without these a run would go on, with its rows numbered or its prompts pooled. The first match counts.
_IDENTIFIED = ("answer", "response", "submission", "script", "student", "candidate", "user")
LIKELY_NAMES = {
    "id": tuple(f"{thing}_{word}" for thing in _IDENTIFIED for word in ("id", "number", "no")),
    "prompt": ("prompt_id", "prompt_name", "question_id", "question_number", "question", "task_id", "task"),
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


def likely_column(role: str, columns: Sequence[str]) -> str | None:
    """The column for a role that none has a common name for. `StudentID` is `student_id` too."""
    plain = {re.sub(r"[_.]", "", fold(column)): column for column in reversed(columns)}
    found = (plain.get(name.replace("_", "")) for name in LIKELY_NAMES.get(role, ()))
    return next(filter(None, found), None)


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
