"""Fine-tuning one network, with early stopping. An interrupted run goes on to the same weights."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from aes_triage.errors import InputError
from aes_triage.files import whole_file
from aes_triage.progress import log, task
from aes_triage.training.networks.answers import Answers
from aes_triage.training.networks.balance import balanced_weights
from aes_triage.training.networks.descent import Descent, Tensors
from aes_triage.training.networks.heads import initial_heads, losses, validation_loss
from aes_triage.training.networks.member import Member
from aes_triage.training.networks.pooled import Pooled, load_encoder
from aes_triage.training.recipe import Recipe

SECONDS_BETWEEN_SAVES = 300
NO_ATTENTION_DROPOUT = {"attention_probs_dropout_prob": 0.0, "attention_dropout": 0.0}


@dataclass(frozen=True)
class Course:
    """What every member of a run learns from, and how."""

    recipe: Recipe
    encoder: str
    heads: str
    sizes: list[int]
    """The number of levels of each prompt."""
    fit: Answers
    stop: Answers
    device: torch.device


@dataclass
class History:
    step: int = 0
    training: list[list[float]] = field(default_factory=list)
    """Each finished epoch's mean loss for each task."""
    validation: list[float] = field(default_factory=list)
    running: list[list[float]] = field(default_factory=list)
    """This epoch's losses so far."""

    @property
    def epochs_since_best(self) -> int:
        return len(self.validation) - 1 - int(np.argmin(self.validation)) if self.validation else 0


def seed_torch(*parts: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(parts).generate_state(1)[0]))


def training_attention(device: torch.device) -> str:
    """On a CPU, fused attention has a slower backward pass than plain products."""
    return "eager" if device.type == "cpu" else "sdpa"


class Fitting:
    """Member `index` of a run. Its progress is kept in `path`."""

    def __init__(self, course: Course, index: int, path: Path) -> None:
        self.course, self.recipe, self.index, self.path = course, course.recipe, index, path
        self.member = self._new_member()
        self.batches = -(-len(course.fit) // self.recipe.batch_size)
        self.descent = Descent(self.member, self.recipe, self.batches * self.recipe.epochs)
        self.history = History()
        self.best: Tensors = {}
        self.saved_at = time.monotonic()
        if path.exists():
            self._resume()

    def run(self, title: str) -> Member:
        """Train to the end, and return the network of the best epoch."""
        while not self._finished:
            self._train_epoch(f"{title}, epoch {len(self.history.training) + 1} of {self.recipe.epochs}")
            if not self._finished:
                self._save()
        self.member.load_state_dict(self.best, strict=False)
        return self.member

    @property
    def _finished(self) -> bool:
        history, recipe = self.history, self.recipe
        return len(history.training) == recipe.epochs or history.epochs_since_best >= recipe.patience

    def _new_member(self) -> Member:
        course, recipe = self.course, self.recipe
        seed_torch(recipe.seed, self.index)
        changes = {} if recipe.attention_dropout else NO_ATTENTION_DROPOUT
        pooled = Pooled(
            load_encoder(course.encoder, training_attention(course.device), **changes), recipe.pooling
        )
        heads = initial_heads(course.fit, course.sizes, pooled.width, recipe.length_feature)
        return Member(pooled, heads, recipe).to(course.device)

    def _train_epoch(self, title: str) -> None:
        history, size, started = self.history, self.recipe.batch_size, time.monotonic()
        rng = np.random.default_rng([self.recipe.seed, self.index, len(history.training)])
        order = rng.permutation(len(self.course.fit))
        weights = torch.tensor(balanced_weights(history.training, 2 if self.course.heads == "hybrid" else 1))
        self.member.train()
        with task(title, self.batches) as advance:
            advance(len(history.running))
            for batch in range(len(history.running), self.batches):
                self._train_step(self.course.fit[order[batch * size : (batch + 1) * size]], weights)
                advance(1)
        history.training.append(np.mean(history.running, axis=0).tolist())
        history.running = []
        verdict = self._validate()
        log.info(f"{title}: {verdict} ({time.monotonic() - started:.0f} s).")

    def _train_step(self, batch: Answers, weights: torch.Tensor) -> None:
        seed_torch(self.recipe.seed, self.index, self.history.step + 1)
        task_losses = losses(
            self.member(batch.windows, batch.prompts), batch, self.course.heads, self.course.sizes
        )
        self.descent.take(self.history.step, task_losses @ weights.to(task_losses))
        self.history.running.append(task_losses.tolist())
        self.history.step += 1
        if time.monotonic() - self.saved_at > SECONDS_BETWEEN_SAVES:
            self._save()

    def _validate(self) -> str:
        stop, history = self.course.stop, self.history
        verdict = "training loss " + " and ".join(f"{loss:.4f}" for loss in history.training[-1])
        if len(stop):
            outputs = self.member.predict(stop.windows, stop.prompts)
            history.validation.append(
                validation_loss(losses(outputs, stop, self.course.heads, self.course.sizes))
            )
            verdict += f", validation loss {history.validation[-1]:.4f}"
        if not history.epochs_since_best:
            self.best = self.descent.copy_weights()
        return verdict

    def _save(self) -> None:
        parts = {"now": self.descent.copy_weights(), "best": self.best, "moments": self.descent.moments()}
        tensors = {f"{part}/{name}": value for part in parts for name, value in parts[part].items()}
        notes = {"history": asdict(self.history), "scaler": self.descent.scaler.state_dict()}
        with whole_file(self.path) as partial:
            save_file(tensors, partial, {name: json.dumps(value) for name, value in notes.items()})
        self.saved_at = time.monotonic()

    def _resume(self) -> None:
        parts: dict[str, Tensors] = {"now": {}, "best": {}, "moments": {}}
        try:
            with safe_open(self.path, "pt") as file:
                notes = {name: json.loads(value) for name, value in file.metadata().items()}
                for key in file.keys():  # noqa: SIM118
                    part, name = key.split("/")
                    parts[part][name] = file.get_tensor(key)
        except SafetensorError as error:
            raise InputError(f"{self.path} is damaged. Delete it to train this network anew.") from error
        self.member.load_state_dict(parts["now"], strict=False)
        self.descent.load_moments(parts["moments"])
        if notes["scaler"]:
            self.descent.scaler.load_state_dict(notes["scaler"])
        self.best, self.history = parts["best"], History(**notes["history"])
        log.info(f"Resuming from step {self.history.step} in {self.path.parent}.")
