"""Which inputs a command names, and the run folder of each."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from aes_triage.errors import InputError
from aes_triage.runs.record import RECORD, read_record
from aes_triage.tables import TABLE_SUFFIXES, Source

SUFFIX = ".triage"


@dataclass(frozen=True)
class Place:
    source: Source
    folder: Path
    in_inbox: bool = False


def inbox_files(source: Source) -> list[Path] | None:
    """The tables in a folder; None for a file, and for a folder of .txt answers without any table."""
    if isinstance(source, pl.DataFrame) or not Path(source).is_dir():
        return None
    if (Path(source) / RECORD).exists():
        raise InputError(f"{source} is a run folder. To decide it again, run aes-triage triage {source}.")
    files = sorted(
        path for path in Path(source).iterdir() if path.is_file() and not path.name.startswith((".", "~$"))
    )
    tables = [path for path in files if path.name.lower().endswith(TABLE_SUFFIXES)]
    texts = [path for path in files if path.suffix.lower() == ".txt"]
    return None if texts and not tables else sorted(tables + texts)


def find_places(sources: Sequence[Source], out: Path | None) -> list[Place]:
    """One input goes to `out` itself. Several, or an inbox, get a folder each inside it."""
    inboxes = [inbox_files(source) for source in sources]
    if len(sources) == 1 and inboxes[0] is None and not (out and _holds_runs(out)):
        return [Place(sources[0], out or Path(_names(sources[0])[0]))]
    if out and (out / RECORD).exists():
        raise InputError(f"{out} is the run folder of one input. For several, pass another --out.")
    places: dict[Path, Place] = {}
    for source, inbox in zip(sources, inboxes, strict=True):
        for one in [source] if inbox is None else inbox:
            folders = [(out or Path()) / name for name in _names(one)]
            if any(
                folder in places and _path(places[folder].source) == _path(one) is not None
                for folder in folders
            ):
                continue
            folder = _own_folder([folder for folder in folders if folder not in places], _path(one))
            places[folder] = Place(one, folder, inbox is not None)
    return list(places.values())


def _path(source: Source) -> str | None:
    return None if isinstance(source, pl.DataFrame) or str(source) == "-" else str(Path(source).resolve())


def _names(source: Source) -> list[str]:
    """`essays.triage`, then longer names for when another input has taken it."""
    if isinstance(source, pl.DataFrame) or str(source) == "-":
        return [("dataframe" if isinstance(source, pl.DataFrame) else "stdin") + SUFFIX]
    path = Path(os.path.abspath(source))  # noqa: PTH100
    stem = path.name if path.is_dir() else Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    unique = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
    return [name + SUFFIX for name in (stem, path.name, f"{path.name}-{unique}")]


def _own_folder(folders: list[Path], path: str | None) -> Path:
    """The folder that already holds a run of this path or of one that is gone, else the first free one."""
    if not folders:
        raise InputError("DataFrames have no names to tell their runs apart. Score them one at a time.")
    owners = {folder: _owner(folder) for folder in folders}
    own = [folder for folder, owner in owners.items() if owner == path]
    free = [folder for folder, owner in owners.items() if owner is None or not Path(owner).exists()]
    return [*own, *free, folders[-1]][0]


def _owner(folder: Path) -> str | None:
    try:
        return next(iter(read_record(folder).input_paths), None)
    except InputError:
        return None


def _holds_runs(folder: Path) -> bool:
    return not (folder / RECORD).exists() and any(folder.glob(f"*{SUFFIX}/{RECORD}"))


def check_usable(place: Place) -> None:
    """Only a run or an empty folder may be in the way, and it must not hold what the command needs."""
    folder = place.folder
    if (
        folder.exists()
        and not (folder / RECORD).exists()
        and not (folder.is_dir() and not any(folder.iterdir()))
    ):
        raise InputError(f"{folder} exists and is not a run folder. Name a new or empty folder with --out.")
    for needed, what in ((Path.cwd(), "current folder"), (_path(place.source), "input")):
        if needed and Path(needed).is_relative_to(folder.resolve()):
            raise InputError(f"The run folder {folder} would hold the {what}. Pass another --out.")
