"""Accept or defer every item of a run."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage.decisions.audit import audit_size, draws
from aes_triage.decisions.certificate import LEVEL, Candidates
from aes_triage.decisions.drift import MEASURES, find_drift
from aes_triage.decisions.policy import RANKINGS, Policy, count_of
from aes_triage.decisions.reasons import REASON
from aes_triage.decisions.yardstick import DECIMALS


@dataclass(frozen=True)
class Decisions:
    items: pl.DataFrame
    """For each item: `reason` (null if accepted), `audit`, and `eligible` (a threshold could accept it)."""
    drift: dict[int, list[dict[str, Any]]]
    """The shifted measures of each prompt that has any."""
    certificates: dict[int, dict[str, Any]]
    budget: dict[str, int] | None


def decide(
    items: pl.DataFrame, held_out: pl.DataFrame, policy: Policy, unfit: Sequence[int], batch: str
) -> Decisions:
    """Apply a policy. Both frames hold the scorer's and the yardstick's columns; `items` also `unreadable`.

    `unfit` lists the prompts whose model is not to be trusted. `batch` names the input, and seeds the audit.
    """
    items, held_out = _with_guarded(items, policy), _with_guarded(held_out, policy)
    batches = _by_prompt(items.select("prompt", "guarded", *MEASURES.values()))
    references = _by_prompt(held_out)
    references = {prompt: references.get(prompt, held_out.clear()) for prompt in batches}
    drift = {p: shifts for p in batches if (shifts := find_drift(batches[p], references[p], len(batches)))}
    items = _defer(items.with_columns(reason=_unscored()), pl.col("prompt").is_in(unfit), "model_unfit")
    eligible = items["reason"].is_null()
    certificates, budget = {}, None
    if policy.max_error is not None:
        certificates = {p: _certify(references[p], policy.max_error, policy.rank_by) for p in batches}
        items = _apply_certificates(items, certificates, list(drift), policy)
    elif policy.review_budget is not None:
        budget = {"items": count_of(policy.review_budget, len(items)), "forced": int((~eligible).sum())}
        items = _spend_budget(items, budget["items"], policy, batch)
    elif policy.defer_below is not None:
        items = _defer_doubtful(items, pl.col("risk") > round(1 - policy.defer_below, DECIMALS), policy)
    audit = _choose_audit(items["reason"].is_null().to_numpy(), policy, budget, batch)
    return Decisions(items.select("reason", audit=audit, eligible=eligible), drift, certificates, budget)


def _with_guarded(items: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    guarded = pl.col("guard").eq_missing("blank") if policy.no_guards else pl.col("guard").is_not_null()
    return items.with_columns(guarded=guarded)


def _by_prompt(items: pl.DataFrame) -> dict[int, pl.DataFrame]:
    parts = items.drop_nulls("level").partition_by("prompt", as_dict=True)
    return {prompt: part for (prompt,), part in parts.items()}


def _unscored() -> pl.Expr:
    return (
        pl.when("unreadable")
        .then(pl.lit("unreadable", REASON))
        .when(pl.col("prompt").is_null())
        .then(pl.lit("unknown_prompt", REASON))
        .when("guarded")
        .then(pl.col("guard").cast(pl.String).cast(REASON))
    )


def _defer(items: pl.DataFrame, which: pl.Expr, reason: str) -> pl.DataFrame:
    """Give a reason to those of these items that have none yet."""
    return items.with_columns(pl.col("reason").fill_null(pl.when(which).then(pl.lit(reason, REASON))))


def _defer_doubtful(items: pl.DataFrame, which: pl.Expr, policy: Policy) -> pl.DataFrame:
    if policy.rank_by != "confidence":
        return _defer(items, which, "high_uncertainty")
    items = _defer(items, which & pl.col("other_side").is_not_null(), "near_pass_mark")
    return _defer(items, which, "low_confidence")


def _certify(held_out: pl.DataFrame, max_error: float, rank_by: str) -> dict[str, Any]:
    usable = held_out.filter(~pl.col("guarded"))
    candidates = Candidates(*(usable[name].to_numpy() for name in (RANKINGS[rank_by], "risk", "wrong")))
    found = candidates.certify(max_error)
    instead = None if found else candidates.strictest(max_error)
    return {
        "certified": found and asdict(found),
        "possible": instead and asdict(instead),
        "confidence_level": 1 - LEVEL,
        "held_out": len(usable),
    }


def _apply_certificates(
    items: pl.DataFrame, certificates: dict[int, dict[str, Any]], drifted: list[int], policy: Policy
) -> pl.DataFrame:
    limits = {p: found["certified"]["limit"] for p, found in certificates.items() if found["certified"]}
    limit = pl.col("prompt").replace_strict(limits, default=None, return_dtype=pl.Float64)
    items = _defer(items, pl.col("prompt").is_in(drifted), "drift")
    items = _defer(items, ~pl.col("prompt").is_in(list(limits)), "uncertified")
    return _defer_doubtful(items, pl.col(RANKINGS[policy.rank_by]) > limit, policy)


def _spend_budget(items: pl.DataFrame, budget: int, policy: Policy, batch: str) -> pl.DataFrame:
    """Defer the most doubtful items that fit into the budget beside the guarded ones and the audit.

    Risks are probabilities and compare across prompts. Entropies do not, so their ranks in a prompt stand in.
    """
    rows = np.flatnonzero(items["reason"].is_null().to_numpy())
    room = budget - (len(items) - len(rows))
    fitting = bisect_right(
        range(len(rows) + 1), room, key=lambda n: n + audit_size(len(rows) - n, policy.audit)
    )
    doubt = pl.col(RANKINGS[policy.rank_by])
    if policy.rank_by != "confidence":
        doubt = ((doubt.rank() - 0.5) / pl.len()).over("prompt")
    doubts = items.lazy().filter(pl.col("reason").is_null()).select(doubt).collect().to_series().to_numpy()
    order = np.lexsort((draws(rows, "ties", policy.seed, batch), -doubts))
    return _defer_doubtful(items, pl.lit(_marked(len(items), rows[order[: max(0, fitting - 1)]])), policy)


def _choose_audit(
    accepted: NDArray[np.bool_], policy: Policy, budget: dict[str, int] | None, batch: str
) -> pl.Series:
    """The accepted items with the lowest draws, so that another policy keeps most of the same sample."""
    rows = np.flatnonzero(accepted)
    size = audit_size(len(rows), policy.audit)
    if budget:
        size = max(0, min(size, budget["items"] - (len(accepted) - len(rows))))
    return _marked(len(accepted), rows[np.argsort(draws(rows, "audit", policy.seed, batch))[:size]])


def _marked(items: int, rows: NDArray[np.intp]) -> pl.Series:
    marks = np.zeros(items, dtype=bool)
    marks[rows] = True
    return pl.Series(marks)
