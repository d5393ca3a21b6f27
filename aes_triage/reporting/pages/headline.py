"""The first screen of a run's page, and its slider. Every number comes from report.json."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from aes_triage.decisions.policy import RULES, Policy
from aes_triage.metrics.groups import wilson
from aes_triage.reporting.figures import written_interval
from aes_triage.reporting.pages import charts
from aes_triage.reporting.pages.parts import FEW, Cell, counted, percent
from aes_triage.runs.run import Run

PLAIN_REASONS = {
    "low_confidence": "Score too uncertain",
    "high_uncertainty": "Among the most uncertain",
    "near_pass_mark": "Near the pass mark",
    "model_unfit": "Model unfit for the prompt",
    "drift": "Batch unlike the training data",
    "uncertified": "Error rate not certified",
    "unreadable": "Unreadable row",
    "unlike_training": "Unlike any training answer",
    "refusal": "Declines the task",
}
Report = dict[str, Any]


def plain_reason(reason: str) -> str:
    return PLAIN_REASONS.get(reason, reason.replace("_", " ").capitalize())


def headline(report: Report) -> dict[str, Any]:
    """How many were accepted, how many need a person and why, and how many are likely to be wrong."""
    reasons = sorted(report["reasons"].items(), key=lambda pair: -pair[1])
    listed = [(plain_reason(reason), f"{count:,}") for reason, count in reasons]
    if len(reasons) > 4:
        listed[3:] = [("Other reasons", f"{sum(count for _, count in reasons[3:]):,}")]
    return {
        **{name: f"{report[name]:,}" for name in ("items", "accepted", "deferred", "audit", "to_review")},
        "coverage": percent(report["coverage"]),
        "workload": percent(report["deferred"] / report["items"]),
        "share": round(100 * report["coverage"], 2),
        "rule": _rule(report),
        "reasons": listed,
        "errors": _errors(report["expected_risk"], report["accepted"]),
        "risks": list(_risks(report)) if report["accepted"] else [],
        "wrong_means": _wrong_means(report),
    }


def _errors(risk: float | None, accepted: int) -> str:
    if risk is None:
        return "0"
    return f"about {risk * accepted:,.0f}" if risk * accepted >= 1 else "under 1"


def _rule(report: Report) -> str:
    policy = report["policy"]
    if policy["max_error"] is not None:
        return (
            f"Rule: accept the most that keeps errors within {policy['max_error'] * 100:g}% on each prompt."
        )
    if report["budget"]:
        return (
            f"Rule: people read {counted(report['budget']['items'], 'answer')}, chosen where they help most."
        )
    return f"Rule: accept a score at least {policy['defer_below'] * 100:g}% likely to be right."


def _risks(report: Report) -> Iterator[tuple[str, str, Cell]]:
    """Three different things, always listed apart: a forecast, a guarantee and a count."""
    yield "expected_risk", "Expected", Cell(percent(report["expected_risk"]), "the model’s own forecast")
    if (limit := report["policy"]["max_error"]) is None:
        yield "certified", "Certified", Cell("–", "no guarantee was asked for")
    else:
        certificate = next(figures["certificate"] for figures in report["prompts"].values())
        sure = f"an approximate bound, at {certificate['confidence_level']:.0%} confidence"
        yield "certified", "Certified", Cell(f"≤ {percent(limit)}", sure)
    if report.get("observed_risk") is None:
        yield "observed_risk", "Observed", Cell("–", "no human scores to check against")
    else:
        likely = written_interval(observed_interval(report), ".1%")
        basis = f"on {report['observed_on']:,} human scores; likely {likely}"
        yield "observed_risk", "Observed", Cell(percent(report["observed_risk"]), basis)


def observed_interval(figures: Report) -> list[float]:
    return wilson(figures["observed_risk"] * figures["observed_on"], figures["observed_on"])


def _wrong_means(report: Report) -> str:
    prompts = report["prompts"].values()
    meanings = {
        "fall on the other side of the pass mark"
        if figures["pass_mark"]
        else f"differ by more than {figures['tolerance']:g}"
        if figures["tolerance"]
        else "differ"
        for figures in prompts
    }
    meaning = meanings.pop() if len(meanings) == 1 else "differ by more than its prompt allows"
    return f"“Wrong” means that a person’s score would {meaning}."


def slider(run: Run) -> dict[str, Any] | None:
    """The curve, and what to show at each threshold. None if no threshold would accept anything."""
    report, policy = run.report, run.record.policy
    curve, items = report["curve"], report["items"]
    if not curve["accepted"][0]:
        return None
    nothing = [None] * len(curve["threshold"])
    risks = zip(curve["expected_risk"], curve.get("observed_risk", nothing), strict=True)
    stops = [
        {
            "threshold": f"{threshold:.0%}",
            "accepted": f"{accepted:,}",
            "coverage": percent(accepted / items),
            "deferred": f"{items - accepted:,}",
            "workload": percent((items - accepted) / items),
            "errors": _errors(expected, accepted),
            "expected_risk": percent(expected),
            "observed_risk": percent(observed),
            "value": f"{threshold:g}",
            "point": [] if expected is None else [[accepted / items, expected]],
        }
        for threshold, accepted, (expected, observed) in zip(
            curve["threshold"], curve["accepted"], risks, strict=True
        )
    ]
    return {
        "stops": stops,
        "start": _start(curve, report["accepted"], policy),
        "command": _command(run),
        "observed": "observed_risk" in curve,
        "certified": policy.max_error is not None,
        "chart": _curve_chart(report),
    }


def _start(curve: dict[str, list[Any]], accepted: int, policy: Policy) -> int:
    """The run's own threshold or, under another rule, the one that accepts about as many."""
    if policy.defer_below is not None:
        return int(np.abs(np.subtract(curve["threshold"], policy.defer_below)).argmin())
    return int(np.abs(np.subtract(curve["accepted"], accepted)).argmin())


def _command(run: Run) -> str:
    """All but the threshold, quoted for a shell. The folder can never be taken for an option."""
    path = run.folder.resolve().with_name(run.name)
    folder = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    folder = f"./{folder}" if folder.startswith("-") else folder
    return shlex.join(
        ["aes-triage", "triage", folder, *run.record.policy.options(*RULES, "rank_by"), "--defer-below"]
    )


def _curve_chart(report: Report) -> charts.Chart:
    """Coverage falls to the right, so that the mark moves the same way as the slider."""
    curve = {name: np.array(values, np.float64) for name, values in report["curve"].items()}
    some = curve["accepted"] > 0
    drawn = [charts.series("Expected", "line", curve["expected_risk"][some], curve["coverage"][some])]
    if "observed_on" in curve and (steady := curve["observed_on"] >= FEW).any():
        drawn.append(
            charts.series("Observed", "dashed", curve["observed_risk"][steady], curve["coverage"][steady])
        )
    if report["accepted"]:
        drawn.append(charts.series("This run", "ring", [report["expected_risk"]], [report["coverage"]]))
    return charts.plot(
        charts.axis("Share of all answers accepted (coverage)", min=0, max=1, reverse=True),
        charts.axis("Wrong among the accepted (risk)", min=0),
        *drawn,
        charts.series("Slider", "handle", [], []),
    )
