"""`aes-triage export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from aes_triage.cli import options


def command(
    checkpoint: Annotated[
        Path, typer.Argument(metavar="CHECKPOINT", help="The folder that fine-tuning left.")
    ],
    data: Annotated[
        list[str],
        typer.Option(metavar="FILE", help="Scored answers to check and calibrate on. May be repeated."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder.")] = Path(
        "exported_models/default"
    ),
    precision: Annotated[
        Literal["auto", "int8", "fp16", "fp32"],
        typer.Option(help="auto takes the fastest that agrees with torch."),
    ] = "auto",
    distil: Annotated[
        bool,
        typer.Option("--distil", "--distill", help="Add an ensemble's one-pass form, and score with it."),
    ] = False,
    device: options.Device = "auto",
    prompt_texts: Annotated[str | None, typer.Option(metavar="FILE", help="As for train.")] = None,
    text_column: options.TextColumn = None,
    prompt_column: options.PromptColumn = None,
    score_column: options.ScoreColumn = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Export a fine-tuned checkpoint to ONNX again, without training, and calibrate it."""
    arguments = {name: value for name, value in locals().items() if name != "as_json"}
    from aes_triage.commands.export import export
    from aes_triage.reporting.model import print_model

    print_model(export(**arguments), as_json)
