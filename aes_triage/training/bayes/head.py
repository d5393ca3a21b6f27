"""Fitting one prompt: its lexicon, guards, posterior and calibration."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from aes_triage.inference.bayes import UNSEEN_ROWS, Head, dense_inputs, gram_entries
from aes_triage.inference.sessions import open_session
from aes_triage.probability.calibration import Calibration
from aes_triage.probability.fitting import fit_calibration
from aes_triage.probability.raw import Raw
from aes_triage.scale import Scale
from aes_triage.text.guards import measure_signs, set_limits
from aes_triage.text.lexicon import Lexicon
from aes_triage.training.bayes.design import Design
from aes_triage.training.bayes.graph import GraphWriter
from aes_triage.training.bayes.posterior import Features, Floats, Posterior, fit_posterior
from aes_triage.training.bayes.targets import Readout
from aes_triage.training.held_out import Screen
from aes_triage.training.screening import Context, lowest, readings

GRAM_WEIGHT = 0.35


@dataclass(frozen=True)
class Task:
    """All that is fixed while one prompt is fitted, again and again, on parts of its rows."""

    scale: Scale
    context: Context
    embeddings: Floats | None
    """The encoder's vectors, at the places that the rows' `embedding` column gives."""
    members: int
    seed: int
    shared: Floats | None = None

    def embed(self, rows: pl.DataFrame) -> Floats | None:
        return None if self.embeddings is None else self.embeddings[rows["embedding"].to_numpy()]


@dataclass(frozen=True)
class Described:
    """A prompt's different answers, each described by the others alone, as a new answer would be."""

    lexicon: Lexicon
    inputs: Floats
    measures: int
    grams: sparse.csr_array
    signs: np.ndarray
    places: np.ndarray
    """For each of the rows given, its answer's place in these arrays."""


@dataclass(frozen=True)
class Fitted:
    graph: bytes
    guards: Screen
    calibration: Calibration

    def predict(self, task: Task, rows: pl.DataFrame) -> Raw:
        return _predict(self.graph, self.guards.lexicon, task, rows)


def describe(task: Task, rows: pl.DataFrame) -> Described:
    _, first, places = np.unique(rows["group"].to_numpy(), return_index=True, return_inverse=True)
    answers, lexicon = rows[first], task.context.lexicon(rows)
    measures, grams, signs = [], [], []
    for reading in readings(answers["text"], lexicon.leaving_own_out()):
        owners, columns, value = gram_entries(reading, task.scale.ordered)
        entries = value[owners], (owners.astype(np.int32), columns.astype(np.int32))
        grams.append(sparse.csr_array(entries, (len(reading), len(lexicon.keys) + UNSEEN_ROWS)))
        measures.append(dense_inputs(reading, None))
        signs.append(measure_signs(reading))
    surface, embedding = np.vstack(measures), task.embed(answers)
    inputs = surface if embedding is None else np.hstack([surface, embedding])
    return Described(lexicon, inputs, surface.shape[1], sparse.vstack(grams, "csr"), np.vstack(signs), places)


def fit_head(task: Task, rows: pl.DataFrame) -> Fitted:
    """Learn from the `fit` rows. Calibrate on their leave-one-out predictions, and on the other rows."""
    fit, aside = rows.filter(pl.col("role") == "fit"), rows.filter(pl.col("role") != "fit", "typical")
    known, levels = describe(task, fit), fit["level"].to_numpy()
    design = Design.of(known.inputs, known.measures, task.shared, task.seed)
    readout = Readout.of(levels, task.scale, task.members)
    posterior = _posterior(known, design, readout, levels, task.seed)

    columns, human = [], []
    if posterior.left_out is not None:
        columns.append(posterior.left_out[known.places[fit["typical"].to_numpy()]])
        human.append(fit.filter("typical")["level"].to_numpy())
    if len(aside):
        graph = GraphWriter()
        bare = graph.finish(location=_write_columns(graph, design, posterior))
        columns.append(_predict(bare, known.lexicon, task, aside).location)
        human.append(aside["level"].to_numpy())
    held, truth = np.vstack(columns), np.concatenate(human)
    readout = replace(readout, width=readout.honest_width(held, truth, task.scale))

    graph = GraphWriter()
    head = graph.finish(**readout.write(graph, _write_columns(graph, design, posterior)))
    limits = set_limits(known.signs[known.places], lowest(fit, task.scale.ordered))
    return Fitted(
        head, Screen(known.lexicon, limits), fit_calibration(_read_out(readout, held), truth, task.scale)
    )


def _posterior(
    known: Described, design: Design, readout: Readout, levels: np.ndarray, seed: int
) -> Posterior:
    """Copies of an answer become one row with their mean target, so that leaving one out leaves all out."""
    copies = np.bincount(known.places).astype(np.float32)
    targets = np.zeros((len(copies), readout.of_level.shape[1]), np.float32)
    np.add.at(targets, known.places, readout.of_level[levels] / copies[known.places, None])
    size, rarity = len(known.lexicon.keys), _rarity(known.lexicon, readout.ordered)
    grams, unseen = known.grams[:, :size], known.grams[:, size:].power(2).sum(axis=1) * rarity[-1] ** 2
    grams.data *= rarity[grams.indices]
    features = Features(*design.features(known.inputs), grams, GRAM_WEIGHT, unseen, copies)
    found = fit_posterior(features, targets, readout.leading, readout.draws, UNSEEN_ROWS, seed)
    return replace(found, grams=found.grams * rarity[:-1, None], unseen=found.unseen * rarity[-1])


def _rarity(lexicon: Lexicon, ordered: bool) -> Floats:
    """Rare n-grams tell classes apart, so labels weigh them by root inverse document frequency."""
    inverse = np.log((lexicon.size + 1) / (lexicon.answers + 1)) + 1
    return (np.ones_like(inverse) if ordered else np.sqrt(inverse / 4)).astype(np.float32)


def _write_columns(graph: GraphWriter, design: Design, posterior: Posterior) -> str:
    """The posterior's mean and draws for each answer: features times weights, plus its n-grams' rows."""
    dense = graph.op("MatMul", design.write(graph)[0], graph.matrix(posterior.dense))
    picked = graph.op("Gather", graph.matrix(np.vstack([posterior.grams, posterior.unseen])), "rows")
    sums = graph.op("ScatterND", graph.op("Sub", dense, dense), "owners", picked, reduction="add")
    return graph.op("Add", dense, graph.op("Mul", sums, "value"))


def _read_out(readout: Readout, columns: Floats) -> Raw:
    graph = GraphWriter()
    outputs = readout.write(graph, "dense")
    arrays = open_session(graph.finish(**outputs)).run(None, {"dense": columns.astype(np.float32)})
    return Raw(**dict(zip(outputs, arrays, strict=True)))


def _predict(graph: bytes, lexicon: Lexicon, task: Task, rows: pl.DataFrame) -> Raw:
    head, parts, start = Head(graph, task.scale.ordered), [], 0
    for reading in readings(rows["text"], lexicon):
        parts.append(head.predict(reading, task.embed(rows.slice(start, len(reading)))))
        start += len(reading)
    return Raw.join(parts)
