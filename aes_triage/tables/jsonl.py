"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from aes_triage.errors import InputError
from aes_triage.tables import limits
from aes_triage.tables.columns import check_width, listed
from aes_triage.tables.content import Content, Text, Window, unmatched_bytes
from aes_triage.tables.table import Table, make_block

Row = dict[str, Any]
Parsed = tuple[list[Row], Sequence[int], dict[int, str]]

# Numbers stay as they were typed: the id 1.10 is not 1.1.
_strict = msgspec.json.Decoder(dict, float_hook=str).decode
_lenient = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant={"Infinity": "inf", "-Infinity": "-inf"}.get, strict=False
).decode
LEADING_KEYS = re.compile(rb'\s*\{(?:\s*"[^"\\]*"\s*:\s*(?:"[^"\\\s]{0,64}"|[-\d.]+)\s*,)+')
BLOCK_LINES = 20_000
NO_ROW = re.compile(rb"[\s\x1a]*+(?:$|#|//|```)")
SURROGATE = re.compile("[\ud800-\udfff]")


class JsonlTable(Table):
    format = "jsonl"
    unit = "line"

    def __init__(self, text: Text) -> None:
        self.name, self._text = text.content.name, text
        self._spellings: dict[str, list[str]] = {}
        for key in self._keys():
            self._spellings.setdefault(key.strip().casefold(), []).append(key)
        self.columns = [keys[0] for keys in self._spellings.values()]

    def checksum(self) -> str:
        return self._text.content.checksum()

    def _keys(self) -> Row:
        """Every key in the file, since one may first appear on its last line."""
        keys: Row = {}
        total, broken, first = 0, 0, None
        for index, (rows, _, problems) in enumerate(self._parsed()):
            keys |= dict.fromkeys(chain.from_iterable(rows))
            check_width(self.name, len(keys))
            if index == 1 and _holds_only(keys, self._text.content):
                break
            total, broken = total + len(rows), broken + len(problems)
            first = first or next(iter(problems.values()), None)
            if total >= limits.EARLY_VERDICT_ROWS:
                self._refuse_if_mostly_broken(total, broken, first)
        if not keys:
            raise InputError(f"{self.name}: {first or 'no line has keys. Write one {...} for each item.'}")
        return keys

    def _parsed(self) -> Iterator[Parsed]:
        first = 1
        for data in _stretches(self._text.chunks()):
            lines = data.split(b"\n")[:-1]
            for start in range(0, len(lines), BLOCK_LINES):
                yield _parse_block(lines[start : start + BLOCK_LINES], first + start)
            first += len(lines)

    def blocks(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        spellings = [self._spellings[column.strip().casefold()] for column in columns]
        for rows, lines, problems in self._parsed():
            cells = [_column(rows, keys, lines, problems) for keys in spellings]
            yield make_block(cells, lines, problems)


def _stretches(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Whole lines. One past the limit is cut off there."""
    window = Window(chunks)
    while window.fill():
        data, window.data = window.data, b""
        if not data.endswith(b"\n"):
            data += b"\n"
            window.drop_lines(1)
        yield data


def _holds_only(keys: Row, content: Content) -> bool:
    """Whether the bytes show every line to be a flat object of these keys, which spares a parse."""
    if not keys or sum(map(len, keys)) > 1000:
        return False
    value = r'"(?:[^"\\\r\n]|\\.)*"|[0-9A-Za-z.+-]+'
    pair = f'"(?:{"|".join(map(pl.escape_regex, keys))})": ?(?:{value})'
    line = rf"\x{{feff}}?(?:\{{(?:{pair}(?:, ?)?)*\}})?\r?\n"
    return all(unmatched_bytes(data, line) == 0 for data in _stretches(content.chunks()))


def _parse_block(lines: list[bytes], first: int) -> Parsed:
    """The rows, their line numbers, and the problems by line. A broken row keeps its leading short values."""
    try:
        if max(map(len, lines)) < 2 * limits.JSON_CONTAINERS:
            return list(map(_strict, lines)), range(first, first + len(lines)), {}
    except ValueError, msgspec.DecodeError, RecursionError:
        pass
    parsed = {number: _parse_line(line) for number, line in enumerate(lines, first) if not NO_ROW.match(line)}
    problems = {number: f"line {number} {row}" for number, row in parsed.items() if isinstance(row, str)}
    for number in problems:
        leading = LEADING_KEYS.match(lines[number - first][:1000])
        row = _parse_line(leading[0][:-1] + b"}") if leading else {}
        parsed[number] = row if isinstance(row, dict) else {}
    return [row for row in parsed.values() if isinstance(row, dict)], list(parsed), problems


def _parse_line(line: bytes) -> Row | str:
    """The row, or what is wrong with it."""
    if len(line) > limits.ROW_BYTES:
        return limits.ROW_TOO_LARGE
    too_nested = "has too many nested lists or objects. Flatten or remove it."
    if len(line) > limits.JSON_CONTAINERS and line.count(b"[") + line.count(b"{") > limits.JSON_CONTAINERS:
        return too_nested
    try:
        try:
            return _strict(line)
        except ValueError, msgspec.DecodeError:
            row = _lenient(line.decode().lstrip("\ufeff").rstrip().removesuffix(","))
    except RecursionError:
        return too_nested
    except ValueError:
        row = None
    if not isinstance(row, dict):
        return "is not a whole JSON object. Write one {...} on each line."
    return {_mended(key): _mended(value) if isinstance(value, str) else value for key, value in row.items()}


def _mended(text: str) -> str:
    """Half an emoji cannot be stored as UTF-8."""
    return SURROGATE.sub("\ufffd", text)


def _column(rows: list[Row], keys: list[str], lines: Sequence[int], problems: dict[int, str]) -> pl.Series:
    values = [row.get(keys[0]) for row in rows]
    for key in keys[1:]:
        for index, other in enumerate(row.get(key) for row in rows):
            if values[index] is None:
                values[index] = other
            elif other is not None and other != values[index]:
                problem = f"line {lines[index]} has two of the keys {listed(keys)}. Rename one."
                problems.setdefault(lines[index], problem)
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    if kinds == {int}:
        with suppress(TypeError, OverflowError):
            return pl.Series(values, dtype=pl.Int64).cast(pl.String)
    for index, value in enumerate(values):
        if isinstance(value, list | dict):
            problem = f"line {lines[index]} has a list or object under {listed(keys[:1])}. Give one value."
            problems.setdefault(lines[index], problem)
            values[index] = None
        elif isinstance(value, int):
            values[index] = str(value).lower()
    return pl.Series(values, dtype=pl.String)
