"""An analysis in the terminal."""

import shlex
from pathlib import Path
from typing import Any

from rich.table import Table

from aes_triage.analysis.examine import PHRASES
from aes_triage.analysis.lists import SCORE_NEXT
from aes_triage.analysis.selection import ENDS
from aes_triage.analysis.tendencies import REAL
from aes_triage.reporting.figures import written
from aes_triage.reporting.terminal import show, table

MEANINGS = {"data": "ambiguous answers", "model": "unfamiliar answers"}


def print_analysis(report: dict[str, Any], folder: Path, run: Path) -> None:
    judged, share = bool(report["with_human_score"]), f"{report['top'] * 100:g}%"
    for kind, found in report["uncertainty"].items():
        title = f"The {share} with most and least {kind} uncertainty ({MEANINGS[kind]})"
        show(_patterns(title, found, judged))
        if all(skipped["name"] != PHRASES for skipped in report["skipped"]):
            show(_phrases(kind, found["phrases"]))
    if judged and report["uncertainty"]:
        show(
            "A real difficulty is commoner in the most uncertain set, and is scored wrongly more often than "
            "the rest of its prompt. p is corrected for the number of patterns."
        )
    show(*report["notes"], f"The texts to read and analysis.json are in {folder}.")
    if report["proposed"]:
        show(
            f"To score next: {report['proposed']:,} in {SCORE_NEXT}. Once human_score is filled in, run:",
            f"  aes-triage merge {shlex.join([str(run), str(folder / SCORE_NEXT)])}",
        )


def _patterns(title: str, found: dict[str, Any], judged: bool) -> Table:
    findings = sorted(found["patterns"], key=lambda finding: finding["verdict"] != REAL)
    rows = [{"name": "the whole set", **{end: found[end] for end in ENDS}}, *findings]
    if not judged:
        counts = ([row["name"], *(f"{row[end]['count']:,}" for end in ENDS)] for row in rows)
        return table(title, ["Pattern", "Most", "Least"], counts)
    headers = ["Pattern", "Verdict", "Most", "Right", "Least", "Right", "Wrong\nwith", "Wrong\nwithout", "p"]
    return table(title, headers, map(_judged_row, rows), names=2)


def _judged_row(row: dict[str, Any]) -> list[str]:
    ends = [cell for end in ENDS for cell in (f"{row[end]['count']:,}", written(row[end]["accuracy"], ".0%"))]
    if "verdict" not in row:
        return [row["name"], "", *ends]
    errors = (written(row[name], ".0%") for name in ("error_with", "error_without"))
    return [row["name"], row["verdict"], *ends, *errors, _p(row["p_adjusted"])]


def _phrases(kind: str, phrases: list[dict[str, Any]]) -> Table | str:
    rows = [
        [phrase["phrase"], f"{phrase['count']:,}", f"{phrase['expected']:,.1f}", _p(phrase["p_adjusted"])]
        for phrase in phrases
        if phrase["confirmed"]
    ]
    if not rows:
        return f"No word or phrase was confirmed as a sign of {kind} uncertainty."
    title = f"Phrases of high {kind} uncertainty, confirmed on the half that was not searched"
    return table(title, ["Phrase", "Items", "Expected", "p"], rows)


def _p(p: float) -> str:
    return "<.001" if p < 0.001 else f"{p:.3f}"
