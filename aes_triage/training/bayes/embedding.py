"""The frozen encoder of the default method: its graphs, and the training answers' vectors from each."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from aes_triage.cores import in_threads
from aes_triage.inference.model import Graph
from aes_triage.inference.sessions import NoCudaError, cuda_devices
from aes_triage.progress import task
from aes_triage.text.tokens import blocks, prepare
from aes_triage.training.bayes.posterior import Floats
from aes_triage.training.recipe import Recipe

LAYERS = 3
"""Deeper layers cost more time than they give accuracy."""


def encoder_graphs(recipe: Recipe, texts: pl.Series, folder: Path) -> Iterator[tuple[Graph, Floats | None]]:
    """A graph for the CPU and, where training has a GPU or asks for fp16, one for CUDA."""
    if recipe.device == "cuda" and not cuda_devices():
        raise NoCudaError("No CUDA device was found. Check the NVIDIA driver, or pass --device cpu.")
    if recipe.encoder is None:
        (folder / "cpu").mkdir()
        yield Graph("cpu", "cpu", "bayes", {"encoder": None}), None
        return
    on_gpu = recipe.device != "cpu" and cuda_devices() > 0
    yield _graph(
        recipe.encoder, "cpu", "fp32" if recipe.precision == "fp32" else "int8", "cpu", texts, folder
    )
    if recipe.precision == "fp16" or (on_gpu and recipe.precision == "auto"):
        yield _graph(recipe.encoder, "cuda", "fp16", "cuda" if on_gpu else "cpu", texts, folder)


def _graph(
    name: str, device: str, precision: str, here: str, texts: pl.Series, folder: Path
) -> tuple[Graph, Floats]:
    from aes_triage.inference.encoder import Encoder
    from aes_triage.training.networks.frozen import export_frozen
    from aes_triage.training.networks.sources import count_layers

    layers = [min(LAYERS, count_layers(name))]
    spec = export_frozen(name, layers, precision, folder / device, prepare(texts.head(8).to_list()))
    try:
        encoder = Encoder(folder / device, spec, here)
    except NoCudaError:
        encoder = Encoder(folder / device, spec, "cpu")
    with task("Encoding the answers", len(texts)) as advance:

        def embed(block: slice) -> Floats:
            vectors = encoder.embed(prepare(texts[block].to_list()))
            advance(len(vectors))
            return vectors

        vectors = in_threads(embed, blocks(texts.str.len_bytes().to_numpy(), encoder.block_chars))
    return Graph(device, device, "bayes", {"encoder": spec}), np.vstack(vectors)  # type: ignore[arg-type]
