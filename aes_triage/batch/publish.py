"""The second pass over a run: from its chunks and a policy to the files that people read."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from aes_triage.decisions.decide import decide
from aes_triage.decisions.reasons import UNSCORED
from aes_triage.decisions.yardstick import Yardstick
from aes_triage.files import checksum
from aes_triage.reporting.pages import write_run_page
from aes_triage.runs.human import BEYOND_SCALE
from aes_triage.runs.record import write_json
from aes_triage.runs.report import build_report
from aes_triage.runs.review import write_review
from aes_triage.runs.run import Run, write_frame
from aes_triage.runs.scores import UNCERTAINTIES, chunk_columns, scores_of
from aes_triage.tables import write_table

DECISIONS = pl.Series(["accept", "defer"], dtype=pl.Enum(["accept", "defer"]))
NARROW = ["prompt", "level", "guard", "length", *UNCERTAINTIES]
"""The columns of the chunks that are held for the whole run at once."""


@dataclass(frozen=True)
class Outcome:
    decisions: pl.DataFrame
    """The columns that `Run.items` adds to the chunks."""
    report: dict[str, Any]

    @property
    def to_review(self) -> pl.Series:
        return (self.decisions["reason"].is_not_null() | self.decisions["audit"]).arg_true()


def apply_policy(run: Run) -> Outcome:
    """Decide every item under the run's latest policy. Nothing is written."""
    record, policy = run.record, run.record.policy
    yardstick = Yardstick(run.prompts, policy)
    blocks = run.blocks([*NARROW, "probabilities", "human", "human_score", "problem", "id", "group"])
    items = pl.concat(_narrow(block, yardstick) for block in blocks)
    yardstick.check(items["prompt"].drop_nulls().unique())
    unfit = [] if policy.allow_unfit else record.unfit
    held_out = run.held_out(yardstick)
    decisions = decide(items, held_out, policy, unfit, record.reading.checksum)
    items = items.hstack(decisions.items).with_columns(
        repeated_id=_repeated(items["id"]),
        decision=pl.lit(DECISIONS).gather(pl.col("reason").is_not_null().cast(pl.UInt32)),
        scored=~pl.col("reason").is_in(list(UNSCORED)).fill_null(False),
    )
    report = build_report(items, held_out, decisions, yardstick, record)
    return Outcome(
        items.drop(*NARROW, "id", "group", "unreadable", "beyond_scale").with_row_index("row"), report
    )


def _narrow(block: pl.DataFrame, yardstick: Yardstick) -> pl.DataFrame:
    hashed = pl.when(pl.col("id").is_not_null()).then(pl.col("id").hash())
    narrow = block.select(
        *NARROW, pl.col("group").cast(pl.Categorical), id=hashed, unreadable=pl.col("problem").is_not_null()
    )
    beyond = block.select(beyond_scale=BEYOND_SCALE)
    measured = pl.concat([narrow, beyond, yardstick.measure(block)], how="horizontal")
    return measured.with_columns(pl.col("wrong") | pl.col("beyond_scale"))


def _repeated(ids: pl.Series) -> pl.Series:
    """Found by sorting, which takes a fraction of the memory of a hash table."""
    ordered = ids.drop_nulls().sort()
    return ids.is_in(ordered.filter(ordered == ordered.shift()).unique().implode()).fill_null(False)


def publish(run: Run, outcome: Outcome, to_review: pl.Series | None) -> Path | None:
    """Write the results, report.json last, and mark the run finished. Returns the review file, if any.

    The review file needs another pass over the input, so the other files are written meanwhile.
    """
    write_frame(outcome.decisions, run.kept("decisions.parquet"))
    run.report = outcome.report
    with ThreadPoolExecutor(1) as beside:
        review = None if to_review is None else beside.submit(write_review, run, to_review)
        blocks = run.blocks(chunk_columns(run.record), outcome.decisions)
        scores = (scores_of(block.lazy(), run.record).collect() for block in blocks)
        write_table(scores, run.scores_path, exact=("id",))
        write_run_page(run, include_text=run.record.report_text)
    path = review.result() if review else None
    if path:
        run.record.reviews[path.name] = checksum(path)
    write_json(outcome.report, run.folder / "report.json")
    run.record.finished = datetime.now(UTC).isoformat(timespec="seconds")
    run.record.save(run.folder)
    return path
