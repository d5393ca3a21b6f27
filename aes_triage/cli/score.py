"""`aes-triage score`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from aes_triage.cli import options as o

INPUT, MACHINES = "Input", "Machines"


def command(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Tables, an inbox of tables, a folder of .txt answers, or - for stdin."
        ),
    ],
    model: Annotated[
        str, typer.Option(metavar="DIR", help="A model folder, or sample.")
    ] = "exported_models/default",
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The run folder (default NAME.triage); for several inputs, their parent."
        ),
    ] = None,
    defer_below: o.DeferBelow = None,
    max_error: o.MaxError = None,
    review_budget: o.ReviewBudget = None,
    rank_by: o.RankBy = "confidence",
    tolerance: o.Tolerance = None,
    pass_mark: o.PassMark = None,
    audit: o.Audit = None,
    seed: o.Seed = 0,
    no_guards: o.NoGuards = False,
    allow_unfit: o.AllowUnfit = False,
    max_deferred: o.MaxDeferred = None,
    format: Annotated[
        Literal["csv", "jsonl", "parquet"] | None,
        typer.Option(help="Of the scores file. Default: the input's."),
    ] = None,
    report_text: o.ReportText = False,
    id_column: o.IdColumn = None,
    text_column: o.TextColumn = None,
    prompt_column: o.PromptColumn = None,
    score_column: o.ScoreColumn = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    carry: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Columns to copy to the scores file.", rich_help_panel=INPUT),
    ] = None,
    prompt: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The prompt of rows that name none.", rich_help_panel=INPUT),
    ] = None,
    ignore_scores: Annotated[
        bool, typer.Option("--ignore-scores", help="Do not read human scores.", rich_help_panel=INPUT)
    ] = False,
    encoding: o.Encoding = None,
    device: o.Device = "auto",
    graph: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Which of the model's graphs to run.", rich_help_panel=MACHINES),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Score on this Dask cluster.", rich_help_panel=MACHINES),
    ] = None,
    chunk_rows: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Rows scored and saved at a time.", rich_help_panel=MACHINES),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Score answers, accept the sure ones and send the rest to people."""
    options = {name: value for name, value in locals().items() if name not in ("files", "as_json")}
    from aes_triage.cli.results import show_runs
    from aes_triage.commands.score import SomeInputsFailed, score

    try:
        result = score(files if len(files) > 1 else files[0], **options)
    except SomeInputsFailed as failure:
        show_runs(failure.runs, as_json, failure.errors)
    else:
        show_runs(result, as_json)
