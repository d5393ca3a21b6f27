"""`export`: from a fine-tuning checkpoint to a model folder, without training."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from aes_triage.errors import InputError, needs_extra
from aes_triage.files import locked
from aes_triage.inference.model import DEFAULT_FOLDER, Model
from aes_triage.progress import log, printable
from aes_triage.tables import Source
from aes_triage.training.assemble import assemble
from aes_triage.training.examples import Examples
from aes_triage.training.networks.checkpoint import Checkpoint, load_checkpoint
from aes_triage.training.new_model import model_path, new_model
from aes_triage.training.reading import read_examples

FEWEST_TO_CALIBRATE = 3


def export(
    checkpoint: str | Path,
    *,
    data: Source | Sequence[Source],
    out: str | Path = DEFAULT_FOLDER,
    precision: str = "auto",
    distil: bool = False,
    device: str = "auto",
    prompt_texts: Source | None = None,
    text_column: str | None = None,
    prompt_column: str | None = None,
    score_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
) -> Model:
    """Export a checkpoint's networks to ONNX, check them against torch, and calibrate them.

    `data` is a file, a polars DataFrame, or a list of them. Only its rows that had no part in training
    calibrate. With `distil`, an ensemble is also exported as one network, which then scores by default;
    `device` is where that network learns, and `data` must hold the training answers.

    A model already in `out` moves to a dated sibling. Held-out figures are in `model.graphs[0].quality`.
    """
    saved, out = load_checkpoint(Path(checkpoint)), model_path(out)
    if not saved.finished:
        raise InputError(f"{checkpoint} is unfinished. Run the same train command again: it resumes.")
    recipe = replace(saved.recipe, precision=precision, device=device)
    examples = read_examples(
        data,
        prompts=saved.prompts,
        prompt_texts=prompt_texts,
        encoding=encoding,
        text_column=text_column,
        prompt_column=prompt_column,
        score_column=score_column,
        label_column=label_column,
    )
    examples = _with_roles(examples, saved)
    with needs_extra("train", "Exporting"), new_model(out, recipe, examples.prompts) as model:
        from aes_triage.training.networks import distilling, exporting

        if distil:
            with locked(saved.distilled):
                distilling.distil(saved, examples, device)
            model.graphs += exporting.export_graphs(saved, examples, precision, model.folder, distilled=True)
        model.graphs += exporting.export_graphs(saved, examples, precision, model.folder)
        assemble(model, examples)
    return model


def _with_roles(examples: Examples, checkpoint: Checkpoint) -> Examples:
    """Give each row its role in training. Items that a model deferred are no fair sample to calibrate on."""
    rows = examples.rows.with_columns(checkpoint.roles(examples.rows))
    examples = replace(examples, rows=rows.filter(pl.col("typical") | (pl.col("role") != "calibrate")))
    for prompt, own in zip(examples.prompts, examples.by_prompt(), strict=True):
        if (count := own.filter(role="calibrate")["group"].n_unique()) < FEWEST_TO_CALIBRATE:
            whose = f" to prompt {printable(prompt.name)}" if prompt.name else ""
            raise InputError(
                f"--data has {count} answers{whose} that had no part in training, too few to calibrate on. "
                "Add --data with held-out or newly scored answers."
            )
    log.info(
        f"Calibrating on the {len(examples.having('calibrate')):,} answers that had no part in training."
    )
    return examples
