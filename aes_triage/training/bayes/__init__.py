"""The default method: a Gaussian process for each prompt, whose members are posterior draws."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from aes_triage.cores import available_cores, in_threads
from aes_triage.inference.bayes import head_path
from aes_triage.inference.model import Model
from aes_triage.progress import task as progress
from aes_triage.training.bayes.embedding import encoder_graphs
from aes_triage.training.bayes.head import Fitted, Task, fit_head
from aes_triage.training.bayes.posterior import EXACT_ROWS
from aes_triage.training.bayes.sharing import own_weights, shared_directions
from aes_triage.training.examples import Examples
from aes_triage.training.held_out import calibrate_aside, predictions, record
from aes_triage.training.recipe import Recipe
from aes_triage.training.screening import contexts
from aes_triage.training.splits import FOLDS, deal, set_aside

MEMBERS = 16
SIDE_BY_SIDE_ROWS = 3000
"""Smaller prompts fit their folds side by side, on a core each. Larger ones give all cores to BLAS."""


def build(model: Model, examples: Examples, recipe: Recipe) -> None:
    """Fit, calibrate and write every graph of `model`."""
    examples = set_aside(examples, recipe.seed, stop=False, above=EXACT_ROWS)
    rows = examples.rows.with_columns(embedding=pl.col("text").rank("dense") - 1)
    texts = rows.unique("embedding").sort("embedding")["text"]
    parts, settings = replace(examples, rows=rows).by_prompt(), contexts(examples)
    ordered = any(prompt.scale.ordered for prompt in model.prompts)
    for graph, embeddings in encoder_graphs(recipe, texts, ordered, model.folder):
        tasks = [
            Task(prompt.scale, context, embeddings, recipe.members or MEMBERS, recipe.seed)
            for prompt, context in zip(model.prompts, settings, strict=True)
        ]
        outcomes = []
        with progress("Fitting", len(tasks)) as advance:
            for index, (task, part) in enumerate(zip(_sharing(tasks, parts), parts, strict=True)):
                fitted, held_out = _fit_prompt(task, part)
                head_path(model.folder / graph.name, index).write_bytes(fitted.graph)
                fitted.guards.keep_in(model, index)
                outcomes.append((fitted.calibration, held_out))
                advance(1)
        record(model, graph, outcomes)
        model.graphs.append(graph)


def _sharing(tasks: list[Task], parts: list[pl.DataFrame]) -> list[Task]:
    ordered = [index for index, task in enumerate(tasks) if task.scale.ordered]
    if len(ordered) < 2:
        return tasks
    with threadpool_limits(1):
        weights = dict(
            zip(ordered, in_threads(lambda i: own_weights(tasks[i], parts[i]), ordered), strict=True)
        )
        return [replace(task, shared=shared_directions(weights, index)) for index, task in enumerate(tasks)]


def _fit_prompt(task: Task, rows: pl.DataFrame) -> tuple[Fitted, pl.DataFrame]:
    """The fit on all rows, and held-out predictions for which every stage was fitted again without them."""
    if rows.filter(pl.col("role") == "fit")["group"].n_unique() > EXACT_ROWS:
        fitted, aside = fit_head(task, rows), rows.filter(pl.col("role") == "calibrate")
        return fitted, calibrate_aside(
            aside, fitted.predict(task, aside), task.scale, fitted.guards, task.seed
        )[1]
    folds = deal(rows, FOLDS, task.seed)

    def hold_out(fold: int) -> pl.DataFrame:
        fitted, inside = fit_head(task, rows.filter(folds != fold)), rows.filter(folds == fold)
        return predictions(
            inside, fitted.predict(task, inside), fitted.calibration, task.scale, fitted.guards
        )

    # Among many development rows, one fold can hold nearly all of a handful of training rows.
    usable = [int(k) for k in np.unique(folds[folds >= 0]) if len(rows.filter(folds != k, role="fit")) > 1]
    jobs: list[Callable[[], Any]] = [partial(fit_head, task, rows), *(partial(hold_out, k) for k in usable)]
    threads = min(available_cores(), len(jobs)) if len(rows) <= SIDE_BY_SIDE_ROWS else 1
    with threadpool_limits(available_cores() if len(rows) > SIDE_BY_SIDE_ROWS else 1):
        fitted, *frames = in_threads(lambda job: job(), jobs, threads)
    return fitted, pl.concat(frames)
