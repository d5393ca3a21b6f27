"""`aes-triage evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from aes_triage.cli.options import (
    Encoding,
    GroupColumn,
    Json,
    LabelColumn,
    PromptColumn,
    ScoreColumn,
    Seed,
    Tolerance,
)


def _input(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Input")


def command(
    file: Annotated[str, typer.Argument(help="Any scorer's table, a run folder or a scores file.")],
    predicted_column: Annotated[str | None, _input("NAME", "The column of the machine's scores.")] = None,
    score_column: ScoreColumn = None,
    label_column: LabelColumn = None,
    rater_columns: Annotated[str | None, _input("A,B", "The columns of independent human ratings.")] = None,
    confidence_column: Annotated[str | None, _input("NAME", "The column of confidences.")] = None,
    prompt_column: PromptColumn = None,
    group_column: GroupColumn = None,
    scale: Annotated[
        list[str] | None,
        _input("[PROMPT=]SCALE", "MIN:MAX, MIN:MAX:STEP, or names from lowest to highest. May be repeated."),
    ] = None,
    tolerance: Tolerance = None,
    encoding: Encoding = None,
    resamples: Annotated[int, typer.Option(help="Bootstrap resamples; 0 gives no intervals.")] = 1000,
    seed: Seed = 0,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as a page.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure a scorer's agreement with people, the quality of its confidence, and its fairness."""
    options = {name: value for name, value in locals().items() if name not in ("file", "as_json")}
    from aes_triage.commands.evaluate import evaluate

    quality = evaluate(file, **options)
    if as_json:
        print(json.dumps(quality, indent=1, allow_nan=False))
    else:
        from aes_triage.reporting.quality import print_quality

        print_quality(quality)
