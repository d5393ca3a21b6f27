"""A model folder: its manifest, and the checks that it is whole."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import polars as pl

from aes_triage import __version__
from aes_triage.errors import InputError
from aes_triage.files import checksum
from aes_triage.scale import Scale, name_keys

FORMAT = 1
MANIFEST = "manifest.json"
DEFAULT_FOLDER = Path("exported_models/default")
UNNAMED = ""
"""The name of the only prompt of a model that was trained without a prompt column."""


@dataclass
class Prompt:
    """What a model knows of one prompt, whichever graph scores it."""

    name: str
    scale: Scale
    counts: list[int]
    """How many training answers had each level."""
    limits: dict[str, float] = field(default_factory=dict)
    """Where each guard stops an answer."""


@dataclass
class Graph:
    """One way to run the model, with the calibration and held-out quality of its own outputs.

    Its files lie in the folder `name`. The lists have an entry for each prompt.
    """

    name: str
    device: Literal["cpu", "cuda"]
    backend: Literal["bayes", "network"]
    spec: dict[str, Any]
    """What the backend needs to load it."""
    calibrations: list[dict[str, Any]] = field(default_factory=list)
    quality: list[dict[str, Any]] = field(default_factory=list)
    unfit: list[bool] = field(default_factory=list)


@dataclass
class Model:
    folder: Path
    method: str
    encoder: str | None
    prompts: list[Prompt]
    graphs: list[Graph]
    """In order of preference for each device."""
    settings: dict[str, Any] = field(default_factory=dict)
    demonstration: bool = False
    version: str = __version__

    @property
    def checksum(self) -> str:
        """Identifies the whole folder, since the manifest holds every other file's checksum."""
        return checksum(self.folder / MANIFEST)

    def lexicon_path(self, prompt: int) -> Path:
        return self.folder / "lexicons" / f"{prompt}.npz"

    def held_out_path(self, graph: Graph) -> Path:
        return self.folder / graph.name / "held_out.parquet"

    def held_out(self, graph: Graph) -> pl.DataFrame:
        """Predictions for answers that fitted nothing in them: the scorer's columns, `prompt` and `human`.

        Both are indexes, of the prompt and of the level that a person gave.
        """
        return pl.read_parquet(self.held_out_path(graph), glob=False)

    def find_prompts(self, typed: pl.Series) -> pl.Series:
        return find_prompts([prompt.name for prompt in self.prompts], typed)

    def save(self) -> None:
        """Write the manifest. Every other file must be in place."""
        files = sorted(path for path in self.folder.rglob("*") if path.is_file() and path.name != MANIFEST)
        sums = {path.relative_to(self.folder).as_posix(): checksum(path) for path in files}
        fields = {name: value for name, value in asdict(self).items() if name != "folder"}
        manifest = {"format": FORMAT, **fields, "files": sums}
        manifest["seal"] = _seal(manifest)
        (self.folder / MANIFEST).write_text(json.dumps(manifest, indent=1, ensure_ascii=False), "utf-8")


def find_prompts(names: list[str], typed: pl.Series) -> pl.Series:
    """The index of each typed prompt; null where the model does not know it.

    A model of one prompt takes rows that name none, and an unnamed prompt takes every row.
    """
    indexes = {key: index for index, key in enumerate(name_keys(pl.Series(names)))}
    if len(names) == 1:
        indexes[""] = 0
    unknown = 0 if names == [UNNAMED] else None
    return name_keys(typed).fill_null("").replace_strict(indexes, default=unknown, return_dtype=pl.Int32)


def _seal(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def find_model(name: str | Path) -> Path:
    """The folder that `--model` names. `sample` is the model inside the package."""
    if name != "sample":
        return Path(name)
    package = Path(__file__).parents[1]
    packaged = package / "sample"
    return packaged if packaged.exists() else package.parent / "exported_models" / "sample"


def load_model(name: str | Path) -> Model:
    """Open a model folder, refusing one that is missing, damaged or of a newer format."""
    folder = find_model(name)
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is not a model folder: it has no {MANIFEST}. "
            "Run aes-triage train first, or pass --model DIR (--model sample for a demonstration)."
        )
    manifest = _read_manifest(folder)
    for file, expected in manifest.pop("files").items():
        if not (folder / file).is_file() or checksum(folder / file) != expected:
            raise _damaged(folder, file)
    prompts = [Prompt(**p | {"scale": Scale.from_json(p["scale"])}) for p in manifest.pop("prompts")]
    graphs = [Graph(**graph) for graph in manifest.pop("graphs")]
    return Model(folder, prompts=prompts, graphs=graphs, **manifest)


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{folder} has model format {manifest['format']}, and aes-triage {__version__} reads up to "
                f"format {FORMAT}. Upgrade aes-triage."
            )
        if manifest.pop("seal") != _seal(manifest):
            raise _damaged(folder, MANIFEST)
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, MANIFEST) from error
    del manifest["format"]
    return manifest


def _damaged(folder: Path, file: str) -> InputError:
    return InputError(f"{folder} is damaged: {file} is missing or changed. Copy the model again, or retrain.")
