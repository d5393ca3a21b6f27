"""AdamW steps with a learning-rate schedule, clipping and, under float16, loss scaling."""

import torch

from aes_triage.errors import InputError
from aes_triage.training.networks.hardware import number_format
from aes_triage.training.networks.member import Member
from aes_triage.training.recipe import Recipe

WARM_UP_SHARE = 0.1
LONGEST_GRADIENT = 1.0

Tensors = dict[str, torch.Tensor]


class Descent:
    def __init__(self, member: Member, recipe: Recipe, steps: int) -> None:
        self.steps, self.constant = steps, recipe.schedule == "constant"
        self.weights = {name: weight for name, weight in member.named_parameters() if weight.requires_grad}
        self.rates = (recipe.learning_rate, recipe.head_learning_rate)
        encoder = [weight for weight in self.weights.values() if weight is not member.heads]
        self.optimizer = torch.optim.AdamW([{"params": encoder}, {"params": [member.heads]}], fused=True)
        device = member.heads.device
        self.scaler = torch.amp.GradScaler(device.type, enabled=number_format(device) == torch.float16)

    def take(self, step: int, loss: torch.Tensor) -> None:
        if not loss.isfinite():
            raise InputError("Training diverged. Pass a lower --learning-rate.")
        warm_up = WARM_UP_SHARE * self.steps
        share = min((step + 1) / warm_up, (self.steps - step) / (self.steps - warm_up), 1)
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate if self.constant else rate * share
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.weights.values(), LONGEST_GRADIENT, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()

    def copy_weights(self) -> Tensors:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    def moments(self) -> Tensors:
        """The optimizer's state, flat."""
        state = self.optimizer.state_dict()["state"]
        return {f"{index}.{name}": value.cpu() for index in state for name, value in state[index].items()}

    def load_moments(self, moments: Tensors) -> None:
        state: dict[int, Tensors] = {}
        for key, value in moments.items():
            index, name = key.split(".")
            state.setdefault(int(index), {})[name] = value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
