"""A frozen encoder, which describes an answer by its mean token vectors."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aes_triage.inference.runner import open_runner
from aes_triage.inference.windows import Reader


class Encoder:
    """What `export_frozen` wrote to `folder`. Thread-safe; it works on the calling thread."""

    def __init__(self, folder: Path, spec: dict[str, Any], device: str = "cpu") -> None:
        self.width: int = spec["width"]
        self._reader = Reader.load(folder, spec["reader"])
        self._runner = open_runner(folder / spec["file"], spec["precision"], self._reader.window, device)
        self.block_chars = self._runner.block_chars
        """How much text a call should get."""

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        """Items x width: each exported layer's mean over all the tokens of the text, side by side."""
        if not texts:
            return np.empty((0, self.width), np.float32)
        return self._runner.run(self._reader.read(texts), {})
