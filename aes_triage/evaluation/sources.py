"""Opening what `evaluate` is given. A run, and its scores file, also know their scales and tolerances."""

from pathlib import Path

import polars as pl

from aes_triage.decisions.policy import make_policy
from aes_triage.decisions.yardstick import Yardstick
from aes_triage.per_prompt import Given
from aes_triage.runs.record import RECORD
from aes_triage.runs.run import Run, open_run
from aes_triage.runs.scores import scores_of
from aes_triage.tables import Source, Table, open_table
from aes_triage.tables.columns import fold, machine_column


def open_source(
    source: Source | Run, named: list[str], encoding: str | None, tolerance: Given
) -> tuple[Table, Yardstick | None]:
    """The table, and for a run the yardstick to which its confidences refer."""
    if isinstance(source, Run) or (
        not isinstance(source, pl.DataFrame) and (Path(source) / RECORD).is_file()
    ):
        run = open_run(source)
        names = [prompt.name for prompt in run.prompts]
        policy = run.record.policy if tolerance in (None, []) else make_policy(names, tolerance=tolerance)
        yardstick = Yardstick(run.prompts, policy)
        return _run_table(run, yardstick, named), yardstick
    table = open_table(source, encoding=encoding, expect=named)
    if table.path and machine_column(table.columns) and (table.path.parent / RECORD).is_file():
        run = open_run(table.path.parent)
        return table, Yardstick(run.prompts, run.record.policy)
    return table, None


def _run_table(run: Run, yardstick: Yardstick, named: list[str]) -> Table:
    """The run's scores, with confidences for this tolerance, and named columns that only its input has."""
    blocks = run.blocks(["prompt", "level", "human", "probabilities"])
    confidence = pl.concat(yardstick.measure(block)["confidence"] for block in blocks)
    scores = (
        scores_of(run.items().with_columns(confidence), run.record).drop("id", "reason", "note").collect()
    )
    if absent := list(
        {fold(name): name for name in named if fold(name) not in map(fold, scores.columns)}.values()
    ):
        scores = scores.hstack(pl.concat(batch.select(absent) for batch in run.texts(absent)))
    table = open_table(scores)
    table.name, table.unit = str(run.folder), "item"
    return table
