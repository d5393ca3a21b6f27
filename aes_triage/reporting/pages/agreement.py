"""The panels that compare the machine with people on one prompt."""

from typing import Any

import numpy as np

from aes_triage.metrics.bootstrap import Flags, Floats, Indexes, distinct
from aes_triage.metrics.calibration import Reliability
from aes_triage.metrics.fitness import CRITERIA
from aes_triage.metrics.ranking import Ranking
from aes_triage.reporting.figures import verdict, written, written_interval
from aes_triage.reporting.pages import charts
from aes_triage.reporting.pages.groups import group_panel
from aes_triage.reporting.pages.parts import FEW, Cell, Panel, Rows, percent, short, table
from aes_triage.reporting.sample import Sample
from aes_triage.scale import MAX_LEVELS, Scale

MARKS = {"pass": "✓ Pass", "fail": "✗ Fail", "clear fail": "✗ Clear fail", "not judged": "Not judged"}
STYLES = {"qwk": ".3f", "pearson": ".3f", "majority_gap": "+z.1%"}
LOOKS = {"total": "line", "data": "dashed", "model": "dotted", "confidence": "line"}


def agreement_panels(sample: Sample, result: dict[str, Any], *, groups: bool) -> list[Panel]:
    """`groups` adds the table by group."""
    rounded, right = sample.judged()
    scale, human, machine = _levels(sample, rounded)
    counts = [np.bincount(side, minlength=len(scale)).astype(np.float64) for side in (machine, human)]
    chart = charts.distributions(scale, ("Machine", counts[0]), ("People", counts[1]))
    given = Panel("Scores given", chart=chart, lines=["The two should have much the same shape."])
    panels = [
        _reliability(sample, right, result),
        _risk_curves(sample, right),
        _fitness(result),
        _confusion(charts.Bins.of(scale, counts[0] + counts[1], 12), human, machine, scale.ordered),
        given if result["items"] >= FEW else None,
        group_panel("By group", result["groups"], most=20) if groups and result["groups"] else None,
    ]
    return [panel for panel in panels if panel]


def _levels(sample: Sample, rounded: Floats) -> tuple[Scale, Indexes, Indexes]:
    """The stated scale or else the scores that occur, and both sides as indexes into it."""
    scale = sample.scale
    if scale is None:
        values = distinct(np.concatenate([sample.human, rounded]).round(6))[0]
        if len(values) > MAX_LEVELS:
            values = np.unique([float(f"{value:.3g}") for value in np.linspace(values[0], values[-1], 48)])
        scale = Scale("points", tuple(values.tolist()))
    return scale, scale.nearest(sample.human), scale.nearest(rounded)


def _reliability(sample: Sample, right: Flags, result: dict[str, Any]) -> Panel | None:
    if sample.confidence is None or result["ece"] is None or result["items"] < FEW:
        return None
    known = ~np.isnan(sample.confidence)
    bins = Reliability.of(right[known], sample.confidence[known].clip(0, 1))
    chart = charts.plot(
        charts.axis("Confidence", min=0, max=1),
        charts.axis("Observed right", min=0, max=1),
        charts.series("A tenth of the answers", "marked", bins.accuracy, bins.confidence),
        charts.series("Perfect", "guide", [0, 1], [0, 1]),
    )
    reading = (
        f"Points below the diagonal are overconfident. The usual gap is {result['ece'] * 100:.1f} percentage "
        f"points, where chance alone would give {result['ece_floor'] * 100:.1f}."
    )
    return Panel("Can the confidence be trusted?", chart=chart, lines=[reading])


def _risk_curves(sample: Sample, right: Flags) -> Panel | None:
    sureness = {kind: -values for kind, values in sample.uncertainties.items()}
    if not sureness and sample.confidence is not None:
        sureness = {"confidence": sample.confidence}
    coverage, drawn = np.linspace(0.1, 1, 19), []
    for kind, values in sureness.items():
        if (known := ~np.isnan(values)).sum() >= FEW:
            risk = Ranking.of(right[known], values[known]).risk_at(coverage)
            drawn.append(charts.series(kind.capitalize(), LOOKS[kind], risk, coverage))
    if not drawn:
        return None
    chart = charts.plot(
        charts.axis("Share kept, surest first", min=0, max=1, reverse=True),
        charts.axis("Observed wrong", min=0),
        *drawn,
    )
    kinds = "Each line ranks the answers by one kind of uncertainty. " * (len(drawn) > 1)
    return Panel(
        "Does doubt find the errors?", chart=chart, lines=[f"{kinds}The faster a line falls, the better."]
    )


def _confusion(bins: charts.Bins, human: Indexes, machine: Indexes, ordered: bool) -> Panel:
    size = len(bins.titles)
    counts = np.bincount(bins.of_level[human] * size + bins.of_level[machine], minlength=size**2).reshape(
        size, size
    )
    shades = np.ceil(4 * (counts / counts.max()) ** 0.7).astype(int)
    numbered = not ordered and sum(map(len, bins.titles)) > 40
    rows: Rows = (
        [
            f"{row + 1}. {title}" if numbered else title,
            *(
                Cell(f"{count:,}" if count else "", look=f"s{shade}" + " same" * (row == column))
                for column, (count, shade) in enumerate(zip(counts[row], shades[row], strict=True))
            ),
        ]
        for row, title in enumerate(bins.titles)
    )
    headers = ["People ↓\nMachine →", *([str(n + 1) for n in range(size)] if numbered else bins.titles)]
    reading = "Each cell counts answers. Machine and people agree in the framed cells."
    wide = size > 6 or len(human) >= 100_000 or sum(map(len, bins.titles)) > 20
    return Panel("Where they differ", table(headers, rows, look="matrix"), lines=[reading], width=1 + wide)


def _fitness(result: dict[str, Any]) -> Panel:
    rows = []
    for name, criterion in result["fitness"].items():
        style = STYLES.get(name, "+z.3f")
        where = f"Worst group: {short(criterion['group'])}" if "group" in criterion else ""
        value = Cell(
            written(criterion["value"], style),
            written_interval(criterion["interval"], style.replace("3", "2")),
        )
        if criterion["passed"] is not None or name in ("qwk", "pearson", "smd", "majority_gap"):
            rows.append([Cell(CRITERIA[name].title, where), value, marked(verdict(criterion))])
    reading = "Small figures are 95% intervals. A clear fail fails across its whole interval."
    if not result["ordered"]:
        reading = (
            f"The figure is the gain over that guess. The machine is right on {percent(result['accuracy'])}."
        )
    if result["items"] < FEW:
        reading = "With so few answers, a pass or a fail may well be chance."
    return Panel("Fit for use?", table(["Criterion", "Value", "Result"], rows, words=(0, 2)), lines=[reading])


def marked(outcome: str, note: str = "") -> Cell:
    """A verdict in a sign and a word, so that it needs no colour."""
    return Cell(
        MARKS[outcome], note, {"pass": "good", "fail": "doubtful", "not judged": "quiet"}.get(outcome, "bad")
    )
