"""What `score`, `triage` and `merge` print."""

import shlex
from collections.abc import Iterator
from typing import Any

from rich.table import Table

from aes_triage.decisions.reasons import REASONS
from aes_triage.reporting.figures import written, written_interval
from aes_triage.reporting.terminal import show, table
from aes_triage.runs.run import Run

FIRST = ("drift",)
"""The kinds of note that stand above the figures."""


def print_run(run: Run) -> None:
    report = run.report
    notes = report["notes"]
    show(
        *(note["text"] for note in notes if note["kind"] in FIRST),
        _decisions(report),
        table(
            "Why items are deferred",
            ("Reason", "Meaning", "Items"),
            ((reason, REASONS[reason], f"{count:,}") for reason, count in report["reasons"].items()),
            names=2,
        ),
        *(note["text"] for note in notes if note["kind"] not in FIRST),
        *_next_steps(run),
    )


def _rows(figures: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """The whole, then each prompt if there are several."""
    prompts = figures["prompts"]
    return [("All", figures), *(prompts.items() if len(prompts) > 1 else ())]


def _decisions(report: dict[str, Any]) -> Table:
    risks = {"expected_risk": "Expected wrong", "observed_risk": "Observed wrong"}
    risks = {name: title for name, title in risks.items() if name in report}
    rows = (
        (
            name,
            *(f"{figures[count]:,}" for count in ("items", "accepted", "deferred")),
            *(written(figures.get(rate), ".1%") for rate in ("coverage", *risks)),
        )
        for name, figures in _rows(report)
    )
    title = f"{report['input']['name']}, {' '.join(report['policy']['options'])}"
    return table(title, ("Prompt", "Items", "Accepted", "Deferred", "Coverage", *risks.values()), rows)


def _next_steps(run: Run) -> Iterator[str]:
    report = run.report
    yield f"Scored on {report['hardware']}. Results are in {run.scores_path} and report.html."
    if report["to_review"]:
        audit = f", {report['audit']:,} of them a random audit of accepted scores" if report["audit"] else ""
        paths = [run.folder, *(run.folder / name for name in run.record.reviews)]
        yield f"For people to score: {report['to_review']:,}{audit}. Once human_score is filled in, run:"
        yield f"  aes-triage merge {shlex.join(map(str, paths))}"


def print_merge(run: Run, merged: dict[str, Any]) -> None:
    sources = (
        (name, *(f"{figures[count]:,}" for count in ("items", "machine", "human", "open")))
        for name, figures in _rows(merged)
    )
    audits = (
        (
            name,
            f"{audit['scored']:,} of {audit['drawn']:,}",
            written(audit["error_rate"], ".1%"),
            written_interval(audit["interval"], ".1%"),
            written(audit["promised"], ".1%"),
            audit["verdict"],
        )
        for name, figures in _rows(merged)
        if (audit := figures["audit"])["drawn"]
    )
    show(
        table("Final scores", ("Prompt", "Items", "Machine", "Human", "Open"), sources),
        table(
            "Audit of accepted scores",
            ("Prompt", "Scored", "Wrong", "95% interval", "Promised", "Verdict"),
            audits,
        ),
        *merged["notes"],
        f"Final scores are in {run.folder / 'final.csv'}.",
    )
