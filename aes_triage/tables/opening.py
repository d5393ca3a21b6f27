"""Telling a table's format from its first bytes, so that a wrong or missing suffix does no harm."""

import re
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

import polars as pl

from aes_triage.errors import InputError
from aes_triage.progress import printable
from aes_triage.tables.columns import fold
from aes_triage.tables.content import Content, Text, find_encoding, wrong_encoding
from aes_triage.tables.delimited import DelimitedTable
from aes_triage.tables.folder import FolderTable
from aes_triage.tables.frames import FrameTable, ParquetTable
from aes_triage.tables.table import Table

Source = str | Path | pl.DataFrame

TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *(f"{suffix}.gz" for suffix in TEXT_SUFFIXES), ".parquet", ".xlsx")

OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"%PDF": "a PDF",
    b"{\\rtf": "a rich text document",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"ARROW1": "an Arrow file",
}


def open_table(
    source: Source, *, encoding: str | None = None, expect: Iterable[str | None] = (), lenient: bool = False
) -> Table:
    """Open a file, a folder of .txt files, standard input ("-") or a DataFrame.

    `expect` holds the column names that the user gave, which help to find the header under title rows.
    `lenient` replaces a table's undecodable bytes, for a caller that needs none of its free text.
    """
    names, errors = [name for name in expect if name], "replace" if lenient else "strict"
    table = FrameTable(source) if isinstance(source, pl.DataFrame) else _open(source, encoding, errors, names)
    table.claimed = frozenset(map(fold, names))
    return table


def _open(source: str | Path, encoding: str | None, errors: str, names: Collection[str]) -> Table:
    codec = find_encoding(encoding)
    if str(source) == "-":
        return _open_content(Text(Content.spool("standard input", sys.stdin.buffer), codec, errors), names)
    path, name = Path(source), printable(source)
    try:
        opened = FolderTable(name, path, codec) if path.is_dir() else Content.of_file(name, path)
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read ({error.strerror}). Check the path.") from None
    table = opened if isinstance(opened, Table) else _open_content(Text(opened, codec, errors), names)
    table.path = path if path.is_dir() or path.is_file() else None
    return table


def _open_content(text: Text, expect: Collection[str]) -> Table:
    content = text.content
    magic = content.read_at(0, 8)
    if magic.startswith(b"PAR1"):
        return ParquetTable(content)
    if magic.startswith(b"PK\x03\x04"):
        from aes_triage.tables.workbook import WorkbookTable

        return WorkbookTable(content, expect)
    for start, kind in OTHER_FORMATS.items():
        if magic.startswith(start):
            raise InputError(f"{content.name} is {kind}. Save it as CSV, .xlsx, JSONL or Parquet.")
    return _open_text(text, expect)


def _open_text(text: Text, expect: Collection[str]) -> Table:
    name, head = text.content.name, next(text.chunks())
    if head[:40].split(b"\n")[0].count(b"\0") > 2:
        raise InputError(f"{name}: {wrong_encoding(text.encoding)}")
    if re.match(rb'\s*+(?:\[\s*+[{\]]|\{ *\n\s*+")', head):
        raise InputError(f"{name} is one JSON document. Write one object on each line, as jq -c '.[]' does.")
    named_jsonl = re.search(r"\.(?:jsonl|ndjson)(?:\.gz)?$", name, re.IGNORECASE) and b"{" in head
    if named_jsonl or re.match(rb'(?:\s*+(?:#|//|```).*+)*+\s*+\{\s*+["}]', head):
        from aes_triage.tables.jsonl import JsonlTable

        return JsonlTable(text)
    return DelimitedTable(text, head, expect)
