"""What a page is made of. Every string in these is plain text, which the templates escape."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from aes_triage.progress import printable

MAX_FOLDS = 50
MAX_ROWS = 500
FEW = 30
"""Fewer answers than this show no shape, curve or drift."""
LONGEST_NAME = 60


class Cell(NamedTuple):
    text: str
    note: str = ""
    """A smaller line below the text."""
    look: str = ""
    """A class of the style sheet."""
    bar: float | None = None
    """A share to draw beside the text."""
    span: tuple[float, float, float, float] | None = None
    """An interval to draw: its start, the estimate, its end and a reference line, each from 0 to 1."""
    link: str = ""


Rows = Iterable[list[Cell | str]]


class Table(NamedTuple):
    headers: Sequence[str]
    rows: list[list[Cell]]
    words: Sequence[int]
    """Which columns hold words. The others hold numbers."""
    omitted: int
    look: str


class Panel(NamedTuple):
    """A heading over a chart or a table, with lines that say how to read it."""

    title: str
    table: Table | None = None
    chart: dict[str, Any] | None = None
    lines: Sequence[str] = ()
    width: int = 1
    """In thirds of the page."""


class Fold(NamedTuple):
    """One prompt's panels, which open on a click."""

    id: str
    title: str
    summary: str
    panels: list[Panel]


class Section(NamedTuple):
    title: str
    intro: str
    panels: Sequence[Panel] = ()
    folds: Sequence[Fold] = ()


def table(
    headers: Sequence[str],
    rows: Iterable[Iterable[Cell | str]],
    words: Sequence[int] = (0,),
    most: int = MAX_ROWS,
    look: str = "",
) -> Table:
    rest = iter(rows)
    kept = [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in islice(rest, most)]
    return Table(headers, kept, words, sum(1 for _ in rest), look)


def short(name: str) -> str:
    """A user's name for something, cut to a size that keeps the page small and its tables readable."""
    return printable(name[:LONGEST_NAME]) + "…" * (len(name) > LONGEST_NAME)


def prompt_title(name: str) -> str:
    return f"Prompt {short(name)}" if name else "All answers"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float | None) -> str:
    """To a tenth of a percent, but never rounded to none or all."""
    if share is None:
        return "–"
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def fold_ids(sizes: dict[str, int]) -> dict[str, str]:
    """An anchor for each prompt that gets a fold: the `MAX_FOLDS` largest."""
    largest = set(sorted(sizes, key=lambda name: -sizes[name])[:MAX_FOLDS])
    return {name: f"prompt-{index}" for index, name in enumerate(sizes) if name in largest}


def folds_intro(prompts: int) -> str:
    if prompts > MAX_FOLDS:
        return f"Open a prompt for its charts. Only the {MAX_FOLDS} with the most answers have any."
    return "Open a prompt for its charts." if prompts > 2 else ""
