"""Figures over several prompts. Items are never pooled: scales differ, and knowing the prompt is no skill."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from aes_triage.metrics.assessment import FIGURES


def overall(prompts: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Each figure's mean over the prompts that define it. `averaged_over` says how many those are.

    `fitness` counts the prompts that pass and fail each criterion, and `unfit` is true if any prompt is.
    """
    results = list(prompts.values())
    means = {name: _mean(result[name] for result in results) for name in FIGURES}
    defined = {name: [result for result in results if result[name] is not None] for name in FIGURES}
    return {
        "items": sum(result["items"] for result in results),
        **means,
        "intervals": {name: bounds for name in FIGURES if (bounds := _interval(name, defined[name]))},
        "undefined": {name: _reason(name, results) for name in FIGURES if not defined[name]},
        "averaged_over": {name: len(defined[name]) for name in FIGURES if defined[name]},
        "uncertainties": {
            kind: {name: _mean(table[name] for table in tables) for name in tables[0]}
            for kind, tables in _gather(results, "uncertainties").items()
        },
        "groups": {name: _group(rows) for name, rows in _gather(results, "groups").items()},
        "fitness": {name: _tally(verdicts) for name, verdicts in _gather(results, "fitness").items()},
        "unfit": any(result["unfit"] for result in results),
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def _interval(name: str, results: list[dict[str, Any]]) -> list[float] | None:
    """Prompts are independent, so their margins on each side add in squares (Zou and Donner 2008)."""
    if not results or any(name not in result["intervals"] for result in results):
        return None
    total = math.fsum(result[name] for result in results)
    below, above = (math.hypot(*(r["intervals"][name][side] - r[name] for r in results)) for side in (0, 1))
    return [(total - below) / len(results), (total + above) / len(results)]


def _group(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """One group's means over the prompts in which it is large enough to show."""
    defined = {name: [row for row in rows if row[name] is not None] for name in ("error", "smd")}
    return {
        "items": sum(row["items"] for row in rows),
        "masked": all(row["masked"] for row in rows),
        **{name: _mean(row[name] for row in rows) for name in defined},
        "intervals": {name: bounds for name in defined if (bounds := _interval(name, defined[name]))},
    }


def _reason(name: str, results: list[dict[str, Any]]) -> str:
    return " ".join(dict.fromkeys(result["undefined"][name] for result in results)) or "There are no items."


def _gather(results: list[dict[str, Any]], key: str) -> dict[str, list[Any]]:
    gathered: dict[str, list[Any]] = {}
    for result in results:
        for name, value in result[key].items():
            gathered.setdefault(name, []).append(value)
    return gathered


def _tally(verdicts: list[dict[str, Any]]) -> dict[str, Any]:
    judged = [verdict["passed"] for verdict in verdicts if verdict["passed"] is not None]
    return {"passed": all(judged) if judged else None, "passing": sum(judged), "failing": judged.count(False)}
