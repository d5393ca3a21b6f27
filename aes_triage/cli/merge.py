"""`aes-triage merge`."""

import json
from typing import Annotated

import typer

from aes_triage.cli import options as o


def command(
    run: o.RunFolder,
    reviewed: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[REVIEWED]...", help="Filled-in review files. Default: the edited ones in RUN."
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let these scores overrule those merged before.")
    ] = False,
    beyond_scale: Annotated[
        bool, typer.Option("--beyond-scale", help="Take scores a little past the ends of the model's scale.")
    ] = False,
    score_column: o.ScoreColumn = None,
    encoding: o.Encoding = None,
    input: o.MovedInput = None,
    as_json: o.Json = False,
) -> None:
    """Take people's scores back, write final scores and check the audit."""
    from aes_triage.commands.merge import merge
    from aes_triage.reporting.summary import print_merge

    merged = merge(
        run,
        reviewed or (),
        replace=replace,
        beyond_scale=beyond_scale,
        score_column=score_column,
        encoding=encoding,
        input=input,
    )
    if as_json:
        print(json.dumps(merged.report))
    else:
        print_merge(merged.run, merged.report)
