"""`aes-triage analyze`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from aes_triage.cli import options as o


def command(
    run: o.RunFolder,
    top: Annotated[
        str, typer.Option(metavar="SHARE", help="Compare this share at each end of every prompt.")
    ] = "5%",
    patterns: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Your own patterns: a table of name, and regex or column."),
    ] = None,
    propose: Annotated[int, typer.Option(metavar="N", help="How many items to list for scoring next.")] = 100,
    sample: Annotated[
        int, typer.Option(metavar="N", help="In a larger run, read a random sample of about this size.")
    ] = 8000,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. Default: RUN/analysis.")
    ] = None,
    seed: o.Seed = 0,
    input: o.MovedInput = None,
    as_json: o.Json = False,
) -> None:
    """Find what kinds of text the model is unsure about, and which items to score next."""
    from aes_triage.analysis.summary import print_analysis
    from aes_triage.commands.analyze import analyze

    analysis = analyze(
        run, top=top, patterns=patterns, propose=propose, sample=sample, out=out, seed=seed, input=input
    )
    if as_json:
        print(json.dumps(analysis.report))
    else:
        print_analysis(analysis.report, analysis.folder, run)
