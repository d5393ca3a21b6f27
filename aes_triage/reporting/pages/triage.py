"""The panels that show what happened to one prompt's answers in a run."""

from typing import Any

import numpy as np
import polars as pl

from aes_triage.decisions.reasons import REASONS
from aes_triage.inference.model import Prompt
from aes_triage.reporting.pages import charts
from aes_triage.reporting.pages.headline import plain_reason
from aes_triage.reporting.pages.parts import FEW, Cell, Panel, table

MOST_POINTS = 200
ADVICE = {
    "data": (
        "Ambiguous answers (data uncertainty, to the right)",
        "People would likely disagree on these too, so more examples help little. Clarify the rubric.",
    ),
    "model": (
        "Unfamiliar answers (model uncertainty, at the top)",
        "The model has seen few like these. Have people score more such examples, and train again.",
    ),
}


def triage_panels(items: pl.DataFrame, prompt: Prompt, figures: dict[str, Any]) -> list[Panel]:
    """`items` are the prompt's scored answers, and `figures` its part of report.json."""
    if items.is_empty():
        return [reasons_panel(figures)]
    accepted = items["accepted"].to_numpy()
    return [
        _scores(items, prompt),
        _confidence(1 - items["risk"].to_numpy(), accepted),
        reasons_panel(figures),
        _doubts(items, accepted),
        _advice(items),
    ]


def reasons_panel(figures: dict[str, Any]) -> Panel:
    reasons = sorted(figures["reasons"].items(), key=lambda pair: -pair[1])
    rows = ((Cell(plain_reason(reason), REASONS[reason]), f"{count:,}") for reason, count in reasons)
    title = "Why answers need a person"
    return (
        Panel(title, table(("Reason", "Answers"), rows))
        if reasons
        else Panel(title, lines=["Every answer was accepted."])
    )


def _scores(items: pl.DataFrame, prompt: Prompt) -> Panel:
    given = np.bincount(items["level"].to_numpy(), minlength=len(prompt.scale)).astype(np.float64)
    chart = charts.distributions(
        prompt.scale, ("This batch", given), ("Training", np.array(prompt.counts, float))
    )
    shapes = (
        "A very different shape needs explaining." if len(items) >= FEW else "They are too few to compare."
    )
    reading = f"The machine’s scores beside people’s in training. {shapes}"
    return Panel("Scores against training", chart=chart, lines=[reading])


def _confidence(confidence: np.ndarray, accepted: np.ndarray) -> Panel:
    band = np.minimum((confidence * 10 + 1e-9).astype(np.intp), 9)
    shares = [np.bincount(band, which, 10) / len(band) for which in (accepted, ~accepted)]
    chart = charts.bars(
        [f"{low}–{low + 10}" for low in range(0, 100, 10)],
        "Chance that the score is right, in %",
        "Share of answers",
        charts.series("Accepted", "solid", shares[0]),
        charts.series("Need a person", "hatched", shares[1]),
        stacked=True,
    )
    return Panel("Confidence", chart=chart, lines=["The further right the bars, the more can be accepted."])


def _doubts(items: pl.DataFrame, accepted: np.ndarray) -> Panel:
    chosen = np.linspace(0, len(items) - 1, min(len(items), MOST_POINTS)).astype(np.intp)
    data, model = (items[f"{kind}_uncertainty"].to_numpy()[chosen] for kind in ADVICE)
    accepted = accepted[chosen]
    chart = charts.plot(
        charts.axis("Ambiguous (data uncertainty)", percent=False),
        charts.axis("Unfamiliar (model uncertainty)", percent=False, min=0),
        charts.series("Accepted", "dots", model[accepted], data[accepted]),
        charts.series("Need a person", "crosses", model[~accepted], data[~accepted]),
    )
    sampled = f", from a sample of {MOST_POINTS}" * (len(items) > MOST_POINTS)
    return Panel("Two kinds of doubt", chart=chart, lines=[f"Each mark is an answer{sampled}."])


def _advice(scored: pl.DataFrame) -> Panel:
    deferred = scored.filter(~pl.col("accepted"))
    items = deferred if len(deferred) else scored
    sums = {kind: items[f"{kind}_uncertainty"].to_numpy().sum(dtype=np.float64) for kind in ADVICE}
    total = sum(sums.values()) or 1
    rows = (
        (Cell(*ADVICE[kind]), Cell(f"{sums[kind] / total:.0%}", bar=sums[kind] / total)) for kind in ADVICE
    )
    whose = "the answers that need a person" if len(deferred) else "all answers"
    lines = [
        f"Shares of the model’s doubt about {whose}. The analyze command shows what kinds of text they are."
    ]
    return Panel("What to do about it", table(("Source of doubt", "Share"), rows), lines=lines, width=2)
