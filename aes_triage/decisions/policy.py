"""What the user asked for: the options that `score` and `triage` share."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from aes_triage import per_prompt
from aes_triage.errors import InputError

DEFAULT_THRESHOLD = 0.6
RULES = ("defer_below", "max_error", "review_budget")
RANKINGS = {
    "confidence": "risk",
    "total": "total_uncertainty",
    "data": "data_uncertainty",
    "model": "model_uncertainty",
}
"""The column behind each choice of `--rank-by`. In all of them, more means more doubt."""

Amount = int | float
"""A count of items if it is an int, and a share of them if it is a float."""


@dataclass(frozen=True)
class Policy:
    """Exactly one of the first three fields is set."""

    defer_below: float | None = None
    max_error: float | None = None
    review_budget: Amount | None = None
    rank_by: str = "confidence"
    tolerance: list[str] = field(default_factory=list)
    pass_mark: list[str] = field(default_factory=list)
    audit: Amount | None = None
    seed: int = 0
    no_guards: bool = False
    allow_unfit: bool = False
    max_deferred: float | None = None

    def __eq__(self, other: object) -> bool:
        """Compared as typed, since a budget of 1 is not a budget of 100%."""
        return isinstance(other, Policy) and self.options() == other.options()

    @property
    def rule(self) -> str:
        return next(rule for rule in RULES if getattr(self, rule) is not None)

    def options(self, *without: str) -> list[str]:
        """The command-line words that give this policy, leaving out the fields named."""
        words, defaults = [], asdict(Policy())
        for name, value in asdict(self).items():
            if name in without or value == defaults[name]:
                continue
            if name in ("review_budget", "audit") and isinstance(value, float):
                value = f"{value * 100:.10g}%"
            for one in value if isinstance(value, list) else [value]:
                words += [option(name)] if one is True else [option(name), str(one)]
        return words


FIELDS = tuple(one.name for one in fields(Policy))


def option(name: str) -> str:
    return "--" + name.replace("_", "-")


def make_policy(prompts: Sequence[str], **given: Any) -> Policy:
    """Check the policy options, as typed or as Python values, and put them in one standard form."""
    chosen = {name: value for name, value in given.items() if value is not None}
    rules = [option(rule) for rule in RULES if rule in chosen]
    if len(rules) > 1:
        raise InputError(f"{' and '.join(rules)} are different policies. Pass one of them.")
    if not rules:
        chosen["defer_below"] = DEFAULT_THRESHOLD
    for name, value in chosen.items():
        if name in ("defer_below", "max_error", "max_deferred"):
            chosen[name] = _share(value, name)
        elif name in ("review_budget", "audit"):
            chosen[name] = _amount(value, name)
        elif name in ("tolerance", "pass_mark"):
            chosen[name] = _entries(per_prompt.parse(value, option(name), prompts))
    return _checked(Policy(**chosen))


def _checked(policy: Policy) -> Policy:
    if policy.rank_by not in RANKINGS:
        raise InputError(f'--rank-by "{policy.rank_by}" is not one of {", ".join(RANKINGS)}.')
    if policy.rank_by != "confidence" and policy.defer_below is not None:
        raise InputError(f"--rank-by {policy.rank_by} needs --review-budget or --max-error. Add one of them.")
    if policy.max_error in (0, 1):
        raise InputError("--max-error must lie strictly between 0 and 1, such as 0.2.")
    return policy


def _entries(values: per_prompt.PerPrompt) -> list[str]:
    named = [f"{prompt}={value}" for prompt, value in sorted(values.named.items())]
    return named if values.bare is None else [values.bare, *named]


def parse_share(typed: object) -> float:
    """`0.15` or `15%` as a number; NaN if it is neither."""
    text = str(typed).strip()
    try:
        return round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 12)
    except ValueError:
        return math.nan


def _share(typed: object, name: str) -> float:
    if not 0 <= (share := parse_share(typed)) <= 1:
        raise InputError(
            f'{option(name)} "{typed}" is not a share. Give one from 0 to 1, such as 0.6 or 60%.'
        )
    return share


def _amount(typed: object, name: str) -> Amount:
    if str(typed).strip().isdecimal():
        return int(str(typed))
    if not 0 <= (share := parse_share(typed)) <= 1:
        raise InputError(f'{option(name)} "{typed}" is neither a share (15% or 0.15) nor a count (200).')
    return share


def count_of(amount: Amount, items: int) -> int:
    """How many of `items` an amount stands for. A share is rounded down, so that a budget holds."""
    return min(items, amount if isinstance(amount, int) else math.floor(amount * items + 1e-9))
