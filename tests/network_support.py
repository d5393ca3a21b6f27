"""Tiny encoders and a small marking task, made on the spot."""

import json
import string

import numpy as np
import polars as pl
import torch
from transformers import AutoConfig, AutoModel

from aes_triage.inference.model import Prompt
from aes_triage.scale import Scale
from aes_triage.training.examples import Examples

GOOD = ["because", "evidence", "therefore", "however", "example", "reason"]
PLAIN = [
    "the",
    "a",
    "dog",
    "cat",
    "ran",
    "sat",
    "and",
    "it",
    "was",
    "big",
    "home",
    "we",
    "like",
    "to",
    "play",
]
FOREIGN = ["volt", "ampere", "circuit", "magnet", "copper", "wire", "current", "charge"]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
LETTERS = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase), *".,[]"]
SHAPES = {
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64},
    "other": {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64},
}


def tiny_encoder(folder, kind="bert", words=GOOD + PLAIN + FOREIGN + LETTERS, **tokenizer_settings):
    """A random encoder of two layers, saved as Hugging Face saves one. Returns its name."""
    torch.manual_seed(0)
    vocabulary = list(dict.fromkeys(SPECIAL + words))
    shape = SHAPES.get(kind, SHAPES["other"])
    config = AutoConfig.for_model(
        kind, vocab_size=len(vocabulary), max_position_embeddings=130, pad_token_id=0, **shape
    )
    AutoModel.from_config(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n", "utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_settings))
    return str(folder)


def answer(rng, quality, words=PLAIN):
    """The better the answer (0 to 1), the more of its words argue. Its length says nothing."""
    count = rng.integers(15, 45)
    return " ".join(
        np.where(rng.random(count) < 0.9 * quality, rng.choice(GOOD, count), rng.choice(words, count))
    )


def graded(count=160, levels=3, seed=0):
    rng = np.random.default_rng(seed)
    scores = np.arange(count) % levels
    return pl.DataFrame({"text": [answer(rng, score / (levels - 1)) for score in scores], "score": scores})


def examples(sizes=(3,), count=120, seed=0, kind="points"):
    """A prompt for each number of levels. Two thirds of the answers fit."""
    roles = pl.Series("role", np.resize(["fit"] * 5 + ["stop", "calibrate"], count))
    parts = [
        graded(count, size, seed + index).select("text", roles, level="score", prompt=pl.lit(index))
        for index, size in enumerate(sizes)
    ]
    prompts = [
        Prompt(
            str(index),
            Scale(kind, tuple(map(float, range(size))), tuple("abcdef"[:size]) * (kind == "labels")),
            [],
        )
        for index, size in enumerate(sizes)
    ]
    return Examples(pl.concat(parts).with_row_index("group"), prompts)
