"""Turning exported networks into a whole model folder."""

from collections.abc import Iterator

import polars as pl

from aes_triage.inference.model import Model
from aes_triage.inference.scorer import Scorer
from aes_triage.inference.sessions import cuda_devices
from aes_triage.progress import task
from aes_triage.training.card import finish
from aes_triage.training.examples import Examples
from aes_triage.training.held_out import Screen, calibrate_aside, record
from aes_triage.training.screening import contexts, learn_limits

FEW_TO_FIT = 20


def assemble(model: Model, examples: Examples) -> None:
    """Fit the guards, calibrate each graph on its outputs for the `calibrate` rows, and write the rest."""
    screens = list(_screens(examples))
    for index, guards in enumerate(screens):
        guards.keep_in(model, index)
    aside = [rows.filter(pl.col("role") == "calibrate") for rows in examples.by_prompt()]
    for graph in model.graphs:
        scorer, fitted = Scorer(model, graph, device=graph.device if cuda_devices() else "cpu"), []
        with task(f"Calibrating the {graph.name} graph", len(aside)) as advance:
            for index, (rows, guards) in enumerate(zip(aside, screens, strict=True)):
                raw, scale = scorer.raw(rows["text"], index), model.prompts[index].scale
                fitted.append(calibrate_aside(rows, raw, scale, guards, model.settings.get("seed", 0)))
                advance(1)
        record(model, graph, fitted)
    finish(model)


def _screens(examples: Examples) -> Iterator[Screen]:
    for prompt, rows, context in zip(examples.prompts, examples.by_prompt(), contexts(examples), strict=True):
        others = rows.filter(pl.col("role") != "calibrate")
        apart = len(others) >= FEW_TO_FIT
        lexicon = context.lexicon(counted := others if apart else rows)
        limits = learn_limits(counted, lexicon, prompt.scale.ordered)
        yield Screen(lexicon if apart else lexicon.leaving_own_out(), limits)
