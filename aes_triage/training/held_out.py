"""Calibrating a graph, and predicting each answer by stages that never saw it."""

from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from aes_triage.inference.model import Graph, Model
from aes_triage.inference.scorer import results
from aes_triage.probability.calibration import Calibration
from aes_triage.probability.fitting import fit_calibration
from aes_triage.probability.raw import Raw
from aes_triage.reporting.sample import Sample
from aes_triage.scale import Scale
from aes_triage.text.guards import screen
from aes_triage.text.lexicon import Lexicon
from aes_triage.training.screening import readings
from aes_triage.training.splits import FOLDS, deal


@dataclass(frozen=True)
class Screen:
    """One prompt's guards."""

    lexicon: Lexicon
    limits: dict[str, float]

    def keep_in(self, model: Model, prompt: int) -> None:
        self.lexicon.save(model.lexicon_path(prompt))
        model.prompts[prompt].limits = self.limits


def predictions(
    rows: pl.DataFrame, raw: Raw, calibration: Calibration, scale: Scale, guards: Screen
) -> pl.DataFrame:
    """What `score` would give for these rows, beside the level that a person gave."""
    found = [(r.tokens.counts, screen(r, guards.limits)) for r in readings(rows["text"], guards.lexicon)]
    lengths, codes = (np.concatenate(parts) for parts in zip(*found, strict=True))
    frame = results(raw, calibration, scale, lengths, codes)
    return frame.with_columns(rows["prompt"], human=rows["level"]).filter(rows["typical"])


def calibrate_aside(
    rows: pl.DataFrame, raw: Raw, scale: Scale, guards: Screen, seed: int
) -> tuple[Calibration, pl.DataFrame]:
    """Calibrate on rows that were kept from the fit. Their own predictions cross-fit the calibration."""
    folds, human, frames = deal(rows, FOLDS, seed), rows["level"].to_numpy(), []
    for fold in np.unique(folds[folds >= 0]):
        inside, others = folds == fold, (folds != fold) & rows["typical"].to_numpy()
        calibration = fit_calibration(raw[others], human[others], scale)
        frames.append(predictions(rows.filter(inside), raw[inside], calibration, scale, guards))
    typical = rows["typical"].to_numpy()
    return fit_calibration(raw[typical], human[typical], scale), pl.concat(frames)


def record(model: Model, graph: Graph, prompts: list[tuple[Calibration, pl.DataFrame]]) -> None:
    """Keep each prompt's calibration and held-out predictions, and judge its fitness by them."""
    graph.calibrations = [asdict(calibration) for calibration, _ in prompts]
    graph.quality = [
        Sample.of_levels(_with_confidence(frame, prompt.scale), prompt.scale, prompt.scale.tolerance).assess()
        for prompt, (_, frame) in zip(model.prompts, prompts, strict=True)
    ]
    # With one score in training, nothing shows that the model can tell answers apart.
    constant = [frame["human"].n_unique() < 2 for _, frame in prompts]
    graph.unfit = [quality["unfit"] or same for quality, same in zip(graph.quality, constant, strict=True)]
    pl.concat(frame for _, frame in prompts).write_parquet(model.held_out_path(graph))


def _with_confidence(frame: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    probabilities = frame["probabilities"].list.to_array(len(scale)).to_numpy()
    right = scale.within(scale.tolerance)[frame["level"].to_numpy()]
    return frame.with_columns(confidence=np.minimum((probabilities * right).sum(axis=1), 1))
