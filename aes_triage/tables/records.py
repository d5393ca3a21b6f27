"""Splitting delimited text row by row, where quotes may be stray and rows too long or too short."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from aes_triage.errors import InputError
from aes_triage.tables import limits
from aes_triage.tables.content import Window

INSIDE = rb'[^"]*+(?:""[^"]*+)*+'
BLANK_LINES = re.compile(rb"\n+")
LINE = re.compile(rb"^.*\n", re.MULTILINE)
PARAGRAPHS = 100
BLOCK_CELLS = 100_000
QUOTED_REST = re.compile(INSIDE)
STRAY_QUOTE = "has a stray quotation mark. Put the whole cell in quotes, and double the quotes inside it."
MAYBE_ROWS = "opens a quoted cell that seems to hold other rows. Close the quote, or save as .xlsx or JSONL."


@dataclass(slots=True)
class Record:
    cells: list[str]
    lines: int = 1
    problem: str | None = None
    rows: int = 1


@dataclass
class Splitter:
    """RFC 4180, and what to make of a row that breaks it. `width` is 0 until the header is found."""

    name: str
    separator: str
    width: int = 0

    def __post_init__(self) -> None:
        ends = re.escape(self.separator.encode()) + b"\n"
        self._cell = re.compile(rb'(?: *+"(%b)" *+|(?! *")([^%b]*+))([%b])' % (INSIDE, ends, ends))
        self._opening = re.compile(rb'(?:[^%b]*+[%b])*? *"' % (ends, ends[:-1]))

    def records(self, window: Window) -> Iterator[Record]:
        """Take a block's worth of records. It ends before a whole row: pieces of one stay together."""
        start, share = 0, 0.0
        while share < 2 and (start < len(window.data) or window.grow()):
            record, stop = self._next(window, start)
            if share >= 1 and len(record.cells) == self.width and not record.problem:
                break
            share += (
                max(0, stop - start) / limits.BLOCK_BYTES + max(self.width, len(record.cells)) / BLOCK_CELLS
            )
            start = stop
            yield record
        window.drop(start)

    def _next(self, window: Window, start: int) -> tuple[Record, int]:
        """The record at `start`, and where the next one starts."""
        if blank := BLANK_LINES.match(window.data, start):
            return Record([""], lines=len(blank[0]), rows=len(blank[0])), blank.end()
        end = window.data.find(b"\n", start)
        if end < 0 or end - start > limits.ROW_BYTES:
            return self._skip(window, start), 0
        line = window.data[start:end]
        if b'"' not in line:
            return Record(line.decode().split(self.separator, limits.COLUMNS)), end + 1
        cells, stop = self._quoted(window, start, end)
        if cells is None:
            if stop - start > limits.ROW_BYTES and not self._row_follows(window, end, line):
                return self._skip(window, start), 0
            return self._stray(window, line, end)
        lines = window.data.count(b"\n", start, stop) if stop > end + 1 else 1
        problem = self.swallowed(cells) if lines > 1 else None
        if problem == STRAY_QUOTE:
            return self._stray(window, line, end)
        return Record(cells, lines, problem), stop

    def _quoted(self, window: Window, start: int, line_end: int) -> tuple[list[str] | None, int]:
        """The cells of a well-formed record and its end, or None and how far the broken cell reaches."""
        cells: list[str] = []
        at = start
        while len(cells) <= (self.width + 16 if self.width and at > line_end else limits.COLUMNS):
            if match := self._cell.match(window.data, at):
                quoted, plain, ending = match.groups()
                cells.append((plain if quoted is None else quoted.replace(b'""', b'"')).decode())
                at = match.end()
                if ending == b"\n":
                    return cells, at
                continue
            reach = _closing(window.data, window.data.find(b'"', at) + 1)
            if reach < len(window.data) or reach - start > limits.ROW_BYTES or not window.grow():
                return None, reach
        return None, start

    def _stray(self, window: Window, line: bytes, end: int) -> tuple[Record, int]:
        """A line whose quotes are not CSV's. They are the student's own if the row is whole without them."""
        cells = line.decode().split(self.separator, limits.COLUMNS)
        closed = not any(cell.count('"') % 2 for cell in cells) or (
            self.separator == "\t" and self._row_follows(window, end, line)
        )
        if len(cells) != self.width or not closed:
            stop = self._broken_end(window.data, end + 1) if line.count(b'"') % 2 else end + 1
            return Record(cells, window.data.count(b"\n", end, stop), STRAY_QUOTE), stop
        return Record([self._unquoted(cell) for cell in cells]), end + 1

    def _broken_end(self, data: bytes, start: int) -> int:
        """Where a broken cell of several lines closes, so that its paragraphs do not pass for rows."""
        quotes = 1
        for match in islice(LINE.finditer(data, start, start + limits.BLOCK_BYTES), PARAGRAPHS):
            first, *others = match[0].decode().split(self.separator, 2)
            if not self.width or (others and first and not is_prose(first) and not others[0].startswith(" ")):
                break
            quotes += match[0].count(b'"')
            if quotes % 2 == 0:
                return match.end()
        return start

    def _unquoted(self, cell: str) -> str:
        match = self._cell.fullmatch(cell.encode() + b"\n")
        return match[1].decode().replace('""', '"') if match and match[1] is not None else cell

    def _row_follows(self, window: Window, end: int, line: bytes) -> bool:
        """Whether the text ends after this line, or goes on with another row rather than more of a cell."""
        if end + 1 == len(window.data) and not window.grow():
            return True
        after = window.data[end : end + limits.BLOCK_BYTES // 16].lstrip(b"\n").partition(b"\n")[0]
        this, following = (text.decode(errors="replace").split(self.separator) for text in (line, after))
        if self.separator == "\t" and len(following) == self.width and following[0]:
            return True
        return not after or (len(following) > 1 and _alike(this[0], following[0]))

    def _skip(self, window: Window, start: int) -> Record:
        """Pass over a record that is too large to hold, keeping its first cell."""
        window.drop(start)
        first = window.data[:200].decode(errors="replace").split(self.separator)[0].strip('"')
        opening = self._opening.match(window.data, 0, limits.BLOCK_BYTES)
        lines = 1 + self._skip_quoted(window, opening.end()) if opening else 1
        window.drop_lines(1)
        return Record([first, ""], lines, limits.ROW_TOO_LARGE)

    def _skip_quoted(self, window: Window, start: int) -> int:
        """Pass over a quoted cell and count its line breaks. If it never closes, it hides all later rows."""
        breaks = 0
        while True:
            reach = _closing(window.data, start)
            breaks += window.data.count(b"\n", start, reach)
            window.drop(reach)
            start = 0
            if len(window.data) > 1 or not window.grow():
                break
        if window.data[1:2] not in (b"\n", self.separator.encode()):
            raise InputError(
                f"{self.name} has a quotation mark still open after {limits.ROW_BYTES // limits.MB} MB. "
                "Close it, or double it if it is part of a text."
            )
        return breaks

    def swallowed(self, cells: Sequence[str]) -> str | None:
        """The problem, if a cell of several lines is really several rows between two stray quotes.

        Each line must then be a row by itself, with the same kind of cells around the long one.
        """
        rows = [line.split(self.separator) for line in self.separator.join(cells).split("\n") if line]
        if len(rows) < 2 or self.width < 2 or min(map(len, rows)) < self.width:
            return None
        long = next(place for place, cell in enumerate(cells) if "\n" in cell)
        around = [*range(min(long, self.width - 1)), *range(long + 1 - self.width, 0)]
        # In prose a comma comes before a space, or between thousands.
        prose = re.compile(r" |\d{3}\b|$" if self.width == 2 else " ")
        if self.separator != "\t" and any(prose.match(row[1 if long else -1]) for row in rows[1:]):
            return None
        pairs = [(rows[0][place], row[place]) for row in rows[1:] for place in around]
        keys = pairs[:: len(around)]
        if all(_alike(*pair) for pair in keys):
            return STRAY_QUOTE
        if not all(0 < len(other) <= 64 for _, other in keys):
            return None
        if self.separator == "\t" or (len(pairs) > 1 and all(_one_kind(*pair) for pair in pairs)):
            return MAYBE_ROWS
        return None


def is_prose(cell: str) -> bool:
    """Whether a cell reads as part of a text rather than as an id, a code or a number."""
    return len(cell) > 64 or re.search(r"\S\s+\S|[.!?。、]\W*$", cell) is not None


def _closing(data: bytes, start: int) -> int:
    """Where the quoted cell that is open at `start` closes, or the end of the data."""
    match = QUOTED_REST.match(data, start)
    return match.end() if match else start


def _alike(first: str, second: str) -> bool:
    """Whether two cells look like ids of one series: s9 and s10, or two codes of one length."""
    if not first or not second or " " in first + second:
        return False
    first_form, second_form = (re.sub(r"\d+", "0", cell) for cell in (first, second))
    coded = len(first) == 1 or ("0" in first_form and "0" in second_form)
    return first_form == second_form or (coded and len(first) == len(second))


def _one_kind(first: str, second: str) -> bool:
    """Whether two cells could share a column of ids, names or codes."""
    if not first or not second:
        return True
    digits = [(cell[0].isdigit(), any(map(str.isdigit, cell))) for cell in (first, second)]
    return digits[0] == digits[1] and len(second) <= 64 and second.count(" ") <= 2 * first.count(" ")
