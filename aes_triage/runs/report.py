"""The figures of report.json."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage.decisions.decide import Decisions
from aes_triage.decisions.reasons import REASONS
from aes_triage.decisions.yardstick import DECIMALS, Yardstick
from aes_triage.runs.notes import failed_gates, notes_on
from aes_triage.runs.record import Record

MOST_GROUPS = 200
THRESHOLDS = np.arange(101) / 100
RISKS = (1 - THRESHOLDS[::-1]).round(DECIMALS)
"""The highest risk that each threshold accepts, from the strictest threshold on."""


def build_report(
    items: pl.DataFrame, held_out: pl.DataFrame, decisions: Decisions, yardstick: Yardstick, record: Record
) -> dict[str, Any]:
    """Coverage and risk, overall and by prompt. What is amiss comes first."""
    tallies = _tally(items, len(record.prompts))
    prompts = {
        prompt.name: _about_prompt(index, decisions, yardstick, record)
        | _figures({name: tally[index] for name, tally in tallies.items()})
        for index, prompt in enumerate(record.prompts)
        if tallies["items"][index]
    }
    report = {
        "drifted": [name for name, figures in prompts.items() if figures["drift"]],
        "failed_gates": [],
        "notes": [],
        "input": {"name": record.input, "checksum": record.reading.checksum},
        "model": record.model,
        "device": record.device,
        "hardware": record.hardware,
        "version": record.version,
        "policy": asdict(record.policy) | {"options": record.policy.options()},
        "budget": decisions.budget,
        "human_scores_beyond_scale": int(items["beyond_scale"].sum()),
        "repeated_ids": int(items["repeated_id"].sum()),
        **_figures({name: tally.sum(axis=0) for name, tally in tallies.items()}),
        "groups": _groups(items) if record.reading.columns["group"] else {},
        "prompts": prompts,
    }
    return report | {"failed_gates": failed_gates(report), "notes": notes_on(report, yardstick, held_out)}


def _about_prompt(index: int, decisions: Decisions, yardstick: Yardstick, record: Record) -> dict[str, Any]:
    scale, mark = record.prompts[index].scale, yardstick.pass_levels[index]
    return {
        "drift": decisions.drift.get(index, []),
        "unfit": index in record.unfit,
        "scale": str(scale),
        "tolerance": yardstick.tolerances[index],
        "pass_mark": None if mark is None else scale.titles[mark],
        "certificate": decisions.certificates.get(index),
    }


def _groups(items: pl.DataFrame) -> dict[str, Any]:
    """How often each of the largest groups is deferred. A small group's figures are withheld."""
    from aes_triage.metrics.groups import MIN_GROUP, wilson

    counts = items.drop_nulls("group").group_by("group").agg(pl.len(), pl.col("reason").count())
    largest = (
        counts.cast({"group": pl.String}).sort("len", "group", descending=[True, False]).head(MOST_GROUPS)
    )
    groups = {}
    for name, size, deferred in largest.sort("group").iter_rows():
        figures = {"deferred": deferred, "deferral_rate": deferred / size, "interval": wilson(deferred, size)}
        masked = size < MIN_GROUP
        groups[name] = {"items": size, "masked": masked} | (dict.fromkeys(figures) if masked else figures)
    return groups


def _tally(items: pl.DataFrame, prompts: int) -> dict[str, NDArray[np.float64]]:
    """Sums with a row for each prompt, and a last one for unknown prompts. Overall figures add the rows."""
    prompt = items["prompt"].fill_null(prompts).to_numpy().astype(np.int64)

    def summed(weights: NDArray[Any] | None, cells: NDArray[Any] | int = 0, width: int = 1) -> NDArray[Any]:
        sums = np.bincount(prompt * width + cells, weights, (prompts + 1) * width)
        return sums.reshape(prompts + 1, width) if width > 1 else sums

    risk = items["risk"].fill_null(1).to_numpy()
    judged, wrong = items["wrong"].is_not_null().to_numpy(), items["wrong"].fill_null(False).to_numpy()
    accepted, eligible = items["reason"].is_null().to_numpy(), items["eligible"].to_numpy()
    parts = {"accepted": np.ones(len(items), bool), "expected": risk, "judged": judged, "wrong": wrong}
    steps = np.searchsorted(RISKS, risk)
    return {
        "items": summed(None),
        "audit": summed(items["audit"].to_numpy()),
        "human_scores": summed(judged),
        "reasons": summed(~accepted, items["reason"].to_physical().fill_null(0).to_numpy(), len(REASONS)),
        "chosen": np.stack([summed(part * accepted) for part in parts.values()], axis=1),
        "curve": np.stack(
            [summed(part * eligible, steps, len(RISKS)).cumsum(axis=1)[:, ::-1] for part in parts.values()],
            axis=1,
        ),
    }


def _figures(tally: dict[str, Any]) -> dict[str, Any]:
    items, observed = int(tally["items"]), bool(tally["human_scores"])
    chosen = {name: values[0] for name, values in _rates(tally["chosen"][:, None], items, observed).items()}
    return {
        "items": items,
        **chosen,
        "audit": int(tally["audit"]),
        "to_review": chosen["deferred"] + int(tally["audit"]),
        "human_scores": int(tally["human_scores"]),
        "reasons": {reason: int(n) for reason, n in zip(REASONS, tally["reasons"], strict=True) if n},
        "curve": {"threshold": THRESHOLDS.tolist(), **_rates(tally["curve"], items, observed)},
    }


def _rates(sums: NDArray[np.float64], items: int, observed: bool) -> dict[str, list[Any]]:
    accepted, expected, judged, wrong = sums
    rates = {
        "accepted": accepted.astype(int).tolist(),
        "deferred": (items - accepted).astype(int).tolist(),
        "coverage": (accepted / items).tolist(),
        "expected_risk": _ratios(expected, accepted),
    }
    if observed:
        rates |= {"observed_risk": _ratios(wrong, judged), "observed_on": judged.astype(int).tolist()}
    return rates


def _ratios(tops: NDArray[np.float64], bottoms: NDArray[np.float64]) -> list[float | None]:
    return [
        top / bottom if bottom else None for top, bottom in zip(tops.tolist(), bottoms.tolist(), strict=True)
    ]
