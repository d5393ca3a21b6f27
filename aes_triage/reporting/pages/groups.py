"""The table that compares groups of students."""

from typing import Any

from aes_triage.metrics.groups import MIN_GROUP
from aes_triage.reporting.figures import written, written_interval
from aes_triage.reporting.pages.parts import Cell, Panel, percent, short, table

TITLES = {
    "deferral_rate": "Sent to a person",
    "error": "Wrong, of all scores",
    "smd": "Machine minus people (SMD)",
}
Groups = dict[str, dict[str, Any]]


def group_panel(title: str, groups: Groups, most: int = 100) -> Panel:
    """A row for each of the largest groups, with whichever figures of `TITLES` they have."""
    shown = {name: row for name, row in groups.items() if not row["masked"]}
    largest = set(sorted(shown, key=lambda name: -shown[name]["items"])[:most])
    figures = [name for name in TITLES if any(row.get(name) is not None for row in shown.values())]
    reach = {
        name: max(abs(end) for row in shown.values() for end in (*row["intervals"].get(name, ()), 0.1))
        for name in figures
    }
    rows: list[list[Cell | str]] = [
        [short(name), f"{row['items']:,}", *(_estimate(row, figure, reach[figure]) for figure in figures)]
        for name, row in shown.items()
        if name in largest
    ]
    masked = [name for name in groups if name not in shown]
    hidden = Cell("masked", look="quiet")
    rows += [[short(name), f"under {MIN_GROUP}", *[hidden] * len(figures)] for name in masked[:5]]
    lines = ["Lines are 95% intervals: where two overlap widely, the difference may be chance."] * bool(shown)
    if "smd" in figures:
        lines.append("An SMD below zero means that the machine marks the group lower than people do.")
    if masked:
        lines.append(
            f"Groups of fewer than {MIN_GROUP} answers are masked, so that no student can be picked out."
        )
    listed = table(["Group", "Answers", *(TITLES[name] for name in figures)], rows, look="groups")
    return Panel(title, listed._replace(omitted=len(groups) - len(rows)), lines=[" ".join(lines)], width=3)


def _estimate(row: dict[str, Any], name: str, reach: float) -> Cell:
    value, bounds = row.get(name), row["intervals"].get(name)
    if value is None or bounds is None:
        return Cell(written(None))
    if name == "smd":
        low, middle, high = (0.5 + point / reach / 2 for point in (bounds[0], value, bounds[1]))
        return Cell(written(value, "+z.2f"), written_interval(bounds, "+z.2f"), span=(low, middle, high, 0.5))
    return Cell(
        percent(value),
        written_interval(bounds, ".1%"),
        span=(bounds[0] / reach, value / reach, bounds[1] / reach, 0),
    )
