"""Writing files and folders so that a half-written one never looks finished."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from aes_triage.errors import BusyError
from aes_triage.progress import log


def checksum(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the name `path` only once it is whole and on disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        _flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder to fill. Once whole it becomes `path`, and what was there is set aside."""
    partial = path.with_name(f".{path.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        for file in filter(Path.is_file, partial.rglob("*")):
            _flush(file)
        set_aside(path)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def set_aside(folder: Path) -> None:
    """Move a folder that is in the way, whole, to a dated sibling, and say so."""
    if not folder.exists():
        return
    if not any(folder.iterdir()):
        folder.rmdir()
        return
    dated = f"{folder.name}.{datetime.now():%Y%m%d-%H%M%S}"
    siblings = (folder.with_name(f"{dated}-{n}" if n else dated) for n in count())
    sibling = next(path for path in siblings if not path.exists())
    folder.rename(sibling)
    log.warning(f"Moved the earlier {folder} to {sibling}.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes from writing `folder`. The system frees the lock when its holder dies."""
    from filelock import FileLock, Timeout

    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.with_name(f".{folder.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise BusyError(f"Another run is writing {folder}. Wait for it, or pass another --out.") from None
    with lock:
        yield
