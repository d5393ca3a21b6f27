"""The figures of `evaluate` and `train` as tables in the terminal."""

from collections.abc import Iterator
from typing import Any

from rich.table import Table

from aes_triage.metrics.fitness import CRITERIA
from aes_triage.metrics.groups import MIN_GROUP
from aes_triage.reporting.figures import (
    AGREEMENT,
    CONFIDENCE,
    FIGURES,
    Figure,
    notes,
    shown,
    some,
    verdict,
    written,
    written_interval,
)
from aes_triage.reporting.terminal import show, table

Quality = dict[str, Any]


def print_quality(quality: Quality) -> None:
    """Print `{**overall, "prompts": {name: assessment}}` on stdout."""
    show(*_tables(quality), *notes(quality))


def _tables(quality: Quality) -> Iterator[Table]:
    yield _summary(quality)
    if len(quality["prompts"]) > 1:
        yield _by_prompt("Agreement by prompt", shown(AGREEMENT, quality), quality)
        yield _by_prompt("Confidence by prompt", shown(CONFIDENCE, quality), quality)
    yield _uncertainties(quality)
    yield _groups(quality)
    yield _fitness(quality)


def _summary(quality: Quality) -> Table:
    count = len(quality["prompts"])
    title = f"{quality['items']:,} items" + (f", mean of {count:,} prompts" if count > 1 else "")
    rows = (
        (f.title, written(quality[name], f.style), written_interval(quality["intervals"].get(name), f.style))
        for name, f in shown(FIGURES, quality).items()
    )
    return table(title, ("Figure", "Value", "95% interval"), rows)


def _by_prompt(title: str, figures: dict[str, Figure], quality: Quality) -> Table:
    rows = (
        (prompt, f"{result['items']:,}", *(written(result[name], f.style) for name, f in figures.items()))
        for prompt, result in quality["prompts"].items()
        if figures
    )
    return table(title, ("Prompt", "Items", *(figure.title for figure in figures.values())), rows)


def _uncertainties(quality: Quality) -> Table:
    kinds = quality["uncertainties"]
    figures = {
        name: f for name, f in CONFIDENCE.items() if any(k.get(name) is not None for k in kinds.values())
    }
    rows = (
        (kind, *(written(values[name], f.style) for name, f in figures.items()))
        for kind, values in kinds.items()
    )
    return table("Ranking by uncertainty", ("Kind", *(figure.title for figure in figures.values())), rows)


def _groups(quality: Quality) -> Table:
    rows = (
        (
            prompt,
            group,
            f"{row['items']:,}",
            "masked" if row["masked"] else written(row["error"], ".1%"),
            written_interval(row["intervals"].get("error"), ".1%"),
            written(row["smd"], "+z.2f"),
            written_interval(row["intervals"].get("smd"), "+z.2f"),
        )
        for prompt, result in quality["prompts"].items()
        for group, row in result["groups"].items()
    )
    headers = ("Prompt", "Group", "Items", "Error", "95% interval", "SMD", "95% interval")
    skip = 0 if any(quality["prompts"]) else 1
    title = f"By group (masked below {MIN_GROUP} items)"
    return table(title, headers[skip:], (row[skip:] for row in rows), names=2 - skip)


def _fitness(quality: Quality) -> Table:
    rows = []
    for name in quality["fitness"]:
        outcomes: dict[str, list[str]] = {}
        for prompt, result in quality["prompts"].items():
            if name in result["fitness"]:
                outcomes.setdefault(verdict(result["fitness"][name]), []).append(prompt)
        parts = [f"{outcome}: {some(prompts)}" for outcome, prompts in sorted(outcomes.items())]
        rows.append((CRITERIA[name].title, "; ".join(parts if len(outcomes) > 1 else outcomes)))
    return table("Fitness for use", ("Criterion", "Result"), rows, names=2)
