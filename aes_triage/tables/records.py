"""Splitting delimited text row by row, where quotes may be stray and rows too long or too short."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from aes_triage.tables import limits
from aes_triage.tables.content import Window

INSIDE = rb'[^"]*+(?:""[^"]*+)*+'
QUOTED_REST = re.compile(INSIDE)
STRAY_QUOTE = "has a stray quotation mark. Put the whole cell in quotes, and double the quotes inside it."
MAYBE_ROWS = "opens a quoted cell that seems to hold other rows. Close the quote, or save as .xlsx or JSONL."


@dataclass(slots=True)
class Record:
    cells: list[str]
    lines: int = 1
    problem: str | None = None


@dataclass
class Splitter:
    """RFC 4180, and what to make of a row that breaks it. `width` is the header's, or 0 while that is sought."""

    separator: str
    width: int = 0
    cell: re.Pattern[bytes] = field(init=False)

    def __post_init__(self) -> None:
        ends = re.escape(self.separator.encode()) + b"\n"
        self.cell = re.compile(rb'(?: *+"(%b)" *+|(?! *")([^%b]*+))([%b])' % (INSIDE, ends, ends))
        self._opening = re.compile(rb'(?:[^%b]*+[%b])*? *"' % (ends, ends[:-1]))

    def records(self, window: Window, size: int) -> Iterator[Record]:
        """Take the records that start in the first `size` bytes."""
        start = 0
        while start < min(size, len(window.data)):
            record, start = self._next(window, start)
            if record.problem == limits.ROW_TOO_LARGE:
                size = 0
            yield record
        window.drop(start)

    def _next(self, window: Window, start: int) -> tuple[Record, int]:
        end = window.data.find(b"\n", start)
        if end < 0 or end - start > limits.ROW_BYTES:
            return self._skip(window, start), 0
        line = window.data[start:end]
        if b'"' not in line:
            return Record(line.decode().split(self.separator, limits.COLUMNS)), end + 1
        cells, stop = self._quoted(window, start)
        if cells is None:
            if stop - start > limits.ROW_BYTES and not self._row_follows(window, end, line):
                return self._skip(window, start), 0
            return self._stray(window, line, end), end + 1
        lines = window.data.count(b"\n", start, stop) if stop > end + 1 else 1
        problem = self.swallowed(cells) if lines > 1 else None
        if problem == STRAY_QUOTE:
            return self._stray(window, line, end), end + 1
        return Record(cells, lines, problem), stop

    def _quoted(self, window: Window, start: int) -> tuple[list[str] | None, int]:
        """The cells of a well-formed record and its end, or None and how far the broken cell reaches."""
        cells: list[str] = []
        at = start
        while len(cells) <= limits.COLUMNS:
            if match := self.cell.match(window.data, at):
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

    def _stray(self, window: Window, line: bytes, end: int) -> Record:
        """A line whose quotes are not CSV's. They are the student's own if the row is whole without them."""
        cells = line.decode().split(self.separator, limits.COLUMNS)
        closed = line.count(b'"') % 2 == 0 or (
            self.separator == "\t" and self._row_follows(window, end, line)
        )
        if len(cells) != self.width or not closed:
            return Record(cells, problem=STRAY_QUOTE)
        whole = (self.cell.fullmatch(cell.encode() + b"\n") for cell in cells)
        return Record(
            [
                m[1].replace(b'""', b'"').decode() if m and m[1] is not None else c
                for c, m in zip(cells, whole, strict=True)
            ]
        )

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
        lines = 1
        if opening:
            window.drop(opening.end())
            while True:
                reach = _closing(window.data, 0)
                lines += window.data.count(b"\n", 0, reach)
                window.drop(reach)
                if len(window.data) > 1 or not window.grow():
                    break
        window.drop_line()
        return Record([first, ""], lines, limits.ROW_TOO_LARGE)

    def swallowed(self, cells: Sequence[str]) -> str | None:
        """The problem, if a cell of several lines is really several rows between two stray quotes."""
        lines = [line for line in self.separator.join(cells).split("\n") if line]
        if len(lines) < 2 or self.width < 2 or not all(self.separator in line for line in lines):
            return None
        rows = [line.split(self.separator) for line in lines]
        key = -1 if "\n" in cells[0] else 0
        # In prose a comma comes before a space, or between digits.
        prose = r"(?! |\d{3}\b|$)" if self.width == 2 else "(?! )"
        divider = re.compile(re.escape(self.separator) + ("" if self.separator == "\t" else prose))
        counts = [len(divider.findall(line)) + 1 for line in lines[1:]]
        if min(counts) >= self.width and all(_alike(rows[0][key], row[key]) for row in rows[1:]):
            return STRAY_QUOTE
        unlike_prose = self.separator == "\t" or self.width > 2 or len(counts) > 1
        if unlike_prose and set(counts) == {self.width} and all(0 < len(row[key]) <= 64 for row in rows):
            return MAYBE_ROWS
        return None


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
