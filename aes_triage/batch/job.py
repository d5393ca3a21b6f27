"""Scoring one input into one run folder, so that a crash at any moment costs only the chunks under way.

The work goes on in a hidden sibling of the folder, which takes the folder's name once it is whole.
"""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from aes_triage.batch.places import Place, check_usable
from aes_triage.batch.publish import apply_policy, publish
from aes_triage.batch.reading import Columns, Input
from aes_triage.decisions.policy import Policy
from aes_triage.decisions.yardstick import Yardstick
from aes_triage.errors import InputError
from aes_triage.files import checksum, locked, set_aside, whole_file
from aes_triage.inference.model import Graph, Model
from aes_triage.progress import log, task
from aes_triage.runs.record import RECORD, Record, read_record
from aes_triage.runs.run import BLOCK_ROWS, Run, input_paths, write_frame

if TYPE_CHECKING:
    from aes_triage.batch.engine import Engine

CHUNK_ROWS = 4096
SLOW_CHUNK_ROWS = 256
"""For a neural network on a CPU, so that little is lost in a crash."""


@dataclass
class Job:
    """What the inputs of one command share."""

    model: Model
    policy: Policy
    columns: Columns
    device: str
    graph: str | None
    scheduler: str | None
    format: str | None
    chunk_rows: int | None
    report_text: bool

    @cached_property
    def engine(self) -> Engine:
        """Started only when there is something to score."""
        if self.scheduler:
            from aes_triage.batch.cluster import ClusterEngine

            return ClusterEngine(self.model, self.device, self.graph, self.scheduler)
        from aes_triage.batch.engine import LocalEngine

        return LocalEngine(self.model, self.device, self.graph)

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.close()

    def run(self, place: Place) -> tuple[Run, bool]:
        """The finished run of this input, and whether it is new."""
        opened = Input(place.source, self.columns, self.model)
        check_usable(place)
        folder = place.folder.resolve() if place.folder.is_symlink() else place.folder
        with locked(folder):
            if done := self._finished(place, opened):
                return done, False
            work = Run(folder.with_name(f".{folder.name}.partial"), self._record(opened, folder))
            work.table = opened.table
            self._complete(work, opened)
            set_aside(folder)
            work.folder.rename(folder)
        return Run(place.folder, work.record), True

    def _finished(self, place: Place, opened: Input) -> Run | None:
        """In an inbox, a run that `triage` has decided again still counts as done."""
        if not (record := _earlier(place.folder)):
            return None
        run = Run(place.folder, record)
        policies = [record.policy, record.policies[0]] if place.in_inbox else [record.policy]
        same = (
            record.reading == opened.reading
            and record.model["checksum"] == self.model.checksum
            and self.device in ("auto", record.device)
            and self.graph in (None, record.model["graph"])
            and self.policy in policies
            and (record.scores_format, record.report_text)
            == (self.format or opened.table.format, self.report_text)
        )
        if not (
            same and record.finished and run.scores_path.exists() and (run.folder / "report.json").exists()
        ):
            return None
        if record.input_paths and opened.table.path:
            paths = input_paths(opened.table.path, run.folder)
            if paths != record.input_paths:
                record.input_paths = paths
                record.save(run.folder)
        return run

    def _record(self, opened: Input, folder: Path) -> Record:
        model, graph, table = self.model, self.engine.graph, opened.table
        return Record(
            input=table.name,
            input_paths=input_paths(table.path, folder) if table.path else [],
            reading=opened.reading,
            model={
                "path": str(model.folder),
                "checksum": model.checksum,
                "method": model.method,
                "graph": graph.name,
                "demonstration": model.demonstration,
            },
            prompts=[replace(prompt, limits={}) for prompt in model.prompts],
            unfit=[] if model.demonstration else [index for index, unfit in enumerate(graph.unfit) if unfit],
            device=graph.device,
            hardware=self.engine.hardware,
            chunk_rows=self.chunk_rows or _chunk_rows(model, graph),
            scores_format=self.format or table.format,
            report_text=self.report_text,
            policies=[self.policy],
        )

    def _complete(self, work: Run, opened: Input) -> None:
        resumed = _prepare(work)
        try:
            with whole_file(work.kept("held_out.parquet")) as copy:
                shutil.copyfile(self.model.held_out_path(self.engine.graph), copy)
            log.info(f"Scoring {opened.table.name} on {self.engine.hardware}.")
            self._score(work, opened)
            kept = [work.kept("held_out.parquet"), *work.chunk_paths()]
            work.record.kept = {path.relative_to(work.folder).as_posix(): checksum(path) for path in kept}
            outcome = apply_policy(work)
            publish(work, outcome, outcome.to_review)
            opened.check_unchanged(fully=True)
        except InputError:
            if not resumed:
                shutil.rmtree(work.folder)
            raise

    def _score(self, work: Run, opened: Input) -> None:
        from aes_triage.batch.engine import score_chunks

        def missing() -> Iterator[tuple[int, pl.DataFrame]]:
            chunks = opened.chunks(work.record.chunk_rows, Yardstick(work.prompts, self.policy))
            for index, chunk in enumerate(chunks):
                work.record.chunks.append(len(chunk))
                if work.chunk_path(index).exists():
                    advance(len(chunk))
                else:
                    yield index, chunk

        with task(f"Scoring {opened.table.name}") as advance:
            for index, chunk in score_chunks(self.engine, missing()):
                write_frame(chunk.drop("text") if work.record.input_paths else chunk, work.chunk_path(index))
                advance(len(chunk))


def _chunk_rows(model: Model, graph: Graph) -> int:
    """The scorer works a prompt at a time, so many prompts need larger chunks."""
    if graph.device == "cpu" and model.encoder not in (None, "none"):
        return SLOW_CHUNK_ROWS
    return min(max(CHUNK_ROWS, 128 * len(model.prompts)), BLOCK_ROWS)


def _earlier(folder: Path) -> Record | None:
    try:
        return read_record(folder)
    except InputError:
        return None


def _chunks_depend_on(record: Record) -> tuple[object, ...]:
    model = record.model["checksum"], record.model["graph"]
    return record.reading, model, record.device, record.chunk_rows, record.version, bool(record.input_paths)


def _prepare(work: Run) -> int:
    """Clear the hidden folder, but for the chunks of an attempt at the same job. Returns their number."""
    earlier = _earlier(work.folder)
    if work.folder.exists() and not (
        earlier and _chunks_depend_on(earlier) == _chunks_depend_on(work.record)
    ):
        shutil.rmtree(work.folder)
    work.kept("chunks").mkdir(parents=True, exist_ok=True)
    work.record.save(work.folder)
    for leftover in work.folder.iterdir():
        if leftover.is_file() and leftover.name != RECORD:
            leftover.unlink()
    if kept := len(list(work.kept("chunks").glob("[0-9]*.parquet"))):
        log.info(f"Resuming, with {kept:,} chunks already scored.")
    return kept
