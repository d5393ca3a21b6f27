"""The sections that sum up agreement with people, on every kind of page."""

from typing import Any

from aes_triage.metrics.fitness import CRITERIA
from aes_triage.reporting.figures import (
    AGREEMENT,
    CONFIDENCE,
    Figure,
    notes,
    shown,
    verdict,
    written,
    written_interval,
)
from aes_triage.reporting.pages.agreement import marked
from aes_triage.reporting.pages.parts import FEW, Cell, Panel, Rows, Section, counted, short, table

BY_PROMPT = ("qwk", "pearson", "exact", "accuracy", "macro_f1", "smd", "mean_confidence", "ece", "roc_auc")
Quality = dict[str, Any]


def agreement_section(quality: Quality, anchors: dict[str, str], basis: str) -> Section:
    """`basis` says which answers the figures rest on."""
    prompts = len(quality["prompts"])
    means = f" Each figure is the mean of {counted(prompts, 'prompt')}, worked out one by one." * (
        prompts > 1
    )
    panels = [
        _explained(
            "How close are the scores?", shown(AGREEMENT, quality), quality, list(notes(quality))[:12]
        ),
        _explained("How good is the confidence?", shown(CONFIDENCE, quality), quality, []),
        _by_prompt(quality, anchors) if prompts > 1 else None,
    ]
    caution = " That is too few to rely on these figures." * (quality["items"] < FEW)
    return Section("Agreement with people", basis + caution + means, [panel for panel in panels if panel])


def _explained(title: str, figures: dict[str, Figure], quality: Quality, lines: list[str]) -> Panel | None:
    rows = (
        (
            f.title,
            written(quality[name], f.style),
            written_interval(quality["intervals"].get(name), f.style),
            f.meaning,
        )
        for name, f in figures.items()
    )
    listed = table(("Figure", "Value", "95% interval", "What it means"), rows, words=(0, 3), look="explained")
    return Panel(title, listed, lines=[line[:1000] for line in lines], width=3) if figures else None


def _by_prompt(quality: Quality, anchors: dict[str, str]) -> Panel:
    figures = {name: f for name, f in shown(AGREEMENT | CONFIDENCE, quality).items() if name in BY_PROMPT}
    rows: Rows = (
        [
            Cell(short(prompt), link=anchors.get(prompt, "")),
            f"{result['items']:,}",
            *(written(result[name], figure.style) for name, figure in figures.items()),
            marked(worst_verdict(result), _failed(result)),
        ]
        for prompt, result in quality["prompts"].items()
    )
    headers = ("Prompt", "Answers", *(figure.title for figure in figures.values()), "Fit for use?")
    return Panel("Prompt by prompt", table(headers, rows, words=(0, len(headers) - 1)), width=3)


def _failed(result: dict[str, Any]) -> str:
    return ", ".join(CRITERIA[name].subject for name, c in result["fitness"].items() if c["passed"] is False)


def worst_verdict(result: dict[str, Any]) -> str:
    found = {verdict(criterion) for criterion in result["fitness"].values()}
    return next((outcome for outcome in ("clear fail", "fail", "pass") if outcome in found), "not judged")
