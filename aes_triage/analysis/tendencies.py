"""For each pattern: how common and how accurate it is at both ends, and whether it is a real difficulty."""

from typing import Any

import polars as pl

from aes_triage.analysis.examine import Examined
from aes_triage.analysis.selection import ENDS
from aes_triage.analysis.significance import ALPHA, associate, holm

REAL, NO_EVIDENCE, TOO_FEW = "real difficulty", "no evidence", "too few to tell"
Finding = dict[str, Any]


def find_tendencies(examined: Examined, kinds: list[str]) -> dict[str, list[Finding]]:
    """Anything is less accurate among uncertain items, so accuracy there decides nothing.

    A real difficulty is commoner at the uncertain end, and is also scored wrongly more often than the rest
    of its prompt. Both must hold, so the larger p-value stands for the two (Berger 1982).
    """
    facts, judging = examined.items.drop("text", "spaced"), examined.items["checked"].any()
    findings: dict[str, list[Finding]] = {kind: [] for kind in kinds}
    tested = []
    for flags in examined.flags:
        items = facts.with_columns(has=flags).drop_nulls("has")
        checked = items.filter("checked")
        errors, harm = _errors(checked), associate(checked["has"], checked["wrong"], checked["prompt"])
        for kind in kinds:
            ends = {end: describe(items.filter(f"{end}_{kind}", "has")) for end in ENDS}
            finding: Finding = {"name": flags.name, **ends, "verdict": None}
            findings[kind].append(finding)
            if judging:
                both = items.filter(pl.col(f"most_{kind}") | pl.col(f"least_{kind}"))
                rise = associate(both["has"], both[f"most_{kind}"], both["prompt"])
                finding |= errors | {"p_enrichment": rise.p, "p_error": harm.p}
                tested.append((finding, max(rise.p, harm.p), max(rise.best_p, harm.best_p)))
    for (finding, _, best), adjusted in zip(tested, holm([p for _, p, _ in tested]), strict=True):
        hopeless = best * len(tested) > ALPHA
        verdict = REAL if adjusted <= ALPHA else TOO_FEW if hopeless else NO_EVIDENCE
        finding |= {"p_adjusted": adjusted, "verdict": verdict}
    return findings


def describe(items: pl.DataFrame) -> dict[str, Any]:
    """How many items, and the accuracy on those with a human score."""
    return {"count": len(items), "judged": items["wrong"].count(), "accuracy": (~items["wrong"]).mean()}


def _errors(checked: pl.DataFrame) -> dict[str, Any]:
    """Error rates with and without a pattern, both in the mix of prompts that the pattern has."""
    wrong, has = pl.col("wrong"), pl.col("has")
    rates = checked.group_by("prompt").agg(
        weight=has.sum(), error_with=wrong.filter(has).mean(), error_without=wrong.filter(~has).mean()
    )
    weight = pl.col("weight")
    mixed = (
        rates.drop_nulls()
        .sort("prompt")
        .select((pl.col("error_with", "error_without") * weight).sum() / weight.sum())
    )
    return {"checked": int(checked["has"].sum()), **mixed.fill_nan(None).row(0, named=True)}
