"""Tables whose columns have types: Parquet files and polars DataFrames."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from aes_triage.errors import InputError
from aes_triage.tables.columns import check_width, listed
from aes_triage.tables.content import Content
from aes_triage.tables.table import Table, make_block

BLOCK_ROWS = 16_384


class FrameTable(Table):
    name = "the DataFrame"

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame, self.columns = frame, frame.columns
        check_width(self.name, frame.width)

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for part in self._frame.select(pl.exclude(pl.Object, pl.Binary)).iter_slices(BLOCK_ROWS):
            digest.update(part.write_ndjson().encode())
        return digest.hexdigest()

    def _parts(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._frame.iter_slices(BLOCK_ROWS)

    def blocks(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        row = 1
        for part in self._parts(columns):
            yield make_block((self._as_text(part[name]) for name in columns), range(row, row + part.height))
            row += part.height

    def _as_text(self, series: pl.Series) -> pl.Series:
        """A float column is often whole numbers with gaps, so 7.0 is 7 and NaN is empty."""
        if series.dtype.is_float():
            return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        try:
            if not series.dtype.is_nested():
                return series.cast(pl.String)
        except pl.exceptions.PolarsError:
            pass
        raise InputError(
            f"{self.name}: column {listed([series.name])} is of type {series.dtype.base_type()}. "
            "Use a column of text or numbers."
        )


class ParquetTable(FrameTable):
    format = "parquet"

    def __init__(self, content: Content) -> None:
        self.name, self._content = content.name, content
        with self._readable():
            source = content.path.absolute() if content.path else content.read_at(0, -1)
            self._scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            self.columns = self._scan.collect_schema().names()
        check_width(self.name, len(self.columns))

    def checksum(self) -> str:
        return self._content.checksum()

    def _parts(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        chosen = pl.nth([self.columns.index(column) for column in columns] or [0])
        # polars would hold a row group for each core, and one group of essays can take 200 MB.
        os.environ.setdefault("POLARS_ROW_GROUP_PREFETCH_SIZE", "1")
        with self._readable():
            yield from self._scan.select(chosen).collect_batches(chunk_size=BLOCK_ROWS)

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError:
            raise InputError(f"{self.name} is a cut-off or damaged Parquet file. Copy it again.") from None
