"""A folder of .txt files, one text each."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl
import webencodings

from aes_triage.errors import InputError
from aes_triage.progress import printable
from aes_triage.tables import limits
from aes_triage.tables.content import decode, wrong_encoding
from aes_triage.tables.table import Table, make_block


class FolderTable(Table):
    unit = "file"

    def __init__(self, name: str, folder: Path, encoding: webencodings.Encoding) -> None:
        self.name, self._folder, self._encoding = name, folder, encoding
        self.columns = ["id", "text"]
        names = (
            path.name for path in folder.iterdir() if path.suffix.lower() == ".txt" and not path.is_dir()
        )
        self._files = sorted(name for name in names if not name.startswith((".", "~$")))
        if not self._files:
            raise InputError(f"{name} is a folder without .txt files. Name a table, or a folder of texts.")

    def where(self, line: int) -> str:
        return f"{self.name}, {printable(self._files[line - 1])}"

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for file in self._files:
            digest.update(os.fsencode(file) + b"\0" + hashlib.sha256(self._bytes(file) or b"").digest())
        return digest.hexdigest()

    def _bytes(self, file: str) -> bytes | None:
        try:
            with (self._folder / file).open("rb") as handle:
                return handle.read(min(os.fstat(handle.fileno()).st_size, limits.ROW_BYTES + 1))
        except OSError:
            return None

    def _text(self, file: str) -> str:
        name, data = printable(file), self._bytes(file)
        if data is None:
            raise InputError(f"{name} cannot be opened. Check its permissions.")
        if len(data) > limits.ROW_BYTES:
            raise InputError(f"{name} {limits.ROW_TOO_LARGE}")
        with suppress(UnicodeError):
            text = b"".join(decode([data], self._encoding)).decode()
            if text.count("\0") * 4 <= len(text):
                return text.removesuffix("\n")
        raise InputError(f"{name}: {wrong_encoding(self._encoding)}")

    def blocks(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        cells: dict[str, list[str]] = {"id": [], "text": []}
        problems, size, first = {}, 0, 1
        for number, file in enumerate(self._files, 1):
            try:
                text = self._text(file)
            except InputError as error:
                text, problems[number] = "", str(error)
            cells["id"].append(os.fsencode(file).decode(errors="backslashreplace"))
            cells["text"].append(text)
            size += len(text) + len(file)
            if size > limits.BLOCK_BYTES or number == len(self._files):
                series = (pl.Series(cells[column], dtype=pl.String) for column in columns)
                yield make_block(series, range(first, number + 1), problems)
                cells, problems, size, first = {"id": [], "text": []}, {}, 0, number + 1
