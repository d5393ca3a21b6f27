"""Writing a table, whole or not at all."""

import codecs
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from aes_triage.errors import InputError
from aes_triage.files import whole_file
from aes_triage.tables.formulas import escape

ROW_GROUP = 65_536


def write_table(frames: Iterable[pl.DataFrame], path: str | Path, *, exact: Collection[str] = ()) -> None:
    """Stream frames of one schema to a .csv, .jsonl or .parquet file.

    The bytes do not depend on where one frame ends and the next begins. In a CSV file no cell
    runs as a formula; the columns in `exact` are altered only where one really would.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".jsonl", ".parquet"):
        raise InputError(f"Cannot write {path}. Name a file that ends in .csv, .jsonl or .parquet.")
    with whole_file(path) as partial:
        if suffix == ".csv":
            _write_csv(frames, partial, exact)
        elif suffix == ".jsonl":
            _write_jsonl(frames, partial)
        else:
            _write_parquet(iter(frames), partial)


def _write_csv(frames: Iterable[pl.DataFrame], path: Path, exact: Collection[str]) -> None:
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)
        for index, frame in enumerate(frames):
            if index == 0:
                file.write(_csv_rows(pl.DataFrame([frame.columns], orient="row"), ()))
            file.write(_csv_rows(frame, exact))


def _csv_rows(frame: pl.DataFrame, exact: Collection[str]) -> bytes:
    cells = (
        escape(pl.nth(index).cast(pl.String), exact=name in exact).alias(name)
        for index, (name, dtype) in enumerate(frame.schema.items())
        if dtype in (pl.String, pl.Categorical, pl.Enum)
    )
    return frame.with_columns(cells).write_csv(include_header=False).encode()


def _write_jsonl(frames: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for frame in frames:
            file.write(frame.write_ndjson().encode())


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    from polars.io.plugins import register_io_source

    first = next(frames, pl.DataFrame())
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        # polars would wrap the caller's error in one of its own.
        try:
            yield from _row_groups(chain([first], frames))
        except BaseException as error:
            failures.append(error)

    register_io_source(source, schema=first.schema).sink_parquet(path.absolute(), row_group_size=ROW_GROUP)
    if failures:
        raise failures[0]


def _row_groups(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    held = pl.DataFrame()
    for frame in frames:
        held = held.vstack(frame) if held.width else frame
        while held.height >= ROW_GROUP:
            yield held.head(ROW_GROUP).rechunk()
            held = held.slice(ROW_GROUP)
    yield held.rechunk()
