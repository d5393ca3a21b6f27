"""The peers of the speed benchmark, each as a whole command: read a file, classify, write the results.

A peer gets the same fine-tuned encoder with a classification head, and its essays sorted by length.
"""

import argparse
import csv
import json
import time
from pathlib import Path
from typing import Any

TRANSFORMERS, OPTIMUM, INT8 = "transformers", "optimum", "optimum-int8"
KINDS = {"cpu": (TRANSFORMERS, OPTIMUM, INT8), "cuda": (TRANSFORMERS,)}
BATCHES = {"cpu": (1, 4, 16), "cuda": (32, 128, 512)}


def prepare(network: Path, encoder: str, folder: Path) -> None:
    """Save the network for the peer that `folder` is named after. Like our own export, this is not timed."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    if folder.name == TRANSFORMERS:
        AutoModelForSequenceClassification.from_pretrained(network, num_labels=4).save_pretrained(folder)
    else:
        from optimum.onnxruntime import ORTModelForSequenceClassification, ORTQuantizer
        from optimum.onnxruntime.configuration import AutoQuantizationConfig

        model = ORTModelForSequenceClassification.from_pretrained(folder.with_name(TRANSFORMERS), export=True)
        if folder.name == OPTIMUM:
            model.save_pretrained(folder)
        else:
            recipe = AutoQuantizationConfig.avx512_vnni(is_static=False, per_channel=False)
            ORTQuantizer.from_pretrained(model).quantize(recipe, folder, file_suffix="")
    AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)


def load(folder: Path, threads: int, device: str) -> Any:
    import torch
    from transformers import pipeline

    torch.set_num_threads(threads)
    if folder.name == TRANSFORMERS:
        dtype = torch.float16 if device == "cuda" else torch.float32
        return pipeline("text-classification", str(folder), device=device, dtype=dtype)
    import onnxruntime
    from optimum import onnxruntime as optimum

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    model = optimum.ORTModelForSequenceClassification.from_pretrained(folder, session_options=options)
    return optimum.pipeline("text-classification", model=model, tokenizer=str(folder), device=device)


def best_settings(folder: Path, texts: list[str], cores: int, device: str) -> dict[str, int]:
    """The fastest batch size at all threads, then the fastest thread count at that size."""

    def seconds(classify: Any, batch: int) -> float:
        classify(texts[:2], batch_size=batch)
        start = time.perf_counter()
        classify(texts, batch_size=batch)
        return time.perf_counter() - start

    classify = load(folder, cores, device)
    times = {(batch, cores): seconds(classify, batch) for batch in BATCHES[device]}
    batch, _ = min(times, key=times.get)
    if cores > 1:
        times[batch, cores // 2] = seconds(load(folder, cores // 2, device), batch)
    return dict(zip(("batch", "threads"), min(times, key=times.get), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("essays", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--batch", type=int, help="without it, write the best settings instead")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    rows = sorted(map(json.loads, options.essays.read_bytes().splitlines()), key=lambda row: len(row["text"]))
    texts = [row["text"] for row in rows]
    if options.batch is None:
        options.out.write_text(
            json.dumps(best_settings(options.folder, texts, options.threads, options.device))
        )
        return
    results = load(options.folder, options.threads, options.device)(texts, batch_size=options.batch)
    with options.out.open("w", newline="") as file:
        csv.writer(file).writerows(
            (row["id"], *result.values()) for row, result in zip(rows, results, strict=True)
        )


if __name__ == "__main__":
    main()
