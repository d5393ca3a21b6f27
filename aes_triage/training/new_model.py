"""Starting a model folder, for `train` and `export` alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from aes_triage.errors import InputError
from aes_triage.files import locked, whole_folder
from aes_triage.inference.model import MANIFEST, Model, Prompt
from aes_triage.training.recipe import Recipe

BAYES_SETTINGS = ("members", "layers", "seed", "precision")


def model_path(out: str | Path) -> Path:
    """The folder that `--out` names, unless something other than a model lies there."""
    path = Path(out).resolve() if Path(out).name in ("", "..") else Path(out)
    if path.exists() and not (path / MANIFEST).exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not a model folder. Pass another --out.")
    return path


@contextmanager
def new_model(
    out: Path, recipe: Recipe, prompts: list[Prompt], demonstration: bool = False
) -> Iterator[Model]:
    """Yield a model without graphs to fill. It moves to `out` once it is whole."""
    settings = {k: v for k, v in asdict(recipe).items() if recipe.method != "bayes" or k in BAYES_SETTINGS}
    settings.pop("encoder", None)
    encoder = recipe.encoder
    if encoder and (Path(encoder).is_absolute() or Path(encoder).is_dir()):
        encoder = Path(encoder).name
    with locked(out), whole_folder(out) as folder:
        model = Model(folder, recipe.method, encoder, prompts, [], settings, demonstration)
        yield model
    model.folder = out
