"""Printing what `score` and `triage` made, and ending with the right exit code."""

import json
from collections.abc import Sequence
from typing import Any

import typer

from aes_triage.errors import ExitCode, TriageError
from aes_triage.progress import log
from aes_triage.runs.run import Run


def show_runs(result: Run | list[Run], as_json: bool, errors: Sequence[TriageError] = ()) -> None:
    """A summary of each run. As JSON, each takes one line."""
    runs = result if isinstance(result, list) else [result]
    for run in runs:
        if as_json:
            print(json.dumps(_summary(run)))
        else:
            from aes_triage.reporting.summary import print_run

            print_run(run)
    gates = [f"{run.folder}: {gate}" for run in runs for gate in run.report["failed_gates"]]
    for message in dict.fromkeys([*gates, *map(str, errors)]):
        log.error(message)
    if errors or gates:
        raise typer.Exit(min((error.exit_code for error in errors), default=ExitCode.GATE))


def _summary(run: Run) -> dict[str, Any]:
    """report.json without its curves."""
    prompts = {name: _without_curve(figures) for name, figures in run.report["prompts"].items()}
    return {"folder": str(run.folder), **_without_curve(run.report), "prompts": prompts}


def _without_curve(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in figures.items() if name != "curve"}
