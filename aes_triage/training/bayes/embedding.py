"""The frozen encoder of the default method: its graphs, and the training answers' vectors from each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
"""For scores and for long texts, deeper layers cost more time than they give accuracy."""
SHORT_CHARS = 300
"""Labels of texts this short gain from every layer, and can afford them."""


def encoder_graphs(
    recipe: Recipe, texts: pl.Series, ordered: bool, folder: Path
) -> Iterator[tuple[Graph, Floats | None]]:
    """A graph for the CPU and, where training has a GPU or asks for fp16, one for CUDA."""
    if recipe.device == "cuda" and not cuda_devices():
        raise NoCudaError("No CUDA device was found. Check the NVIDIA driver, or pass --device cpu.")
    if recipe.encoder is None:
        (folder / "cpu").mkdir()
        yield Graph("cpu", "cpu", "bayes", {"encoder": None}), None
        return
    from aes_triage.training.networks.frozen import export_frozen
    from aes_triage.training.networks.sources import count_layers

    depth = count_layers(recipe.encoder)
    deep = not ordered and texts.str.len_chars().sum() < SHORT_CHARS * len(texts)
    layers = [recipe.layers or (depth if deep else min(LAYERS, depth))]
    on_gpu = recipe.device != "cpu" and cuda_devices() > 0
    graphs = [(Graph("cpu", "cpu", "bayes", {}), "fp32" if recipe.precision == "fp32" else "int8")]
    if recipe.precision == "fp16" or (on_gpu and recipe.precision == "auto"):
        graphs.append((Graph("cuda", "cuda", "bayes", {}), "fp16"))
    for graph, precision in graphs:
        checks = prepare(texts.gather_every(len(texts) // 8 + 1).to_list())
        spec = export_frozen(recipe.encoder, layers, precision, folder / graph.name, checks)
        graph.spec = {"encoder": spec, "layers": layers[0]}
        yield graph, _embed(folder / graph.name, spec, graph.device if on_gpu else "cpu", texts)


def _embed(folder: Path, spec: dict[str, Any], device: str, texts: pl.Series) -> Floats:
    from aes_triage.inference.encoder import Encoder

    try:
        encoder = Encoder(folder, spec, device)
    except NoCudaError:
        encoder = Encoder(folder, spec, "cpu")
    with task("Encoding the answers", len(texts)) as advance:

        def embed(block: slice) -> Floats:
            vectors = encoder.embed(prepare(texts[block].to_list()))
            advance(len(vectors))
            return vectors

        vectors = in_threads(embed, blocks(texts.str.len_bytes().to_numpy(), encoder.block_chars))
    return np.vstack(vectors)
