"""Options that may differ by prompt, typed as `[PROMPT=]VALUE`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from aes_triage.errors import InputError
from aes_triage.scale import name_keys

Given = str | float | Sequence[str | float] | Mapping[str, str | float] | Mapping[int, str | float] | None
"""A value for every prompt, a list of `[PROMPT=]VALUE`, or a dict from prompt to value."""


@dataclass(frozen=True)
class PerPrompt:
    """An option's values as text, which its owner still has to interpret."""

    bare: str | None
    """The value that names no prompt."""
    named: dict[str, str]
    """The others, under each prompt's name as `parse` was given it."""

    def get(self, prompt: str) -> str | None:
        return self.named.get(prompt, self.bare)


def parse(given: Given, option: str, prompts: Sequence[str]) -> PerPrompt:
    """Read an option such as `--tolerance`, refusing unknown prompts and two values for one prompt."""
    known = dict(zip(name_keys(pl.Series(prompts, dtype=pl.String)), prompts, strict=True))
    values: dict[str | None, str] = {}
    for typed, value in _pairs(given):
        prompt = None if typed is None else known.get(name_keys(pl.Series([typed]))[0])
        if typed is not None and prompt is None:
            names = ", ".join(filter(None, prompts[:20])) + (", ..." if len(prompts) > 20 else "")
            fix = f"The prompts are: {names}." if names else "Give the value alone."
            raise InputError(f'{option} names prompt "{typed}", which is not known. {fix}')
        if values.setdefault(prompt, value) != value:
            whom = "" if prompt is None else f" for prompt {prompt}"
            raise InputError(f"{option} is given twice{whom}: {values[prompt]} and {value}. Keep one.")
    return PerPrompt(values.get(None), {name: value for name, value in values.items() if name is not None})


def _pairs(given: Given) -> list[tuple[str | None, str]]:
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [(str(prompt), str(value).strip()) for prompt, value in given.items()]
    entries = given if isinstance(given, list | tuple) else [given]
    parts = (str(entry).rpartition("=") for entry in entries)
    return [(prompt if equals else None, value.strip()) for prompt, equals, value in parts]
