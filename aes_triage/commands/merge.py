"""Take people's scores back into a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from aes_triage.runs.final import merged_so_far, settle, summarize, write_final, write_reviewed
from aes_triage.runs.record import write_json
from aes_triage.runs.returns import combine, read_returns
from aes_triage.runs.review import review_files
from aes_triage.runs.run import Run, changing, write_frame
from aes_triage.runs.scores import prompt_name
from aes_triage.tables import Source


@dataclass
class Merged:
    run: Run
    report: dict[str, Any] = field(repr=False)
    """The content of merge.json: counts of `machine`, `human` and `open`, and the `audit`."""

    @property
    def final(self) -> pl.DataFrame:
        """The rows of final.csv, with their types."""
        settled = settle(self.run, merged_so_far(self.run)).select("final_score", "source")
        return (
            self.run.items()
            .select("id", prompt_name(self.run.prompts).alias("prompt"))
            .collect()
            .hstack(settled)
        )


def merge(
    run: Run | str | Path,
    reviewed: Source | Sequence[Source] = (),
    *,
    replace: bool = False,
    beyond_scale: bool = False,
    score_column: str | None = None,
    encoding: str | None = None,
    input: str | Path | None = None,
) -> Merged:
    """Write final.csv from a run and filled-in review files, and judge the audit.

    `reviewed` is one or several files or DataFrames with `review_key` and `human_score`, in any order and
    partly filled; by default, the edited review files in the run folder. Scores add up over calls. One that
    differs from an earlier call's is refused unless `replace` is set. A refusal writes nothing.
    `beyond_scale` takes scores a little past the ends of the model's scale, such as 0 for a blank answer.
    """
    with changing(run, input=input) as opened:
        sources: Sequence[Source] = (
            [reviewed] if isinstance(reviewed, str | Path | pl.DataFrame) else reviewed
        )
        returned = merged_so_far(opened)
        if sources := sources or review_files(opened)[1]:
            returned = combine(
                returned, read_returns(opened, sources, score_column, encoding, beyond_scale), replace=replace
            )
        settled = settle(opened, returned)
        report = summarize(opened, settled)
        write_frame(returned, opened.kept("returned.parquet"))
        write_final(opened, settled)
        write_reviewed(opened, settled)
        write_json(report, opened.folder / "merge.json")
    return Merged(opened, report)
