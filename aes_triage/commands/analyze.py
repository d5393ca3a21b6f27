"""`analyze`: what kinds of text the model is unsure about."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from aes_triage.analysis.examine import examine
from aes_triage.analysis.lists import write_lists
from aes_triage.analysis.own_patterns import read_patterns
from aes_triage.analysis.patterns import PATTERNS
from aes_triage.analysis.proposals import MOST_PROPOSED, choose
from aes_triage.analysis.report import make_report
from aes_triage.analysis.selection import select
from aes_triage.decisions.policy import parse_share
from aes_triage.errors import InputError
from aes_triage.files import locked, whole_folder
from aes_triage.runs.record import write_json
from aes_triage.runs.run import Run, open_run
from aes_triage.tables import Source

REPORT = "analysis.json"
LEAST_SAMPLE = 100


@dataclass
class Analysis:
    """What `analyze` found."""

    folder: Path
    report: dict[str, Any] = field(repr=False)
    """The content of analysis.json."""
    proposed: pl.DataFrame = field(repr=False)
    """`row` (from 0), `id` and `model_uncertainty` of the items to score next, the best first."""


def analyze(
    run: Run | str | Path,
    *,
    top: float | str = "5%",
    patterns: Source | None = None,
    propose: int = 100,
    sample: int = 8000,
    out: str | Path | None = None,
    seed: int = 0,
    input: str | Path | None = None,
) -> Analysis:
    """Compare the `top` share of most and of least uncertain items of a run, pattern by pattern.

    `patterns` is a file or DataFrame of further patterns, each with a `name` and either a `regex` or the
    input's `column` of flags. `propose` items are listed for scoring next. Errors are compared on at most
    `sample` items, and each set on a quarter of that.

    The results go to `out`, by default the folder `analysis` in the run. An earlier one moves aside.
    """
    share = _checked(top, propose, sample)
    opened = open_run(run, input=input)
    folder = opened.folder / "analysis" if out is None else Path(out).resolve()
    if folder.exists() and not (folder / REPORT).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an analysis. Pass another --out.")
    sought = [*PATTERNS, *(() if patterns is None else read_patterns(patterns))]
    with locked(folder):
        selection = select(opened, share, sample, propose, seed)
        examined = examine(opened, selection.items, sought)
        proposed = choose(examined.items, propose)
        report = make_report(opened, selection, examined) | {"seed": seed, "proposed": len(proposed)}
        with whole_folder(folder) as partial:
            write_lists(opened, examined, proposed, partial)
            write_json(report, partial / REPORT)
    return Analysis(folder, report, proposed)


def _checked(top: float | str, propose: int, sample: int) -> float:
    if not 0 < (share := parse_share(top)) <= 0.5:
        raise InputError(
            f'--top "{top}" is not a share above 0 and up to a half. Give one such as 5% or 0.05.'
        )
    if not 0 <= propose <= MOST_PROPOSED:
        raise InputError(f"--propose must lie between 0 and {MOST_PROPOSED:,}.")
    if sample < LEAST_SAMPLE:
        raise InputError(f"--sample must be at least {LEAST_SAMPLE}.")
    return share
