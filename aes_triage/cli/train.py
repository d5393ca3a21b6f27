"""`aes-triage train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from aes_triage.cli import options
from aes_triage.training.recipe import Recipe


def _tuning(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Fine-tuning")


def command(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="Tables of scored answers.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder.")] = Path(
        "exported_models/default"
    ),
    method: Annotated[
        Literal["bayes", "hybrid", "ensemble", "classifier", "regressor"],
        typer.Option(help="bayes needs no GPU; the others fine-tune."),
    ] = "bayes",
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME|DIR|none", help="By default, one that suits the language.")
    ] = None,
    members: Annotated[
        int | None, typer.Option(help="Posterior draws (16), or networks in an ensemble (5).")
    ] = None,
    layers: Annotated[int | None, typer.Option(help="How many of the encoder's layers bayes uses.")] = None,
    scale: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[PROMPT=]MIN:MAX[:STEP]", help="Or the levels in rising order. May be repeated."
        ),
    ] = None,
    dev: Annotated[
        str | None, typer.Option(metavar="FILE", help="Answers only to stop and calibrate on.")
    ] = None,
    prompt_texts: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Each prompt's wording, for the guard against copying it."),
    ] = None,
    precision: Annotated[
        Literal["auto", "int8", "fp16", "fp32"],
        typer.Option(help="Of the exported graphs; fp16 is for CUDA."),
    ] = "auto",
    demonstration: Annotated[
        bool, typer.Option("--demonstration", help="Mark the model as not for real use.")
    ] = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    id_column: options.IdColumn = None,
    text_column: options.TextColumn = None,
    prompt_column: options.PromptColumn = None,
    score_column: options.ScoreColumn = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    epochs: Annotated[int, _tuning("The most passes over the data.")] = Recipe.epochs,
    learning_rate: Annotated[float, _tuning("Of the encoder.")] = Recipe.learning_rate,
    head_learning_rate: Annotated[float, _tuning("Of the heads.")] = Recipe.head_learning_rate,
    batch_size: Annotated[int, _tuning("Answers in a step.")] = Recipe.batch_size,
    max_tokens: Annotated[
        int, _tuning("The size of a window; longer answers take several.")
    ] = Recipe.max_tokens,
    patience: Annotated[int, _tuning("Stop after this many epochs without gain.")] = Recipe.patience,
    pooling: Annotated[Literal["mean", "cls"], _tuning("How a window becomes a vector.")] = "mean",
    schedule: Annotated[Literal["linear", "constant"], _tuning("Of the learning rate.")] = "linear",
    truncate: Annotated[bool, _tuning("Read only the first window, as the papers do.")] = Recipe.truncate,
    length_feature: Annotated[bool, _tuning("Tell the heads the answer's length.")] = Recipe.length_feature,
    tune_embeddings: Annotated[bool, _tuning("Fine-tune the token embeddings too.")] = Recipe.tune_embeddings,
    attention_dropout: Annotated[bool, _tuning("Drop attention weights.")] = Recipe.attention_dropout,
    posterior: Annotated[
        bool, _tuning("Give an ensemble's networks posterior draws too.")
    ] = Recipe.posterior,
    as_json: options.Json = False,
) -> None:
    """Fit a model to scored answers, export and calibrate it, and print its held-out quality."""
    arguments = {name: value for name, value in locals().items() if name != "as_json"}
    from aes_triage.commands.train import train
    from aes_triage.reporting.model import print_model

    print_model(train(**arguments), as_json)
