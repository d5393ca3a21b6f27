"""Each prompt's tolerance, under the rules that `score` applies."""

from typing import NamedTuple

import numpy as np
import polars as pl

from aes_triage.decisions.policy import make_policy
from aes_triage.decisions.yardstick import Yardstick, called
from aes_triage.errors import InputError
from aes_triage.inference.model import UNNAMED, Prompt
from aes_triage.metrics.grid import find_step
from aes_triage.per_prompt import Given
from aes_triage.reporting.sample import Sample
from aes_triage.scale import MAX_LEVELS, Scale, name_keys


class Known(NamedTuple):
    scale: Scale
    tolerance: float


def known_prompts(names: list[str], run: Yardstick | None) -> dict[str, Known]:
    """What the run had for each prompt, under the table's spelling of its name."""
    if run is None:
        return {}
    keys = name_keys(pl.Series([prompt.name for prompt in run.prompts]))
    known = {key: Known(p.scale, t) for key, p, t in zip(keys, run.prompts, run.tolerances, strict=True)}
    found = (known.get(key, known.get(UNNAMED)) for key in name_keys(pl.Series(names)))
    return {name: facts for name, facts in zip(names, found, strict=True) if facts}


def find_tolerances(samples: dict[str, Sample], given: Given, known: dict[str, Known]) -> dict[str, float]:
    """The tolerances given or, failing any, the run's. A run's confidences hold for its own alone."""
    if given in (None, []):
        return {name: known[name].tolerance if name in known else 0 for name in samples}
    prompts = [Prompt(name, sample.scale or _span(sample), []) for name, sample in samples.items()]
    yardstick = Yardstick(prompts, make_policy(list(samples), tolerance=given))
    try:
        yardstick.check(index for index, sample in enumerate(samples.values()) if len(sample.human))
    except InputError as error:
        inferred = any(sample.scale is None for sample in samples.values())
        raise InputError(
            f"{error}{' If the file shows only part of a scale, pass --scale.' * inferred}"
        ) from None
    for prompt, points in zip(prompts, yardstick.tolerances, strict=True):
        if prompt.name in known and points != (own := known[prompt.name].tolerance):
            raise InputError(
                f"This file's confidences for {called(prompt)} are for a tolerance of {own:g}. "
                "To use another --tolerance, evaluate the run folder instead."
            )
    return dict(zip(samples, yardstick.tolerances, strict=True))


def _span(sample: Sample) -> Scale:
    """The range of the human scores, in their own step."""
    scores = sample.human if len(sample.human) else np.zeros(1)
    steps = np.fmin(np.ptp(scores) / find_step(scores), MAX_LEVELS)
    return Scale("points", tuple(np.linspace(scores.min(), scores.max(), round(steps) + 1).tolist()))
