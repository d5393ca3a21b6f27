"""A run folder, opened for reading."""

import io
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from aes_triage.decisions.yardstick import Yardstick
from aes_triage.errors import InputError
from aes_triage.files import checksum, locked, whole_file
from aes_triage.inference.model import Prompt
from aes_triage.runs.record import Record, damaged, read_record
from aes_triage.runs.scores import CARRIED, scores_of
from aes_triage.tables import Table, open_table

BLOCK_ROWS = 16_384


@dataclass
class Run:
    """The results of scoring one input. `open_run` opens an existing one."""

    folder: Path
    record: Record = field(repr=False)

    @property
    def name(self) -> str:
        """The folder's name: while `score` still works in a hidden one, the name that it will get."""
        return re.sub(r"^\.(.+)\.partial$", r"\1", self.folder.resolve().name)

    @property
    def prompts(self) -> list[Prompt]:
        """The model's prompts, each with its name, scale and training counts."""
        return self.record.prompts

    @cached_property
    def report(self) -> dict[str, Any]:
        """The content of report.json."""
        return dict(json.loads((self.folder / "report.json").read_bytes()))

    @property
    def scores(self) -> pl.DataFrame:
        """The whole scores file, with its types."""
        return scores_of(self.items(), self.record).collect()

    @property
    def scores_path(self) -> Path:
        return self.folder / f"scores.{self.record.scores_format}"

    def kept(self, name: str) -> Path:
        """The path of a file that the run keeps for later commands."""
        return self.folder / "kept" / name

    def chunk_path(self, index: int) -> Path:
        return self.kept("chunks") / f"{index:06}.parquet"

    def chunk_paths(self) -> list[Path]:
        return [self.chunk_path(index) for index in range(len(self.record.chunks))]

    def items(self) -> pl.LazyFrame:
        """A row for each input row, in order. Select only what you need: `probabilities` is large.

        - `row` (from 0), `line` (in the input), `id`, `group`, `problem` (why it is unreadable).
        - `prompt` indexes `prompts`; `level` and `human` index that prompt's scale. `typed_prompt` and
          `human_score` are as the input gave them, and `carried:NAME` are its carried columns.
        - `probabilities`, `expected_score`, `confidence`, `total_uncertainty`, `data_uncertainty`,
          `model_uncertainty`, `length` (tokens), `characters`, `guard`. Guarded items have these too.
        - `risk` is the probability that the score is wrong: beyond the tolerance, or across the pass mark if
          there is one, and then `other_side` repeats it. `wrong` is whether the human score says so.
        - `decision`, `reason`, `audit`, `repeated_id`; `scored` (the scores file shows a score) and
          `eligible` (some threshold would accept it).
        """
        return pl.concat(
            [_scan(self.chunk_paths()), _scan([self.kept("decisions.parquet")])], how="horizontal"
        )

    def blocks(self, columns: Sequence[str], beside: pl.DataFrame | None = None) -> Iterator[pl.DataFrame]:
        """Columns of the chunks, a bounded number of rows at a time, with the same rows of `beside`."""
        step, row = max(1, BLOCK_ROWS // self.record.chunk_rows), 0
        paths = self.chunk_paths()
        for start in range(0, len(self.record.chunks), step):
            block = _scan(paths[start : start + step]).select(columns).collect()
            yield block if beside is None else block.hstack(beside.slice(row, len(block)))
            row += len(block)

    def held_out(self, yardstick: Yardstick | None = None) -> pl.DataFrame:
        """The model's held-out predictions, with `confidence`, `risk` and `wrong` as in `items`."""
        held_out = read_frame(self.kept("held_out.parquet"))
        measured = (yardstick or Yardstick(self.prompts, self.record.policy)).measure(held_out)
        return held_out.drop("probabilities").hstack(measured)

    def texts(self, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """`row`, `text` and any other columns of the input, in batches. A changed input is refused.

        A run of a DataFrame or of standard input keeps its own texts, but only the carried columns.
        """
        names = {f"{CARRIED}{name}": name for name in columns}
        if self.record.input_paths:
            wanted = {key: self.record.reading.columns[key] for key in ("id", "text")} | names
            batches = self.table.batches(wanted)
        elif missing := [name for name in columns if name not in self.record.reading.carried]:
            raise InputError(
                f'{self.folder} did not keep column "{missing[0]}". Score with --carry {missing[0]}.'
            )
        else:
            batches = (read_frame(path) for path in self.chunk_paths())
        row = 0
        for batch in batches:
            yield batch.select("text", *names).with_row_index("row", row).rename(names)
            row += len(batch)

    def check_input(self) -> None:
        """Raise now if `texts` would."""
        if self.record.input_paths:
            _ = self.table

    @cached_property
    def table(self) -> Table:
        """The input file, checked to be as it was when scored."""
        reading = self.record.reading
        expect = [name for name in (*reading.columns.values(), *reading.carried) if name]
        home = self.folder.resolve()
        for path in dict.fromkeys(Path(os.path.normpath(home / path)) for path in self.record.input_paths):
            if path.exists():
                table = open_table(path, encoding=reading.encoding, expect=expect)
                if table.checksum() == reading.checksum:
                    return table
        raise InputError(
            f"{self.record.input_paths[0]} has moved or changed since it was scored, and {self.folder} reads "
            "its texts from there. Put it back, or pass --input FILE to say where it is now."
        )


def _scan(paths: list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False)


def input_paths(path: Path, folder: Path) -> list[str]:
    """Two ways to an input, so that it is found when the run moves alone and when both move together."""
    path, folder = path.resolve(), folder.resolve()
    return [str(path), *([os.path.relpath(path, folder)] if path.drive == folder.drive else [])]


def _folder_of(run: Run | str | Path) -> Path:
    return run.folder if isinstance(run, Run) else Path(run)


@contextmanager
def changing(run: Run | str | Path, *, input: str | Path | None, unfinished: bool = False) -> Iterator[Run]:
    """Open a run, and keep other processes from writing it."""
    read_record(_folder_of(run))
    with locked(_folder_of(run)):
        yield open_run(run, input=input, unfinished=unfinished)


def open_run(run: Run | str | Path, *, input: str | Path | None = None, unfinished: bool = False) -> Run:
    """Open a run folder. `input` is where its input lies now, if that has moved."""
    folder = _folder_of(run)
    opened = Run(folder, read_record(folder))
    if not opened.record.finished and not unfinished:
        words = shlex.join([str(folder), *opened.record.policy.options()])
        raise InputError(f"{folder} is unfinished. Complete it with: aes-triage triage {words}")
    for name, expected in opened.record.kept.items():
        if not (folder / name).is_file() or checksum(folder / name) != expected:
            raise damaged(folder, name)
    if input is not None and opened.record.input_paths:
        opened.record.input_paths = input_paths(Path(input), folder)
    return opened


def read_frame(path: Path) -> pl.DataFrame:
    return _scan([path]).collect()


def write_frame(frame: pl.DataFrame, path: Path) -> None:
    """Keep a frame, whole or not at all. Python does the writing, so that a full disk is a plain OSError."""
    content = io.BytesIO()
    frame.write_parquet(content, compression="lz4", statistics=False)
    with whole_file(path) as partial:
        partial.write_bytes(content.getbuffer())
