"""A fine-tuning run on disk: safetensors and JSON, with no text and no token ids.

checkpoint.json       the recipe, the prompts, and salted hashes of the answers that were used
tokenizer.json
member-0/             a finished network: a Hugging Face folder, its heads and their posterior draws
member-1.safetensors  the progress of an unfinished one
distilled/            an ensemble as one network, once `export --distil` has made it
"""

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aes_triage.errors import InputError
from aes_triage.files import checksum, whole_folder
from aes_triage.inference.model import Prompt
from aes_triage.inference.windows import Reader
from aes_triage.scale import Scale
from aes_triage.text.tokens import prepare
from aes_triage.training.examples import Examples
from aes_triage.training.networks import sources
from aes_triage.training.networks.answers import Answers
from aes_triage.training.recipe import Recipe

FORMAT = 1
INDEX = "checkpoint.json"
DRAWS = "draws.safetensors"
ENSEMBLE_MEMBERS = 5


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    recipe: Recipe
    prompts: list[Prompt]
    fingerprint: str
    """Of the data and the encoder. A run resumes only where it and the recipe match."""
    reading: dict[str, Any]
    salt: str
    used: dict[str, list[str]]
    """The hashes of the answers that had the role `fit`, and `stop`."""

    @property
    def heads(self) -> str:
        """`hybrid`, `classifier` or `regressor`."""
        if self.recipe.method != "ensemble":
            return self.recipe.method
        return "hybrid" if all(prompt.scale.ordered for prompt in self.prompts) else "classifier"

    @property
    def networks(self) -> list[Path]:
        count = (self.recipe.members or ENSEMBLE_MEMBERS) if self.recipe.method == "ensemble" else 1
        return [self.folder / f"member-{index}" for index in range(count)]

    @property
    def distilled(self) -> Path:
        return self.folder / "distilled"

    @property
    def sizes(self) -> list[int]:
        return [len(prompt.scale) for prompt in self.prompts]

    @property
    def finished(self) -> bool:
        return all((network / DRAWS).is_file() for network in self.networks)

    @cached_property
    def reader(self) -> Reader:
        try:
            return Reader.load(self.folder, self.reading)
        except Exception as error:  # tokenizers raises nothing narrower.
            raise InputError(
                f"The tokenizer in {self.folder} is damaged. Copy the checkpoint again."
            ) from error

    def read(self, rows: pl.DataFrame) -> Answers:
        """Rows of `Examples` as a network takes them."""
        prompts, levels = (rows[name].to_numpy().astype(np.intp) for name in ("prompt", "level"))
        positions = np.zeros(len(rows), np.float32)
        for index, prompt in enumerate(self.prompts):
            positions[prompts == index] = prompt.scale.positions[levels[prompts == index]]
        return Answers(self.reader.cut(self.token_ids(rows)), prompts, levels, positions)

    def token_ids(self, rows: pl.DataFrame) -> list[list[int]]:
        parts = (prepare(part["text"].to_list()) for part in rows.iter_slices(1024))
        return [ids for texts in parts for ids in self.reader.token_ids(texts)]

    def roles(self, rows: pl.DataFrame) -> pl.Series:
        """The role that each row's answer had in training; `calibrate` for one that had no part in it."""
        known = {digest: role for role in ("stop", "fit") for digest in self.used[role]}
        return pl.Series(
            "role", [known.get(digest, "calibrate") for digest in _hashes(rows, self.salt)], pl.String
        )


def _hashes(rows: pl.DataFrame, salt: str) -> list[str]:
    """Case, spacing and punctuation do not make an answer new."""
    letters = (
        pl.Series(prepare(rows["text"].to_list()), dtype=pl.String)
        .str.to_lowercase()
        .str.replace_all(r"\W", "")
    )
    keys = (f"{salt} {prompt} {text}" for prompt, text in zip(rows["prompt"], letters, strict=True))
    return [hashlib.sha256(key.encode()).hexdigest()[:12] for key in keys]


def _learning(recipe: Recipe) -> Recipe:
    """Without what does not change the weights. The encoder counts by its content, in the fingerprint."""
    return replace(recipe, encoder=None, device="auto", precision="auto")


def _fingerprint(examples: Examples, encoder: str, reader: Reader) -> str:
    scales = [(prompt.name, asdict(prompt.scale)) for prompt in examples.prompts]
    weights = checksum(sources.need_file(encoder, sources.WEIGHTS))
    digest = hashlib.sha256(json.dumps([FORMAT, scales, weights, sources.read_config(encoder)]).encode())
    digest.update(reader.tokenizer.to_str().encode())
    for rows in examples.having("fit", "stop").select("text", "prompt", "level", "role").iter_slices():
        digest.update(json.dumps(rows.rows()).encode())
    return digest.hexdigest()


def start_checkpoint(folder: Path, examples: Examples, recipe: Recipe, encoder: str) -> Checkpoint:
    """The checkpoint of this very run if `folder` holds it, or else a new one. Another is set aside."""
    reader = sources.open_reader(encoder, recipe.max_tokens, recipe.truncate)
    fingerprint = _fingerprint(examples, encoder, reader)
    earlier = load_checkpoint(folder) if (folder / INDEX).is_file() else None
    if earlier and earlier.fingerprint == fingerprint and _learning(earlier.recipe) == _learning(recipe):
        return earlier
    salt = secrets.token_hex(16)
    used = {role: sorted(set(_hashes(examples.having(role), salt))) for role in ("fit", "stop")}
    prompts = [replace(prompt, limits={}) for prompt in examples.prompts]
    with whole_folder(folder) as partial:
        recipe = replace(recipe, encoder=encoder)
        checkpoint = Checkpoint(folder, recipe, prompts, fingerprint, reader.save(partial), salt, used)
        fields = {name: value for name, value in asdict(checkpoint).items() if name != "folder"}
        (partial / INDEX).write_text(json.dumps({"format": FORMAT, **fields}))
    return checkpoint


def load_checkpoint(folder: Path) -> Checkpoint:
    if not (folder / INDEX).is_file():
        raise InputError(
            f"{folder} is not a checkpoint: it has no {INDEX}. Fine-tuning writes one beside its model, "
            "such as exported_models/default.checkpoint."
        )
    try:
        fields = json.loads((folder / INDEX).read_bytes())
        if fields.pop("format") > FORMAT:
            raise InputError(f"{folder} was written by a newer aes-triage. Upgrade aes-triage.")
        prompts = [Prompt(**p | {"scale": Scale.from_json(p["scale"])}) for p in fields.pop("prompts")]
        return Checkpoint(folder, Recipe(**fields.pop("recipe")), prompts, **fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / INDEX} is damaged. Copy the checkpoint again, or delete it.") from error
