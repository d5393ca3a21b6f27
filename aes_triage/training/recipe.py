"""How to train: the method and its settings."""

import math
from dataclasses import dataclass

from aes_triage.errors import InputError

CHOICES = {
    "method": ("bayes", "hybrid", "ensemble", "classifier", "regressor"),
    "device": ("auto", "cpu", "cuda"),
    "precision": ("auto", "int8", "fp16", "fp32"),
    "pooling": ("mean", "cls"),
    "schedule": ("linear", "constant"),
}
LEAST = {"members": 2, "layers": 1, "epochs": 1, "batch_size": 1, "max_tokens": 8, "patience": 1, "seed": 0}


@dataclass(frozen=True)
class Recipe:
    """The defaults suit MiniLM on a CPU. docs/fine-tuning.md gives each paper's settings."""

    method: str = "bayes"
    encoder: str | None = None
    """A Hugging Face name or a folder. Without one, the language of the answers decides."""
    members: int | None = None
    """Networks in an ensemble (5), or posterior draws of a single network's heads (16)."""
    layers: int | None = None
    """How many of the frozen encoder's layers `bayes` uses: 3, or all for labels of short texts."""
    epochs: int = 3
    learning_rate: float = 5e-5
    batch_size: int = 8
    max_tokens: int = 128
    """The size of a window. Longer answers take several."""
    seed: int = 0
    device: str = "auto"
    precision: str = "auto"
    """Of the exported graphs. `auto` takes the fastest that agrees with torch."""
    head_learning_rate: float = 5e-4
    """The heads start untrained, so they learn faster than the encoder."""
    patience: int = 2
    """Stop after this many epochs without a better validation loss."""
    pooling: str = "mean"
    schedule: str = "linear"
    """`linear` warms the learning rate up over a tenth of the steps, then lowers it to zero."""
    truncate: bool = False
    """Read only the first window of each answer, as the papers do."""
    length_feature: bool = True
    """Tell the heads how long the answer is."""
    tune_embeddings: bool = False
    """Fine-tune the table of token embeddings too."""
    attention_dropout: bool = False
    """Drop attention weights as in pretraining, which slows a CPU down."""
    posterior: bool = True
    """Give each network of an ensemble posterior draws of its heads too, as a single network has."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"--{name} must be one of {', '.join(choices)}, not {getattr(self, name)}.")
        for name, least in LEAST.items():
            if getattr(self, name) is not None and getattr(self, name) < least:
                raise InputError(f"--{name.replace('_', '-')} must be at least {least}.")
        if not self.posterior and self.method != "ensemble":
            raise InputError("--no-posterior would leave no members. It needs --method ensemble.")
        for name in ("learning_rate", "head_learning_rate"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be above 0, such as 5e-5.")
