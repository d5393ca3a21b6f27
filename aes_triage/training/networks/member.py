"""One network in torch: an encoder with heads for every prompt."""

from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from aes_triage.errors import InputError
from aes_triage.inference.windows import Rows, Windows
from aes_triage.training.networks.hardware import mixed_precision
from aes_triage.training.networks.heads import apply_heads, with_length
from aes_triage.training.networks.pooled import Pooled, load_encoder
from aes_triage.training.recipe import Recipe

HEADS = "heads.safetensors"
TEXTS_A_PASS = 256


class Member(torch.nn.Module):
    def __init__(self, pooled: Pooled, heads: torch.Tensor, recipe: Recipe) -> None:
        super().__init__()
        self.pooled, self.heads, self.use_length = pooled, torch.nn.Parameter(heads), recipe.length_feature
        pooled.encoder.get_input_embeddings().requires_grad_(recipe.tune_embeddings)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, heads: str = HEADS, attention: str = "sdpa") -> Member:
        """`heads` names the file: the heads as trained, or posterior draws of them."""
        pooled = Pooled(load_encoder(str(folder), attention), recipe.pooling)
        try:
            return cls(pooled, load_file(folder / heads)["heads"], recipe)
        except (SafetensorError, FileNotFoundError) as error:
            raise InputError(f"{folder / heads} is damaged or missing. Copy the checkpoint again.") from error

    def save(self, folder: Path, heads: str = HEADS) -> None:
        """A Hugging Face encoder folder, with the heads beside it."""
        self.pooled.encoder.save_pretrained(folder, max_shard_size="100GB")
        save_file({"heads": self.heads.detach().cpu()}, folder / heads)

    def forward(self, windows: Windows, prompts: Rows) -> torch.Tensor:
        return apply_heads(self.heads, self._features(windows, exact=False), prompts)

    @torch.no_grad()
    def features(self, windows: Windows, exact: bool = False) -> torch.Tensor:
        """What the heads see of each text, without dropout. `exact` forgoes mixed precision."""
        self.eval()
        parts = np.array_split(np.arange(len(windows)), -(-len(windows) // TEXTS_A_PASS))
        return torch.cat([self._features(windows[rows], exact) for rows in parts])

    @torch.no_grad()
    def predict(self, windows: Windows, prompts: Rows, exact: bool = False) -> torch.Tensor:
        return apply_heads(self.heads, self.features(windows, exact), prompts)

    def _features(self, windows: Windows, exact: bool) -> torch.Tensor:
        device = self.heads.device
        with torch.autocast(device.type, enabled=False) if exact else mixed_precision(device):
            vectors = self.pooled.describe(windows)
        return with_length(vectors, windows, self.use_length)
