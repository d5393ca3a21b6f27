"""A pretrained encoder that gives one vector for each window."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch.utils.checkpoint import checkpoint
from transformers import AutoConfig, AutoModel, PreTrainedModel
from transformers.utils import logging

from aes_triage.errors import InputError
from aes_triage.inference.windows import Windows
from aes_triage.training.networks.sources import WEIGHTS, need_file, read_config

TOKENS_A_PASS = {"cpu": 512, "cuda": 16_384}
TOKENS_KEPT = {"cpu": 8_192, "cuda": 16_384}
"""A longer batch recomputes its activations in the backward pass, so that memory stays flat."""
UNSAFE_SETTINGS = ("auto_map", "quantization_config", "transformers_weights")


def load_encoder(encoder: str, attention: str = "sdpa", **changes: Any) -> PreTrainedModel:
    """Load safetensors weights into a built-in class, whatever the folder's configuration asks for."""
    logging.set_verbosity_error()
    settings = {
        name: value
        for name, value in read_config(encoder).items()
        if not name.startswith("_") and "attn_implementation" not in name and name not in UNSAFE_SETTINGS
    }
    config = AutoConfig.for_model(**settings | changes)
    config.reference_compile = False
    weights = need_file(encoder, WEIGHTS)
    try:
        model, found = AutoModel.from_pretrained(
            weights.parent,
            config=config,
            attn_implementation="eager" if config.model_type == "electra" else attention,
            use_safetensors=True,
            trust_remote_code=False,
            use_kernels=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"{weights} is damaged or of another model. Fetch or save it again.") from error
    if any(not name.startswith("pooler.") for name in found["missing_keys"]):
        raise InputError(f"{weights} lacks some of the encoder's weights. Fetch or save it again.")
    return model


class Pooled(torch.nn.Module):
    """The token mean or the first token of the last layer, or of each of `layers` side by side."""

    def __init__(self, encoder: PreTrainedModel, pooling: str = "mean", layers: Sequence[int] = ()) -> None:
        super().__init__()
        self.encoder, self.config, self.pooling, self.layers = encoder, encoder.config, pooling, layers
        self.width: int = encoder.config.hidden_size * (len(layers) or 1)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        found = self.encoder(input_ids, attention_mask=attention_mask, output_hidden_states=bool(self.layers))
        states = [found.hidden_states[layer] for layer in self.layers] or [found.last_hidden_state]
        tokens = torch.cat(states, dim=2)
        if self.pooling == "cls":
            return tokens[:, 0]
        mask = attention_mask[:, None, :].float()
        return (mask / mask.sum(dim=2, keepdim=True) @ tokens)[:, 0]

    def describe(self, windows: Windows) -> torch.Tensor:
        """A vector for each text. Windows of like size go through together, which saves padding."""
        device = self.encoder.device
        order = np.argsort(-windows.sizes, kind="stable")
        too_many = torch.is_grad_enabled() and windows.sizes.sum() > TOKENS_KEPT[device.type]
        encode = partial(checkpoint, self, use_reentrant=False) if too_many else self
        vectors, done = [], 0
        while done < len(order):
            rows = order[done : done + max(TOKENS_A_PASS[device.type] // windows.sizes[order[done]], 1)]
            inputs = {name: torch.from_numpy(part).to(device) for name, part in windows.inputs(rows).items()}
            vectors.append(encode(inputs["input_ids"], inputs["attention_mask"]).float())
            done += len(rows)
        shares = torch.from_numpy(windows.shares).to(device)[:, None]
        weighted = torch.cat(vectors)[torch.from_numpy(np.argsort(order))] * shares
        return torch.stack([part.sum(dim=0) for part in weighted.split(windows.counts.tolist())])

    @torch.no_grad()
    def embed(self, windows: Windows) -> NDArray[np.float32]:
        """`describe` without dropout or gradients."""
        return self.eval().describe(windows).cpu().numpy()
