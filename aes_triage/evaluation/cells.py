"""Turning the cells of a table into numbers, or refusing one by its row."""

from dataclasses import dataclass
from typing import NoReturn

import polars as pl

from aes_triage.errors import InputError
from aes_triage.runs.human import LONGEST_QUOTED
from aes_triage.scale import Scale, name_keys
from aes_triage.tables import Table, parse_numbers
from aes_triage.tables.columns import listed

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", ".")
"""How R, pandas, spreadsheets and people write that there is no score."""
ORDER_THEM = "Give the order of named levels with --scale F,D,C,B,A, or pass --label-column for classes."


@dataclass(frozen=True)
class Cells:
    """Rows of text with their `line`, under the roles of their columns."""

    rows: pl.DataFrame
    table: Table
    columns: dict[str, str]

    def numbers(self, role: str) -> pl.Series:
        """`3,449` alone is ambiguous, but not in a column that also holds `0,5`."""
        typed = self.rows[role]
        numbers = parse_numbers(typed)
        if numbers.null_count() > typed.null_count() and numbers.filter(typed.str.contains(",")).count():
            numbers = parse_numbers(typed.str.replace(",", "."))
        fix = "Correct the row." if numbers.count() else ORDER_THEM
        return self._checked(role, numbers, f"is not a number. {fix}")

    def shares(self, role: str) -> pl.Series:
        """Numbers, of which a spreadsheet may have written some as `85%`."""
        typed = self.rows[role].str.strip_chars()
        numbers = parse_numbers(typed.str.strip_suffix("%"))
        shares = numbers.zip_with(~typed.str.ends_with("%"), (numbers / 100).round(12))
        return self._checked(role, shares, "is not a number. Correct the row.")

    def levels(self, role: str, scale: Scale) -> pl.Series:
        """Points, or for names their index."""
        found = pl.Series(scale.values).gather(scale.locate(self.rows[role]))
        return self._checked(role, found, f"is not on the scale ({scale}). Correct the row, or --scale.")

    def _filled(self, role: str) -> pl.Series:
        return ~name_keys(self.rows[role]).fill_null("").is_in(MISSING)

    def _checked(self, role: str, values: pl.Series, complaint: str) -> pl.Series:
        unread = self.rows.select(role, "line").filter(values.is_null())
        if len(bad := unread.filter(Cells(unread, self.table, self.columns)._filled(role))):
            self.refuse(bad, role, complaint)
        return values.alias(role)

    def refuse(self, bad: pl.DataFrame, role: str, complaint: str) -> NoReturn:
        """Name the first of the bad rows. A long cell may be a student's text, so it is not repeated."""
        cell = bad[role][0] or ""
        quoted = f'"{cell}"' if 0 < len(cell) <= LONGEST_QUOTED else "the value"
        raise InputError(
            f"{self.table.where(bad['line'][0])}: {quoted} in {listed([self.columns[role]])} {complaint}"
        )
