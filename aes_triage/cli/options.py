"""Options that several commands share."""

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
