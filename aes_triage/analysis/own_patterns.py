"""Users' patterns: regular expressions, and columns of flags in the scored input."""

from functools import partial

import polars as pl

from aes_triage.analysis.patterns import PATTERNS, Pattern
from aes_triage.analysis.words import Passages
from aes_triage.errors import InputError
from aes_triage.progress import printable
from aes_triage.runs.scores import CARRIED
from aes_triage.scale import name_keys
from aes_triage.tables import Source, open_table
from aes_triage.tables.columns import fold

FIELDS = ("name", "regex", "column")
MOST_PATTERNS = 200
FLAGS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x", "はい", "○"), True),
    **dict.fromkeys(("0", "false", "no", "n", "", "いいえ"), False),
}


def read_patterns(source: Source) -> list[Pattern]:
    """A table with a `name` and either a `regex` or a `column` in each row."""
    table = open_table(source)
    columns = dict.fromkeys(FIELDS) | {fold(name): name for name in table.columns if fold(name) in FIELDS}
    if not columns["name"] or not (columns["regex"] or columns["column"]):
        raise InputError(
            f'{table.name} is no table of patterns. Head its columns "name", and "regex" or "column".'
        )
    rows = table.read(columns).with_columns(pl.col("name", "column").str.strip_chars().replace("", None))
    if len(rows) > MOST_PATTERNS:
        raise InputError(
            f"{table.name} has {len(rows):,} patterns, and the limit is {MOST_PATTERNS}. Remove some."
        )
    patterns: list[Pattern] = []
    for name, regex, column, line in rows.select(*FIELDS, "line").iter_rows():
        place = table.where(line)
        if not name or any(name == other.name for other in (*PATTERNS, *patterns)):
            raise InputError(f"{place}: the name is blank or taken. Give each pattern a name of its own.")
        if (regex is None) == (column is None):
            raise InputError(f"{place}: fill in either regex or column.")
        if column in ("text", "row"):
            raise InputError(f'{place}: a column named "{column}" cannot hold flags. Name another.')
        find = partial(_flagged, column) if column else partial(_matching, _compiling(regex, place))
        patterns.append(Pattern(name, find, column=column))
    return patterns


def _compiling(regex: str, place: str) -> str:
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.PolarsError as error:
        cause = next(
            (line for line in str(error).splitlines() if line.startswith("error: ")), "it is too large"
        )
        raise InputError(
            f"{place}: the regex cannot be used ({printable(cause.removeprefix('error: '))}). Correct it."
        ) from error
    return regex


def _matching(regex: str, texts: Passages) -> pl.Series:
    """As written or normalised, so that a straight quote finds a curly one."""
    return texts.items["text"].str.contains(regex) | texts.texts.str.contains(regex)


def _flagged(column: str, texts: Passages) -> pl.Series:
    typed = name_keys(texts.items[CARRIED + column].fill_null(""))
    flags = typed.replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)
    if flags.has_nulls():
        line = texts.items["line"].filter(flags.is_null())[0]
        raise InputError(
            f'Column "{printable(column)}" holds no flag in row {line} of the input. '
            "Use 1 or 0, yes or no, true or false."
        )
    return flags
