"""Excel workbooks (.xlsx)."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import islice

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from aes_triage.errors import InputError
from aes_triage.tables import limits
from aes_triage.tables.columns import listed
from aes_triage.tables.content import Content
from aes_triage.tables.grid import GridTable, header_rank
from aes_triage.tables.table import make_block

BLOCK_ROWS = 2048


class WorkbookTable(GridTable):
    def __init__(self, content: Content, expect: Collection[str]) -> None:
        self.name, self._content = content.name, content
        sheets = self._load()
        heads = {name: list(islice(_rows(sheet), limits.TITLE_ROWS + 1)) for name, sheet in sheets.items()}
        ranks = {name: header_rank(rows, expect) for name, rows in heads.items() if rows}
        if not ranks:
            raise InputError(f"{self.name} is empty. It needs a header row and the rows under it.")
        best = max(ranks, key=lambda name: ranks[name][0])
        rivals = [name for name in ranks if ranks[name][0][0] >= min(2, ranks[best][0][0])]
        if len(rivals) > 1:
            raise InputError(
                f"{self.name} has a table on more than one sheet: {listed(rivals)}. "
                "Save each as its own file, or hide the other sheets."
            )
        self._sheet, self._rows_above = sheets[best], ranks[best][1] + 1
        self.set_header(heads[best][self._rows_above - 1])

    def checksum(self) -> str:
        return self._content.checksum()

    def _load(self) -> dict[str, CalamineSheet]:
        try:
            with zipfile.ZipFile(self._content.file) as archive:
                archive.getinfo("xl/workbook.xml")
                self._check_size(archive)
            self._content.file.seek(0)
            book = CalamineWorkbook.from_filelike(self._content.file)
            return {
                sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            }
        except CalamineError, zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, EOFError, OSError:
            raise InputError(
                f"{self.name} is a zip file or a damaged .xlsx workbook. Unpack it, or save it again."
            ) from None

    def _check_size(self, archive: zipfile.ZipFile) -> None:
        """The reader holds the whole grid, with a copy of each shared string, so measure that first."""
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        size, cells = sum(part.file_size for part in parts), 0
        if size <= limits.WORKBOOK_BYTES:
            shared = next((archive.read(p) for p in parts if p.filename.endswith("sharedStrings.xml")), b"")
            lengths = pl.Series(map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:]), dtype=pl.Int64)
            copies = 0
            for part in parts:
                if "worksheets/" in part.filename:
                    xml = pl.Series([archive.read(part).decode(errors="replace")])
                    cells += _grid_cells(xml)
                    used = _matches(xml, r"""t=["']s["'][^<]*<[\w:]*v>\d+""").str.extract(r"(\d+)$")
                    used = used.cast(pl.Int64, strict=False)
                    copies += int(lengths.gather(used.filter(used < len(lengths))).sum())
            size = max(size, copies)
        if size > limits.WORKBOOK_BYTES or cells > limits.WORKBOOK_CELLS:
            raise InputError(
                f"{self.name} holds over {limits.WORKBOOK_BYTES // limits.MB} MB or spans over "
                f"{limits.WORKBOOK_CELLS:,} cells, the limits for a workbook. Save it as CSV UTF-8."
            )

    def blocks(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        rows, first = islice(_rows(self._sheet), self._rows_above, None), self._rows_above + 1
        while part := list(islice(rows, BLOCK_ROWS)):
            cells = (pl.Series(column, dtype=pl.String) for column in zip(*part, strict=True))
            yield self.items(make_block(cells, range(first, first + len(part))), columns)
            first += len(part)


def _matches(xml: pl.Series, pattern: str) -> pl.Series:
    return xml.str.extract_all(pattern).explode().drop_nulls()


def _grid_cells(xml: pl.Series) -> int:
    """The area from A1 to the farthest cell that holds something."""
    places = _matches(xml, r"""\br=["'][A-Za-z]+\d+["'](?:[^>]*[^/>])?>""").str.slice(3)
    if places.is_empty():
        return 0
    rows = places.str.extract(r"(\d+)").cast(pl.Float64).max()
    letters = places.str.extract(r"^([A-Za-z]+)").str.to_uppercase().unique()
    width = max(sum(26**n * (ord(c) - 64) for n, c in enumerate(reversed(name[:8]))) for name in letters)
    return width * int(min(float(str(rows)), 1e12))


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    if sheet.height:
        for row in sheet.iter_rows():
            yield [_as_text(value) for value in row]


def _as_text(value: object) -> str:
    """Excel stores every number as a float, and shows 15 digits of it."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, float):
        exact = value.is_integer() and abs(value) <= 2**53
        return str(int(value)) if exact else format(Decimal(f"{value:.15g}"), "f")
    return str(value).upper()
