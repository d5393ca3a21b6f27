"""Exporting the frozen encoder of the `bayes` method. Exports are cached, so torch is needed only once."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from filelock import FileLock

from aes_triage import __version__
from aes_triage.errors import InputError, TriageError, needs_extra
from aes_triage.files import whole_file
from aes_triage.inference.runner import CpuRunner
from aes_triage.inference.windows import Reader
from aes_triage.progress import log
from aes_triage.training.networks import sources

WINDOW = 128
GRAPH = "encoder.onnx"
CACHE_FORMAT = 1
CHECKED_TEXTS = 8
LEAST_COSINE = {"int8": 0.95, "fp16": 0.999, "fp32": 0.9999}


def export_frozen(
    encoder: str, layers: Sequence[int], precision: str, folder: Path, check_texts: list[str]
) -> dict[str, Any]:
    """Write the encoder, cut after the last of `layers`, into `folder`. Returns the spec for `Encoder`.

    Layer 0 is the embeddings. A new export is checked against torch on the first few `check_texts`.
    """
    if max(layers) > (depth := sources.count_layers(encoder)):
        raise InputError(f"The encoder {encoder} has only {depth} layers. Pass a deeper --encoder.")
    reader = sources.open_reader(encoder, min(WINDOW, sources.longest_window(encoder)))
    folder.mkdir(parents=True, exist_ok=True)
    cached = _cache_folder() / f"{_cache_key(encoder, layers, precision)}.onnx"
    with TemporaryDirectory() as scratch:
        if not cached.is_file():
            cached = cached if _can_write(cached.parent) else Path(scratch) / cached.name
            graph = _export(encoder, layers, precision, reader, check_texts)
            with FileLock(f"{cached}.lock"), whole_file(cached) as partial:
                partial.write_bytes(graph)
        shutil.copyfile(cached, folder / GRAPH)
    config = sources.read_config(encoder)
    width = (config.get("hidden_size") or config["dim"]) * len(layers)
    return {"file": GRAPH, "reader": reader.save(folder), "width": width, "precision": precision}


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "aes-triage" / "encoders"


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _cache_key(encoder: str, layers: Sequence[int], precision: str) -> str:
    weights = sources.need_file(encoder, sources.WEIGHTS).resolve()
    identity = [
        str(weights),
        weights.stat().st_size,
        weights.stat().st_mtime_ns,
        sources.read_config(encoder),
    ]
    return hashlib.sha256(
        json.dumps([__version__, CACHE_FORMAT, identity, list(layers), precision]).encode()
    ).hexdigest()[:24]


def _export(encoder: str, layers: Sequence[int], precision: str, reader: Reader, texts: list[str]) -> bytes:
    with needs_extra("train", "Exporting an encoder", ", or pass --encoder none"):
        from aes_triage.training.networks.graphs import Traced
        from aes_triage.training.networks.int8 import made_up_sample
        from aes_triage.training.networks.pooled import Pooled, load_encoder

        log.info(f"Exporting {encoder} in {precision}. Later runs take it from {_cache_folder()}.")
        pooled = Pooled(load_encoder(encoder), layers=layers)  # The tracer drops the layers that go unused.
        graph = Traced(pooled).convert(precision, made_up_sample(reader)).SerializeToString()
    windows = reader.cut([ids[: 2 * WINDOW] for ids in reader.token_ids(texts[:CHECKED_TEXTS])])
    expected, found = pooled.embed(windows), CpuRunner(graph).run(windows, {})
    cosines = np.vecdot(expected, found) / np.linalg.norm(expected, axis=1) / np.linalg.norm(found, axis=1)
    if not cosines.mean() >= LEAST_COSINE[precision]:
        raise TriageError(
            f"The {precision} graph of {encoder} disagrees with torch (cosine {cosines.mean():.3f}). "
            "Pass --precision fp32, or another --encoder."
        )
    return graph
