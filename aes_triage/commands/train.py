"""`train`: from scored answers to a model folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from aes_triage import per_prompt
from aes_triage.errors import InputError, needs_extra
from aes_triage.inference.model import DEFAULT_FOLDER, Model
from aes_triage.progress import log, printable
from aes_triage.tables import Source
from aes_triage.training.card import finish
from aes_triage.training.examples import Examples
from aes_triage.training.new_model import model_path, new_model
from aes_triage.training.reading import read_examples
from aes_triage.training.recipe import Recipe
from aes_triage.training.screening import spread_sample
from aes_triage.training.splits import set_aside

FEWEST_TO_FINE_TUNE = 20


def train(
    data: Source | Sequence[Source],
    *,
    out: str | Path = DEFAULT_FOLDER,
    dev: Source | None = None,
    scale: per_prompt.Given = None,
    prompt_texts: Source | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    prompt_column: str | None = None,
    score_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    demonstration: bool = False,
    **settings: Any,
) -> Model:
    """Fit a model to scored answers, export it, calibrate it, and write it to the folder `out`.

    `data` is a file, a polars DataFrame, or a list of them. Rows of `dev` only stop training and
    calibrate. `prompt_texts` has each prompt's wording, for the guard against copying it. `settings` are
    the fields of `Recipe`, such as `method="hybrid"` or `encoder="none"`.

    A model already in `out` moves to a dated sibling. Held-out figures are in `model.graphs[0].quality`.
    """
    recipe, out = Recipe(**settings), model_path(out)
    examples = read_examples(
        data,
        dev=dev,
        scale=scale,
        prompt_texts=prompt_texts,
        encoding=encoding,
        id_column=id_column,
        text_column=text_column,
        prompt_column=prompt_column,
        score_column=score_column,
        label_column=label_column,
    )
    _announce(examples)
    recipe = replace(recipe, encoder=_encoder(recipe, examples))
    with new_model(out, recipe, examples.prompts, demonstration) as model:
        if recipe.method == "bayes":
            _fit_bayes(model, examples, recipe)
        else:
            _fine_tune(model, examples, recipe, out.with_name(f"{out.name}.checkpoint"))
    return model


def _announce(examples: Examples) -> None:
    for prompt in examples.prompts:
        scale, name = prompt.scale, f"Prompt {prompt.name}: " if prompt.name else ""
        kind = {"labels": "classes", "continuous": "continuous scores on the grid"}.get(scale.kind, "scale")
        within = f", right within {scale.tolerance:g}" if scale.tolerance else ""
        log.info(printable(f"{name}{sum(prompt.counts):,} answers, {kind} {scale}{within}."))


def _encoder(recipe: Recipe, examples: Examples) -> str | None:
    if recipe.encoder is None or recipe.encoder.lower() != "none":
        from aes_triage.training.networks.language import choose_encoder

        return choose_encoder(recipe.encoder, spread_sample(examples.rows["text"], 300_000))
    if recipe.method != "bayes":
        raise InputError(
            f"--method {recipe.method} fine-tunes an encoder. Drop --encoder none, or use --method bayes."
        )
    return None


def _fit_bayes(model: Model, examples: Examples, recipe: Recipe) -> None:
    from aes_triage.training.bayes import build

    build(model, examples, recipe)
    finish(model)


def _fine_tune(model: Model, examples: Examples, recipe: Recipe, checkpoint: Path) -> None:
    from aes_triage.training import networks
    from aes_triage.training.assemble import assemble

    for prompt, rows in zip(examples.prompts, examples.by_prompt(), strict=True):
        if (count := rows.filter("typical")["group"].n_unique()) < FEWEST_TO_FINE_TUNE:
            raise InputError(
                f"{'Prompt ' + printable(prompt.name) if prompt.name else 'The data'} has {count} different "
                f"answers, and fine-tuning needs {FEWEST_TO_FINE_TUNE}. Use --method bayes."
            )
    examples = set_aside(examples, recipe.seed, stop=True)
    with needs_extra("train", "Fine-tuning"):
        model.graphs = networks.build(examples, recipe, model.folder, checkpoint)
    assemble(model, examples)
