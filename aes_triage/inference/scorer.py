"""From texts to calibrated results, whichever method made the model."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage.cores import available_cores, in_threads
from aes_triage.errors import InputError
from aes_triage.inference.bayes import Bayes
from aes_triage.inference.model import Graph, Model
from aes_triage.inference.sessions import NoCudaError, cuda_devices, open_session
from aes_triage.probability.calibration import Calibration
from aes_triage.probability.raw import Raw
from aes_triage.probability.uncertainty import split_uncertainty
from aes_triage.progress import log
from aes_triage.scale import Scale
from aes_triage.text.guards import CODES, PASSED, screen
from aes_triage.text.language import Language
from aes_triage.text.lexicon import Lexicon
from aes_triage.text.reading import Reading
from aes_triage.text.reasons import GUARD, GUARDS
from aes_triage.text.tokens import Indexes, blocks, tokenize

COLUMNS: dict[str, Any] = {
    "level": pl.Int16,
    "probabilities": pl.List(pl.Float32),
    "total_uncertainty": pl.Float32,
    "data_uncertainty": pl.Float32,
    "model_uncertainty": pl.Float32,
    "length": pl.Int32,
    "guard": GUARD,
}
_REASONS = pl.Series("guard", [*GUARDS, None], GUARD)


def choose_graph(model: Model, device: str = "auto", name: str | None = None) -> Graph:
    """The model's first graph for the device. `auto` takes CUDA if both the model and the machine have it."""
    graphs = [graph for graph in model.graphs if name in (None, graph.name)]
    if not graphs:
        names = ", ".join(graph.name for graph in model.graphs)
        raise InputError(f'{model.folder} has no graph "{name}". Pass one of these to --graph: {names}.')
    if device == "cuda" and not cuda_devices():
        raise NoCudaError("No CUDA device was found. Check the NVIDIA driver, or pass --device cpu.")
    first = {graph.device: graph for graph in reversed(graphs)}
    if device == "auto":
        device = "cuda" if "cuda" in first and ("cpu" not in first or _cuda_works(model)) else "cpu"
    if device not in first:
        fix = "Pass --device auto, or train it with an encoder and --precision fp16"
        raise InputError(f"{model.folder} has no {name or 'such'} graph for --device {device}. {fix}.")
    return first[device]


def _cuda_works(model: Model) -> bool:
    """Try the model's smallest graph: only a session shows whether CUDA's libraries load."""
    if not cuda_devices():
        return False
    try:
        open_session(min(model.folder.glob("*/*.onnx"), key=lambda path: path.stat().st_size), "cuda")
    except NoCudaError as error:
        log.warning(f"Scoring on the CPU. {error}")
        return False
    return True


def results(
    raw: Raw, calibration: Calibration, scale: Scale, lengths: Indexes, guards: NDArray[np.int8]
) -> pl.DataFrame:
    """The scorer's `COLUMNS` for answers to one prompt. `guards` holds the codes that `screen` gives."""
    members = calibration.members(raw)
    mean = members.mean(axis=1)
    arrays = (calibration.level(mean, scale), mean, *split_uncertainty(members), lengths)
    columns = [
        pl.Series(name, array).cast(COLUMNS[name]) for name, array in zip(COLUMNS, arrays, strict=False)
    ]
    frame, blank = pl.DataFrame(columns), guards == CODES["blank"]
    if blank.any():
        frame = frame.select(pl.when(pl.Series(~blank)).then(pl.all()))
    return frame.hstack([_REASONS.gather(np.where(guards == PASSED, len(GUARDS), guards))])


class Scorer:
    """Scores answers on all cores. On a CPU, an answer's result is the same bytes in any batch."""

    def __init__(
        self, model: Model, graph: Graph, threads: int | None = None, device: str | None = None
    ) -> None:
        """`device` runs the graph elsewhere than where it is meant to: a CUDA graph also runs on a CPU."""
        self.model, self.graph, self.threads = model, graph, threads or available_cores()
        languages: dict[str, Language] = {}
        self._lexicon = cache(lambda prompt: Lexicon.load(model.lexicon_path(prompt), languages))
        self._predict, self._block_chars = _open_backend(model, graph, device or graph.device)

    def score(self, texts: pl.Series, prompts: pl.Series) -> pl.DataFrame:
        """A row of `COLUMNS` for each text, in order. `prompts` come from `Model.find_prompts`.

        A row with no prompt is all null, and a blank one has its guard alone. Other guarded rows keep
        their level, for `--no-guards`.
        """
        rows, frames = self._each_block(texts, prompts, self._score_block)
        places = np.full(len(texts), len(rows))
        places[rows] = np.arange(len(rows))
        return pl.concat([*frames, pl.DataFrame(schema=COLUMNS).clear(1)])[places]

    def raw(self, texts: pl.Series, prompt: int) -> Raw:
        """What the graph outputs for answers to one prompt, before calibration."""
        return Raw.join(self._each_block(texts, pl.Series([prompt] * len(texts)), self._predict)[1])

    def _score_block(self, prompt: int, reading: Reading) -> pl.DataFrame:
        known, calibration = (
            self.model.prompts[prompt],
            Calibration.from_json(self.graph.calibrations[prompt]),
        )
        raw = self._predict(prompt, reading)
        return results(raw, calibration, known.scale, reading.tokens.counts, screen(reading, known.limits))

    def _each_block[Result](
        self, texts: pl.Series, prompts: pl.Series, work: Callable[[int, Reading], Result]
    ) -> tuple[Indexes, list[Result]]:
        """Work on blocks of one prompt's answers. Also returns the rows, in the order of the results."""
        texts = texts.cast(pl.String).fill_null("")
        jobs = list(self._jobs(texts.str.len_bytes().to_numpy(), prompts.fill_null(-1).to_numpy()))

        def run(job: tuple[int, Indexes]) -> Result:
            prompt, rows = job
            return work(prompt, Reading(tokenize(texts.gather(rows).to_list()), self._lexicon(prompt)))

        rows = np.concatenate([np.zeros(0, np.intp), *(rows for _, rows in jobs)])
        return rows, in_threads(run, jobs, self.threads)

    def _jobs(self, sizes: NDArray, prompts: NDArray) -> Iterator[tuple[int, Indexes]]:
        limit = min(self._block_chars, max(int(sizes.sum()) // self.threads + 1, 2000))
        order = np.argsort(prompts, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(prompts[order])) + 1):
            if len(rows) and (prompt := int(prompts[rows[0]])) >= 0:
                # Each level costs about as much memory as a few characters do.
                costs = sizes[rows] + 4 * len(self.model.prompts[prompt].scale)
                yield from ((prompt, rows[block]) for block in blocks(costs, limit))


def _open_backend(model: Model, graph: Graph, device: str) -> tuple[Callable[[int, Reading], Raw], int]:
    folder = model.folder / graph.name
    if graph.backend == "bayes":
        bayes = Bayes(folder, graph.spec, device, model.prompts)
        return bayes.predict, bayes.block_chars
    from aes_triage.inference.network import Network

    network = Network(folder, graph.spec, device)
    return lambda prompt, reading: network.predict(prompt, reading.tokens.texts()), network.block_chars
