"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _column(what: str) -> Any:
    return typer.Option(metavar="NAME", help=f"The column of {what}.", rich_help_panel="Input")


IdColumn = Annotated[str | None, _column("ids")]
TextColumn = Annotated[str | None, _column("answers")]
PromptColumn = Annotated[str | None, _column("prompts")]
ScoreColumn = Annotated[str | None, _column("ordered scores that people gave")]
LabelColumn = Annotated[str | None, _column("unordered classes that people gave")]
GroupColumn = Annotated[str | None, _column("groups to compare for fairness")]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The file's encoding if not Unicode, such as cp1252.", rich_help_panel="Input"
    ),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda"], typer.Option(help="Where to run: auto takes CUDA if there is one.")
]
Tolerance = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[PROMPT=]POINTS", help="A score this near to a person's counts as right. May be repeated."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds every random choice.")]


def _policy(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Policy")


DeferBelow = Annotated[
    str | None, _policy("Defer scores less sure than this. The default policy, at 0.6.", "P")
]
MaxError = Annotated[str | None, _policy("Accept all that is certified to be wrong at most this often.", "R")]
ReviewBudget = Annotated[
    str | None, _policy("Send people this share (15%) or count (200) of items.", "SHARE")
]
RankBy = Annotated[
    Literal["confidence", "total", "data", "model"],
    _policy("What --max-error and --review-budget defer by: confidence, or a kind of uncertainty.", "KIND"),
]
PassMark = Annotated[
    list[str] | None,
    _policy("The lowest passing score. Only a score on the wrong side of it is an error.", "[PROMPT=]SCORE"),
]
Audit = Annotated[
    str | None,
    _policy("The share or count of accepted items that people check. Default: 2% or more.", "SHARE"),
]
NoGuards = Annotated[bool, _policy("Score what the guards would stop, except blanks.", None, "--no-guards")]
AllowUnfit = Annotated[
    bool, _policy("Accept scores of a model that fails the fitness criteria.", None, "--allow-unfit")
]
MaxDeferred = Annotated[str | None, _policy("Exit with code 4 if more than this share is deferred.", "SHARE")]
ReportText = Annotated[bool, typer.Option("--report-text", help="Let report.html quote students' answers.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that score wrote.")]
MovedInput = Annotated[
    Path | None,
    typer.Option("--input", metavar="FILE", help="Where the run's input lies now, if it has moved."),
]
