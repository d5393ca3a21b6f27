"""CSV, TSV and their kin.

polars reads each stretch that a regular expression proves well formed, without the GIL.
Any other stretch is split row by row, with the same result for the rows that are sound.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

import polars as pl

from aes_triage.tables import limits
from aes_triage.tables.columns import COMMON_NAMES, fold
from aes_triage.tables.content import Text, Window, unmatched_bytes
from aes_triage.tables.grid import GridTable, header_rank
from aes_triage.tables.records import Record, Splitter, is_prose
from aes_triage.tables.table import make_block

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"
SAMPLE_BYTES = 256 * 1024
SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*\n', re.IGNORECASE)
PATTERN_COLUMNS = 200
BROKEN_OFF = "seems part of a row that a line break splits. Put the cell in quotes, or remove the odd line."


class Stretch(NamedTuple):
    """A block of every column, and the spreadsheet row and the line that follow it."""

    block: pl.DataFrame
    row: int
    line: int


class DelimitedTable(GridTable):
    def __init__(self, text: Text, head: bytes, expect: Collection[str]) -> None:
        self.name, self._text = text.content.name, text
        declared = SEPARATOR_LINE.match(head)
        sample = head[declared.end() if declared else 0 :][:SAMPLE_BYTES].decode(errors="ignore").encode()
        samples = {s: self._sample(sample, s) for s in (declared[1].decode() if declared else SEPARATORS)}
        ranks = {s: header_rank([record.cells for record in rows], expect) for s, rows in samples.items()}
        separator = max(ranks, key=lambda s: ranks[s][0])
        count = ranks[separator][1] + 1
        above, below = samples[separator][:count], samples[separator][count:]
        self.set_header(above[-1].cells if above else [])

        self._rows_above = sum(record.rows for record in above)
        self._lines_above = sum(record.lines for record in above) + bool(declared)
        self._width = len(self.header)
        self._splitter = Splitter(self.name, separator if self._width > 1 else NO_SEPARATOR, self._width)
        self._texts = [place for place, name in enumerate(self.header) if fold(name) in COMMON_NAMES["text"]]
        self._padding = min((len(r.cells) - self._width for r in below if any(r.cells)), default=0)
        self._quotes = f'{separator}"'.encode() in sample
        self._spaced = all(re.match(r" \S", cell) for cell in self.header[1:])

    def _sample(self, sample: bytes, separator: str) -> list[Record]:
        """The first rows, as they would be with this separator."""
        window = Window(iter([sample]))
        window.grow()
        return list(islice(Splitter(self.name, separator).records(window), limits.TITLE_ROWS + 1))

    def checksum(self) -> str:
        return self._text.content.checksum()

    def blocks(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        window = Window(self._text.chunks())
        window.drop_lines(self._lines_above)
        row, line = self._rows_above + 1, self._lines_above + 1
        while window.fill():
            block, row, line = self._well_formed(window, row, line) or self._row_by_row(window, row, line)
            if self._spaced:
                block = block.with_columns(pl.col(map(str, range(1, self._width))).str.strip_prefix(" "))
            yield self.items(block, columns)

    def _well_formed(self, window: Window, row: int, line: int) -> Stretch | None:
        """Take the window's rows if they are strict RFC 4180 and of the header's width."""
        data, separator = window.data, self._splitter.separator
        if self._width > PATTERN_COLUMNS or len(data) > limits.ROW_BYTES:
            return None
        mark = rf"\x{ord(separator):02x}"
        cell = rf'(?:"[^"]*(?:""[^"]*)*"|[^"\n{mark}]*)'
        end = len(data) - unmatched_bytes(data, rf"(?:{cell}(?:{mark}{cell}){{{self._width - 1}}})?\n")
        lines = data.count(b"\n", 0, end)
        if end * 2 < len(data) or lines * self._width > 2 * limits.BLOCK_BYTES:
            return None
        schema = dict.fromkeys(map(str, range(self._width)), pl.String)
        header = separator.join(schema).encode() + b"\n"
        grid = pl.read_csv(header + memoryview(data)[:end], separator=separator, schema=schema)
        if lines > grid.height and self._hides_rows(grid, mark):
            return None
        if end < len(data) or not window.ended:
            # The last row waits, in case the line after it is a piece broken off from it.
            held = 1 + sum(cell.count("\n") for cell in grid.row(-1) if cell)
            for _ in range(held):
                end = data.rfind(b"\n", 0, end - 1) + 1
            grid, lines = grid.head(-1), lines - held
        window.drop(end)
        rows = range(row, row + grid.height)
        return Stretch(make_block(grid, rows), rows.stop, line + lines) if rows else None

    def _hides_rows(self, grid: pl.DataFrame, mark: str) -> bool:
        divider = mark if self._splitter.separator == "\t" else f"{mark}[^ \n]"
        doubtful = pl.all().str.contains("\n", literal=True) & pl.all().str.contains(divider)
        suspects = grid.filter(pl.any_horizontal(doubtful)).fill_null("")
        return any(map(self._splitter.swallowed, suspects.iter_rows()))

    def _row_by_row(self, window: Window, row: int, line: int) -> Stretch:
        records = list(self._splitter.records(window))
        self._judge([record for record in records if "".join(record.cells).strip()])
        rows = list(accumulate((record.rows for record in records), initial=row))
        lines = list(accumulate((record.lines for record in records), initial=line))
        problems = {rows[n]: f"line {lines[n]} {r.problem}" for n, r in enumerate(records) if r.problem}
        cells = (pl.Series(column, dtype=pl.String) for column in zip(*map(self._fit, records), strict=True))
        return Stretch(make_block(cells, rows[:-1], problems), rows[-1], lines[-1])

    def _judge(self, records: list[Record]) -> None:
        """Mark each row of the wrong width, unless empty cells at its end are all that it lacks or adds."""
        for before, record in zip([None, *records], records, strict=False):
            if len(record.cells) == self._width or record.problem:
                continue
            if before and self._continues(before.cells, record.cells):
                before.problem = before.problem or BROKEN_OFF
                record.problem = BROKEN_OFF
            elif self._is_shifted(record.cells):
                record.problem = (
                    f"has {len(record.cells):,} of the header's {self._width} fields. Complete or remove it."
                    if len(record.cells) < self._width
                    else f"has {len(record.cells):,} fields where the header has {self._width}. "
                    f"Put a cell that holds {self._splitter.separator!r} in quotes."
                )

    def _continues(self, before: list[str], cells: list[str]) -> bool:
        """Whether a short row is the rest of the one before it."""
        if not is_prose(cells[0]) or len(cells) > self._width:
            return False
        if len(before) == self._width:
            return len(cells) == 1 and self._width - 1 in self._texts and not self._quotes
        return len(cells) == 1 or (len(before) + len(cells) > self._width and is_prose(before[-1]))

    def _is_shifted(self, cells: list[str]) -> bool:
        """Whether a row of the wrong width may have cells under the wrong names."""
        extra = len(cells) - self._width
        if extra > 0:
            harmless = self._width - 1 in self._texts or extra <= self._padding
            return bool("".join(cells[self._width :]).strip()) or not harmless
        longest = max(cells, key=len)
        early = cells.index(longest) < self._texts[0] if self._texts else len(cells) == 1
        return early and is_prose(longest)

    def _fit(self, record: Record) -> list[str]:
        """The row at the header's width. Of a broken row only a leading id can be trusted."""
        cells = record.cells
        if record.problem:
            is_key = len(cells) > 1 and self._width > 1 and 0 not in self._texts and not is_prose(cells[0])
            cells = [cells[0].strip('"')] if is_key else []
        return cells if len(cells) == self._width else (cells + [""] * self._width)[: self._width]
