"""Reading and writing users' files. docs/files.md describes the formats and limits."""

from aes_triage.tables.numbers import parse_numbers
from aes_triage.tables.opening import TABLE_SUFFIXES, Source, open_table
from aes_triage.tables.table import Table
from aes_triage.tables.writing import write_table

__all__ = ["TABLE_SUFFIXES", "Source", "Table", "open_table", "parse_numbers", "write_table"]
