"""Whether a scorer is fit for use (Williamson, Xi and Breyer 2012)."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Criterion:
    subject: str
    title: str
    low: float
    high: float = float("inf")

    def judge(self, value: float | None, interval: list[float] | None) -> dict[str, Any]:
        """`passed` goes by the estimate, if there is one. It clearly fails if its whole interval does."""
        return {
            "value": value,
            "interval": interval,
            "passed": None if value is None else self.low <= round(value, 9) <= self.high,
            "clearly_fails": bool(interval and (interval[1] < self.low or interval[0] > self.high)),
        }


CRITERIA = {
    "qwk": Criterion("QWK", "QWK at least 0.70", 0.70),
    "pearson": Criterion("correlation", "Correlation at least 0.70", 0.70),
    "rater_gap": Criterion("against raters", "QWK at most 0.10 below rater against rater", -0.10),
    "smd": Criterion("SMD", "SMD within 0.15 of zero", -0.15, 0.15),
    "group_smd": Criterion("a group’s SMD", "SMD within 0.10 of zero in each group", -0.10, 0.10),
    "majority_gap": Criterion("accuracy", "More accurate than always giving the commonest class", 1e-9),
}


def judge_scores(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The five criteria for ordered scores. The group that is judged is the one that does worst."""
    fitness = {name: _judge(name, result, name) for name in ("qwk", "pearson", "rater_gap", "smd")}
    groups = [_judge("group_smd", row, "smd") | {"group": name} for name, row in result["groups"].items()]
    fitness["group_smd"] = max(
        (group for group in groups if group["value"] is not None),
        key=lambda group: (group["clearly_fails"], abs(group["value"])),
        default=CRITERIA["group_smd"].judge(None, None),
    )
    return fitness


def judge_labels(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A classifier that is no better than the commonest class has clearly failed."""
    verdict = _judge("majority_gap", result, "majority_gap")
    return {"majority_gap": verdict | {"clearly_fails": verdict["passed"] is False}}


def _judge(criterion: str, figures: dict[str, Any], name: str) -> dict[str, Any]:
    return CRITERIA[criterion].judge(figures[name], figures["intervals"].get(name))
