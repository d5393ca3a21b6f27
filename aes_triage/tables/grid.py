"""Tables laid out as a grid of cells, where the header must be found and not every row is an item."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import polars as pl

from aes_triage.errors import InputError
from aes_triage.tables import limits
from aes_triage.tables.columns import COMMON_NAMES, KNOWN, check_width, fold, is_ours
from aes_triage.tables.formulas import unescape
from aes_triage.tables.table import Table

SUMMARY = r"(?i)^\s*(?:(?:grand |sub)?totals?|sum|average|mean|合計|平均):?\s*$"


def header_rank(rows: Sequence[Sequence[str]], expect: Collection[str]) -> tuple[tuple[int, int], int]:
    """How much the likeliest row looks like a header (known names, width), and its index.

    The header has the most known names. Failing any, it is the first row of the usual width,
    since titles are narrower. Once a table has begun, one known word is only a value in it.
    """
    known = KNOWN | set(map(fold, expect))
    filled = [[cell for cell in row[: limits.COLUMNS + 1] if cell.strip().strip(",;|")] for row in rows]
    usual = max(Counter(len(row) for row in filled if row).most_common(1), default=(0, 0))[0]
    ranks, begun = [], False
    for row in filled:
        names = len(known.intersection(map(fold, row)))
        ranks.append((0 if begun and names == 1 else names, min(len(row), usual)))
        begun = bool(row) and (begun or len(row) >= usual > 1)
    best = max(ranks, default=(0, 0))
    return best, ranks.index(best) if ranks else 0


def name_columns(header: Sequence[str]) -> dict[str, int]:
    """The place of each named column. Duplicates become "text (1)" and "text (2)"."""
    names = [re.sub(r"^[\s\ufeff]+", "", cell).rstrip() for cell in header]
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


class GridTable(Table):
    def set_header(self, header: list[str]) -> None:
        check_width(self.name, len(header))
        self.header, self.places = header, name_columns(header)
        self.columns = list(self.places)
        if not any(name.strip(",;|") for name in self.columns):
            raise InputError(f"{self.name} is empty. It needs a header row and the rows under it.")

    def items(self, block: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """The chosen columns of a full-width block, without empty rows and repeats of the header."""
        cells = [pl.col(str(place)).fill_null("") for place in range(len(self.header))]
        skipped = (
            pl.all_horizontal(cell.str.contains(r"^[\s\x1a]*$") for cell in cells[1:]) if cells[1:] else True
        )
        skipped = cells[0].str.contains(r"^(?:[\s\x1a]*|```\w*)$") & skipped
        if len(cells) > 1:
            spellings = ([name, "\ufeff" + name] for name in self.header)
            skipped |= pl.all_horizontal(map(pl.Expr.is_in, cells, spellings, strict=True))
        picked = [pl.col(str(self.places[column])) for column in columns]
        if is_ours(self.columns):
            picked = list(map(unescape, picked))
        return block.filter(~skipped | pl.col("problem").is_not_null()).select(
            *(cell.alias(str(place)) for place, cell in enumerate(picked)),
            "line",
            pl.coalesce("problem", self._summary(cells, columns), self._spill(cells)),
        )

    def _summary(self, cells: list[pl.Expr], columns: Sequence[str]) -> pl.Expr:
        """A row of totals would pass for an item. "Mean" is a fair answer, so only keys are checked."""
        first = self.columns[0]
        is_key = fold(first) in COMMON_NAMES["id"] or (first not in columns and fold(first) not in KNOWN)
        found = cells[self.places[first]].str.contains(SUMMARY) if is_key else pl.lit(False)
        return _problem(found, "sums up other rows. Remove it.")

    def _spill(self, cells: list[pl.Expr]) -> pl.Expr:
        """A spreadsheet saves a text that was split at a comma with its rest under an empty header."""
        beyond = cells[self.places[self.columns[-1]] + 1 :]
        found = pl.lit(False)
        if beyond:
            found = (beyond[0] != "") & pl.any_horizontal(cell.str.contains(r"^ \pL") for cell in cells[1:])
        return _problem(found, "runs past the last named column. Join the pieces of its text in one cell.")


def _problem(found: pl.Expr, what: str) -> pl.Expr:
    return pl.when(found).then(pl.format(f"row {{}} {what}", "line"))
