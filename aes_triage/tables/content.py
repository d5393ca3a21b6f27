"""The bytes of a file or a pipe, and the text that they spell."""

import codecs
import gzip
import hashlib
import io
import shutil
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl
import webencodings

from aes_triage.errors import InputError
from aes_triage.progress import printable
from aes_triage.tables import limits


class Content:
    """Bytes that can be read any number of times, from several threads.

    The file stays open, so every pass sees the same one even if another takes its name.
    """

    def __init__(self, name: str, file: IO[bytes], path: Path | None = None) -> None:
        self.name, self.file, self.path, self._lock = name, file, path, threading.Lock()
        weakref.finalize(self, file.close)

    @classmethod
    def spool(cls, name: str, pipe: IO[bytes]) -> Content:
        """Copy a pipe to a file that has no name, and so vanishes however the process ends."""
        content = cls(name, tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(pipe, content.file)
        content.file.flush()
        return content

    @classmethod
    def of_file(cls, name: str, path: Path) -> Content:
        if path.is_file():
            return cls(name, path.open("rb"), path)
        with path.open("rb") as pipe:
            return cls.spool(name, pipe)

    def read_at(self, offset: int, size: int) -> bytes:
        with self._lock:
            self.file.seek(offset)
            return self.file.read(size)

    def checksum(self) -> str:
        digest, cursor = hashlib.sha256(), _Cursor(self)
        while chunk := cursor.read(limits.BLOCK_BYTES):
            digest.update(chunk)
        return digest.hexdigest()

    def chunks(self) -> Iterator[bytes]:
        """The bytes, unpacked if they are gzip."""
        cursor = _Cursor(self)
        if self.read_at(0, 2) != b"\x1f\x8b":
            yield from iter(lambda: cursor.read(limits.BLOCK_BYTES), b"")
            return
        try:
            with gzip.GzipFile(fileobj=cursor) as file:
                while chunk := file.read(limits.BLOCK_BYTES):
                    if file.tell() > max(limits.GZIP_FREE_BYTES, limits.GZIP_RATIO * cursor.offset):
                        raise InputError(
                            f"{self.name} unpacks to over {limits.GZIP_RATIO} times its size, the limit. "
                            "If it is a real table, unpack it first."
                        )
                    yield chunk
        except EOFError, zlib.error, gzip.BadGzipFile:
            raise InputError(f"{self.name} is a cut-off or damaged gzip file. Copy it again.") from None


class _Cursor(io.RawIOBase):
    def __init__(self, content: Content) -> None:
        self.content, self.offset = content, 0

    def read(self, size: int = -1) -> bytes:
        chunk = self.content.read_at(self.offset, size)
        self.offset += len(chunk)
        return chunk


def find_encoding(label: str | None) -> webencodings.Encoding:
    """The encoding with this name on the web or in Python."""
    label = label or "utf-8"
    if encoding := webencodings.lookup(label):
        return encoding
    try:
        "a".encode(label)  # refuses codecs that are not for text, such as "zip"
    except LookupError, ValueError:
        raise InputError(f'--encoding "{printable(label)}" is unknown. Try cp1252 or shift_jis.') from None
    return webencodings.Encoding(label, codecs.lookup(label))


def decode(
    chunks: Iterable[bytes], encoding: webencodings.Encoding, errors: str = "strict"
) -> Iterator[bytes]:
    """The text as UTF-8 with \\n line ends. A byte order mark overrules `encoding`."""
    if encoding.name == "windows-1252":
        errors = "replace"  # Windows lets through five bytes that Python's table leaves out.
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for text in webencodings.iter_decode(chunks, encoding, errors)[0]:
        yield newlines.decode(text).encode()
    yield newlines.decode("", final=True).encode()


def wrong_encoding(encoding: webencodings.Encoding) -> str:
    return (
        f'this is not text in the {encoding.name} encoding. Save it as UTF-8 ("CSV UTF-8" in Excel), or pass '
        "--encoding cp1252 (Western Windows), shift_jis (Japanese Windows), utf-16le or the like."
    )


class Text(NamedTuple):
    content: Content
    encoding: webencodings.Encoding
    errors: str = "strict"

    def chunks(self) -> Iterator[bytes]:
        try:
            yield from decode(self.content.chunks(), self.encoding, self.errors)
        except UnicodeError:
            place = f"{self.content.name}, line {self._first_bad_line()}"
            raise InputError(f"{place}: {wrong_encoding(self.encoding)}") from None

    def _first_bad_line(self) -> int:
        line = 1
        with suppress(UnicodeError):
            for chunk in decode(self.content.chunks(), self.encoding, "replace"):
                sound, bad, _ = chunk.partition("\ufffd".encode())
                line += sound.count(b"\n")
                if bad:
                    break
        return line


def unmatched_bytes(data: bytes, row: str) -> int:
    """How much text is left after its leading rows of this pattern. One linear pass, without the GIL."""
    try:
        text = pl.Series([data]).cast(pl.String)
    except pl.exceptions.ComputeError:  # not UTF-8
        return len(data)
    return text.str.replace(rf"\A(?:{row})*", "").str.len_bytes().item()


class Window:
    """The unread start of a text, which grows on demand. It ends on a whole line unless that is too large."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.data, self.ended = b"", False
        self._chunks, self._partial = chunks, b""

    def grow(self) -> bool:
        """Take in more text. False if there is none."""
        while not self.ended:
            chunk = next(self._chunks, None)
            if chunk is None:
                self.ended = True
                self.data += self._partial + b"\n" if self._partial else b""
                return bool(self._partial)
            end = chunk.rfind(b"\n") + 1
            if not end and len(self._partial) > limits.ROW_BYTES:
                self.data, self._partial = self.data + self._partial, chunk
                return True
            if end:
                self.data = b"".join([self.data, self._partial, memoryview(chunk)[:end]])
                self._partial = chunk[end:]
                return True
            self._partial += chunk
        return False

    def drop(self, count: int) -> None:
        self.data = self.data[count:]

    def fill(self) -> bool:
        """Hold a block's worth of text, or all that is left. False if nothing is."""
        while len(self.data) < limits.BLOCK_BYTES // 2 and self.grow():
            pass
        return bool(self.data)

    def drop_lines(self, count: int) -> None:
        """Pass over lines of any length."""
        end = 0
        for _ in range(count):
            while not (end := self.data.find(b"\n", end) + 1):
                self.data = b""
                if not self.grow():
                    return
        self.drop(end)
