"""What `train` and `export` say about the model that they wrote."""

import json
from typing import Any

from aes_triage import metrics
from aes_triage.inference.model import Model, Prompt
from aes_triage.progress import log
from aes_triage.reporting.quality import print_quality

FEW_ANSWERS = 200


def print_model(model: Model, as_json: bool = False) -> None:
    if as_json:
        print(json.dumps({"model": str(model.folder), **quality(model)}))
    else:
        print_quality(quality(model))
    for caution in cautions(model):
        log.warning(caution)
    log.info(f"Wrote {model.folder}. Its card.html explains these held-out figures.")


def quality(model: Model) -> dict[str, Any]:
    """The first graph's held-out figures, in the form that `evaluate` returns."""
    prompts = {p.name: figures for p, figures in zip(model.prompts, model.graphs[0].quality, strict=True)}
    return {**metrics.overall(prompts), "prompts": prompts}


def cautions(model: Model) -> list[str]:
    """What a user must know before relying on this model."""
    if model.demonstration:
        return ["This model is a demonstration, trained on model-written and model-labelled answers."]
    notes = []
    if few := [prompt for prompt in model.prompts if sum(prompt.counts) < FEW_ANSWERS]:
        least = min(sum(prompt.counts) for prompt in few)
        notes.append(
            f"{_names(few)}: as few as {least} scored answers support little. Agreement is known only to "
            f"about {98 / least**0.5:.0f} points either way, and --max-error can certify little or nothing. "
            f"Score {FEW_ANSWERS} or more."
        )
    if unfit := [prompt for prompt, fails in zip(model.prompts, model.graphs[0].unfit, strict=True) if fails]:
        notes.append(
            f"{_names(unfit)}: not fit for use, so score will defer every answer unless given --allow-unfit."
        )
    return notes


def _names(prompts: list[Prompt]) -> str:
    names = ", ".join(prompt.name for prompt in prompts[:8]) + (", ..." if len(prompts) > 8 else "")
    return f"Prompt{'s' * (len(prompts) > 1)} {names}" if names else "This model"
