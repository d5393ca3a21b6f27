"""Decide a run again under another policy, without scoring again."""

from datetime import datetime
from itertools import count
from pathlib import Path

import polars as pl

from aes_triage.batch.publish import apply_policy, publish
from aes_triage.decisions.policy import FIELDS, RULES, Policy, make_policy
from aes_triage.per_prompt import Given
from aes_triage.progress import log
from aes_triage.runs.final import MERGE_FILES, merged_so_far
from aes_triage.runs.review import review_files, rows_in
from aes_triage.runs.run import Run, changing


def triage(
    run: Run | str | Path,
    *,
    defer_below: float | str | None = None,
    max_error: float | str | None = None,
    review_budget: int | float | str | None = None,
    rank_by: str = "confidence",
    tolerance: Given = None,
    pass_mark: Given = None,
    audit: int | float | str | None = None,
    seed: int = 0,
    no_guards: bool = False,
    allow_unfit: bool = False,
    max_deferred: float | str | None = None,
    report_text: bool = False,
    input: str | Path | None = None,
) -> Run:
    """Give a run the decisions that `score` would have made with these options. It needs no model.

    The results that this replaces move to a dated folder under `earlier/`. A review file that someone has
    edited stays where it is, and only items that it does not list go into a new one. `input` says where the
    run's input lies now, if it has moved.
    """
    options = {name: value for name, value in locals().items() if name in FIELDS}
    with changing(run, input=input, unfinished=True) as opened:
        record, policy = opened.record, make_policy([prompt.name for prompt in opened.prompts], **options)
        earlier = record.policy
        record.policies += [] if policy == earlier else [policy]
        record.report_text = report_text
        outcome = apply_policy(opened)
        opened.check_input()
        untouched, edited = review_files(opened)
        handed_out = pl.concat([merged_so_far(opened)["row"], *(rows_in(path, opened) for path in edited)])
        to_review = outcome.to_review.filter(~outcome.to_review.is_in(handed_out.implode()))
        _warn_of_dropped(earlier, policy)
        record.finished = None
        record.save(opened.folder)
        _put_away(opened, untouched)
        record.reviews = {path.name: record.reviews.get(path.name, "") for path in edited}
        review = publish(opened, outcome, to_review if len(to_review) or not edited else None)
    if edited:
        new = f"{len(to_review):,} new items are in {review}" if review else "there are no new items"
        log.warning(f"{', '.join(path.name for path in edited)} has been edited and stays as it is; {new}.")
    return opened


def _warn_of_dropped(earlier: Policy, policy: Policy) -> None:
    if dropped := [
        word for word in earlier.options(*RULES) if word.startswith("--") and word not in policy.options()
    ]:
        log.warning(
            f"The earlier policy's {', '.join(dropped)} is not carried over. Pass it again to keep it."
        )


def _put_away(run: Run, untouched: list[Path]) -> None:
    """The report goes first, so that what is left never looks finished."""
    results = [
        run.folder / name for name in ("report.json", "report.html", run.scores_path.name, *MERGE_FILES)
    ]
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    folders = (run.folder / "earlier" / (f"{stamp}-{n}" if n else stamp) for n in count())
    folder = next(path for path in folders if not path.exists())
    folder.mkdir(parents=True)
    merged = (run.folder / "final.csv").exists()
    for path in filter(Path.exists, results + untouched):
        path.rename(folder / path.name)
    again = f" Run aes-triage merge {run.folder} for a new final.csv." if merged else ""
    log.info(f"Moved the earlier results to {folder}.{again}")
