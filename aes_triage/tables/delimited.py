"""CSV, TSV and their kin.

polars reads each stretch that a regular expression proves well formed, without the GIL.
Any other stretch is split row by row, with the same result for the rows that are sound.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate, islice

import polars as pl

from aes_triage.errors import InputError
from aes_triage.tables import limits
from aes_triage.tables.columns import COMMON_NAMES, check_width, fold, header_rank, is_ours, name_columns
from aes_triage.tables.content import Content, Window
from aes_triage.tables.formulas import unescape
from aes_triage.tables.records import Record, Splitter
from aes_triage.tables.table import Table, make_block

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"
SAMPLE_BYTES = 256 * 1024
SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*\n', re.IGNORECASE)
BROKEN_OFF = "is part of a row with a line break outside quotes. Put the whole cell in quotes."


class DelimitedTable(Table):
    def __init__(
        self, content: Content, text: Callable[[], Iterator[bytes]], head: bytes, expect: Collection[str]
    ):
        self.name, self._content, self._text = content.name, content, text
        declared = SEPARATOR_LINE.match(head)
        self._preamble = declared.end() if declared else 0
        separators = declared[1].decode() if declared else SEPARATORS
        samples = {separator: _sample(head[self._preamble :], separator) for separator in separators}
        ranks = {s: header_rank([record.cells for record in rows], expect) for s, rows in samples.items()}
        separator = max(ranks, key=lambda s: ranks[s][0])
        above = samples[separator][: ranks[separator][1] + 1]
        self._header = above[-1].cells
        check_width(self.name, len(self._header))
        self._places = name_columns(self._header)
        if not self._places:
            raise InputError(f"{self.name} is empty. It needs a header row and the rows under it.")
        self.columns = list(self._places)
        self._rows_above, self._lines_above = len(above), sum(record.lines for record in above)
        self._width = len(self._header)
        self._splitter = Splitter(separator if self._width > 1 else NO_SEPARATOR, self._width)
        self._ends_in_text = fold(self._header[-1]) in COMMON_NAMES["text"]
        below = [record.cells for record in samples[separator][len(above) :] if any(record.cells)]
        self._padding = min((len(cells) - self._width for cells in below), default=0)
        self._spaced = self._width > 1 and all(re.match(r" \S", cell) for cell in self._header[1:])

    def checksum(self) -> str:
        return self._content.checksum()

    def blocks(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        window = Window(self._text())
        window.grow()
        window.drop(self._preamble)
        for _ in range(self._lines_above):
            window.drop_line()
        row, line = self._rows_above + 1, self._lines_above + bool(self._preamble) + 1
        places = [self._places[column] for column in columns]
        while (len(window.data) < limits.BLOCK_BYTES // 2 and window.grow()) or window.data:
            grid, problems, lines = self._well_formed(window) or self._row_by_row(window, row, line)
            yield self._tidy(make_block(grid, range(row, row + grid.height), problems), places)
            row, line = row + grid.height, line + lines

    def _well_formed(self, window: Window) -> tuple[pl.DataFrame, dict[int, str], int] | None:
        """Take the window's rows if all are strict RFC 4180 and of the header's width."""
        separator = self._splitter.separator
        if self._width > 200 or not window.data.endswith(b"\n") or len(window.data) > limits.ROW_BYTES:
            return None
        mark = rf"\x{ord(separator):02x}"
        cell = rf'(?:"[^"]*(?:""[^"]*)*"|[^"\n{mark}]*)'
        rows = rf"\A(?:(?:{cell}(?:{mark}{cell}){{{self._width - 1}}})?\n)*"
        text = pl.Series([window.data]).cast(pl.String)
        end = len(window.data) - text.str.replace(rows, "").str.len_bytes().item()
        if end * 2 < len(window.data):
            return None
        schema = dict.fromkeys(map(str, range(self._width)), pl.String)
        header = separator.join(schema).encode() + b"\n"
        grid = pl.read_csv(header + memoryview(window.data)[:end], separator=separator, schema=schema)
        lines = text.str.count_matches("\n", literal=True).item() - window.data.count(b"\n", end)
        if lines > grid.height:
            doubtful = pl.all().str.contains("\n", literal=True) & pl.all().str.contains(f"{mark}[^ \n]")
            suspects = grid.filter(pl.any_horizontal(doubtful)).fill_null("")
            if any(map(self._splitter.swallowed, suspects.iter_rows())):
                return None
        window.drop(end)
        return grid, {}, lines

    def _row_by_row(self, window: Window, row: int, line: int) -> tuple[pl.DataFrame, dict[int, str], int]:
        records = list(self._splitter.records(window, min(len(window.data), limits.BLOCK_BYTES)))
        for before, record, after in zip([None, *records], records, [*records[1:], None], strict=False):
            if len(record.cells) != self._width and not record.problem:
                self._judge(before, record, after)
        starts = list(accumulate((record.lines for record in records), initial=line))
        problems = {
            row + index: f"line {starts[index]} {record.problem}"
            for index, record in enumerate(records)
            if record.problem
        }
        cells = [self._fitted(record) for record in records]
        grid = pl.DataFrame([pl.Series(str(n), c, pl.String) for n, c in enumerate(zip(*cells, strict=True))])
        return grid, problems, starts[-1] - line

    def _judge(self, before: Record | None, record: Record, after: Record | None) -> None:
        """Mark a row of the wrong width, unless empty cells at its end are all that it lacks or adds."""
        cells, extra = record.cells, len(record.cells) - self._width
        if not "".join(cells).strip():
            return
        if extra > 0:
            if "".join(cells[self._width :]).strip() or not (self._ends_in_text or extra <= self._padding):
                record.problem = (
                    f"has {len(cells):,} fields where the header has {self._width}. "
                    f"Put a cell that holds {self._splitter.separator!r} in quotes."
                )
        elif len(cells) == 1 and _is_prose(cells[0]):
            record.problem = f"has 1 field where the header has {self._width}. Remove it, or quote its cell."
            if before and self._ends_in_text and len(before.cells) == self._width and after:
                before.problem = before.problem or BROKEN_OFF
        elif after and len(after.cells) == 1 and _is_prose(after.cells[0]):
            record.problem = BROKEN_OFF
        elif (
            after and len(after.cells) == 1 - extra and _is_prose(after.cells[0]) and not _is_prose(cells[0])
        ):
            record.problem = after.problem = BROKEN_OFF

    def _fitted(self, record: Record) -> list[str]:
        """The row at the header's width. Of a broken row only a leading id can be trusted."""
        cells = record.cells
        if record.problem:
            is_text = fold(self._header[0]) in COMMON_NAMES["text"]
            cells = [] if is_text or _is_prose(cells[0]) or len(cells) < 2 else [cells[0].strip('"')]
        return cells if len(cells) == self._width else (cells + [""] * self._width)[: self._width]

    def _tidy(self, block: pl.DataFrame, places: list[int]) -> pl.DataFrame:
        """Drop empty rows and repeats of the header, and pick the columns."""
        cells = [pl.col(str(place)) for place in range(self._width)]
        filled = pl.any_horizontal(cell.str.contains(r"[^\s\x1a]") for cell in cells).fill_null(False)
        repeat = pl.all_horizontal(
            cell.fill_null("").is_in([name, "\ufeff" + name])
            for cell, name in zip(cells, self._header, strict=True)
        ) & (self._width > 1)
        picked = [
            cells[place].str.strip_prefix(" ") if self._spaced and place else cells[place] for place in places
        ]
        if is_ours(self.columns):
            picked = [unescape(cell) for cell in picked]
        kept = block.filter((filled & ~repeat) | pl.col("problem").is_not_null())
        return kept.select(*(cell.alias(str(n)) for n, cell in enumerate(picked)), "line", "problem")


def _sample(head: bytes, separator: str) -> list[Record]:
    """The first rows, as they would be with this separator."""
    window = Window(iter([head[:SAMPLE_BYTES].decode(errors="ignore").encode() or b"\n"]))
    window.grow()
    return list(islice(Splitter(separator).records(window, SAMPLE_BYTES), limits.TITLE_ROWS + 1))


def _is_prose(cell: str) -> bool:
    return len(cell) > 64 or re.search(r"\S\s+\S|[.!?。、]\W*$", cell) is not None
