"""Keeping a spreadsheet from running a cell, with an apostrophe that can be taken off again."""

import polars as pl

SIGN = "[=+@＝＋－＠-]"
NUMBER = r"^'*\s*[+-]?(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\s*$"


def _runs(cell: pl.Expr) -> pl.Expr:
    """Whether the cell is a formula, behind any apostrophes: those count so that escapes can be undone."""
    return cell.str.contains(rf"^'*\s*{SIGN}\s*\S") & ~cell.str.contains(NUMBER)


def escape(cell: pl.Expr, *, exact: bool = False) -> pl.Expr:
    """Put an apostrophe before a formula and, unless `exact`, before the other starts that OWASP lists."""
    risky = _runs(cell) if exact else _runs(cell) | cell.str.contains(rf"^(?:[\t\r]|{SIGN}\s*$)")
    return pl.when(risky).then("'" + cell).otherwise(cell)


def unescape(cell: pl.Expr) -> pl.Expr:
    """The inverse of an exact `escape`."""
    return pl.when(_runs(cell)).then(cell.str.strip_prefix("'")).otherwise(cell)
