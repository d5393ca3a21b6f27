"""What a run's reader must be told, in plain sentences, the gravest first."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from aes_triage.decisions.policy import DEFAULT_THRESHOLD
from aes_triage.decisions.yardstick import Yardstick, called
from aes_triage.inference.model import Prompt
from aes_triage.scale import SLACK, Scale

NEARLY_ALL = 0.9
MOST_PROMPTS = 5
"""How many prompts one kind of note speaks of. The figures of the others are in the report."""
SHIFTS = {
    ("length", "higher"): "answers are longer",
    ("length", "lower"): "answers are shorter",
    ("score", "higher"): "scores are higher",
    ("score", "lower"): "scores are lower",
    ("model_uncertainty", "higher"): "the model is less familiar with the answers",
    ("guarded", "higher"): "guards stop far more answers",
}

Report = dict[str, Any]
Present = list[tuple[Prompt, dict[str, Any]]]


def failed_gates(report: Report) -> list[str]:
    """Why the command ends with the quality gate's exit code; empty if it does not."""
    policy, gates = report["policy"], []
    if policy["max_error"] is not None and report["drifted"]:
        gates.append(
            f"Drift voids the certificate of {len(report['drifted'])} of {len(report['prompts'])} prompts."
        )
    share = report["deferred"] / report["items"]
    if policy["max_deferred"] is not None and share > policy["max_deferred"]:
        gates.append(
            f"{share:.1%} of the items are deferred, more than --max-deferred {policy['max_deferred']:g}."
        )
    return gates


def notes_on(report: Report, yardstick: Yardstick, held_out: pl.DataFrame) -> list[dict[str, str]]:
    """Each note has a `kind` for programs and a `text` for people."""
    present = [(p, report["prompts"][p.name]) for p in yardstick.prompts if p.name in report["prompts"]]
    kinds = {
        "drift": _drift(report, present),
        "demonstration": _demonstration(report),
        "model_unfit": _unfit(report, present),
        "uncertified": _uncertified(report, present),
        "budget": _budget(report),
        "nearly_all_deferred": _nearly_all(report, yardstick.prompts, held_out),
        "rows": _rows(report, yardstick),
        "guarantee": _guarantee(report, present),
    }
    return [{"kind": kind, "text": text} for kind, texts in kinds.items() for text in _few(texts)]


def _few(notes: Iterable[str]) -> list[str]:
    texts = list(notes)
    if len(texts) <= MOST_PROMPTS + 1:
        return texts
    return [
        *texts[:MOST_PROMPTS],
        f"The like holds for {len(texts) - MOST_PROMPTS} more prompts: see report.json.",
    ]


def _drift(report: Report, present: Present) -> Iterator[str]:
    void = "The certificate does not hold, so all are deferred."
    so = "Confidences may be off." if report["policy"]["max_error"] is None else void
    for prompt, figures in present:
        if shifts := "; ".join(SHIFTS[shift["measure"], shift["direction"]] for shift in figures["drift"]):
            yield (
                f"Drift: the answers to {called(prompt)} are unlike the calibration data ({shifts}). {so} "
                "Have people score a random sample of this batch, and train again."
            )


def _demonstration(report: Report) -> Iterator[str]:
    if report["model"]["demonstration"]:
        yield "This model is a demonstration, exempt from the fitness criteria. Do not grade with it."


def _unfit(report: Report, present: Present) -> Iterator[str]:
    allowed = "Its scores are used all the same, as --allow-unfit asks."
    deferred = "Its answers are deferred: train on more of them, or pass --allow-unfit."
    for prompt, figures in present:
        if figures["unfit"]:
            outcome = allowed if report["policy"]["allow_unfit"] else deferred
            yield f"The model clearly fails the fitness criteria on {called(prompt)}. {outcome}"


def _uncertified(report: Report, present: Present) -> Iterator[str]:
    for prompt, figures in present:
        if (certificate := figures["certificate"]) and not certificate["certified"]:
            fix = "None can: train on more answers."
            if possible := certificate["possible"]:
                fix = "--max-error {max_error:g} can, and accepts about {coverage:.0%}.".format(**possible)
            yield (
                f"An error rate of {report['policy']['max_error']:g} cannot be certified for "
                f"{called(prompt)} "
                f"from {certificate['held_out']:,} held-out answers, so all are deferred. {fix}"
            )


def _budget(report: Report) -> Iterator[str]:
    if (budget := report["budget"]) and budget["forced"] > budget["items"]:
        yield (
            f"The review budget of {budget['items']:,} is exceeded: guards and other checks alone hold back "
            f"{budget['forced']:,} items. Nothing else is deferred, and there is no room for an audit."
        )


def _nearly_all(report: Report, prompts: Sequence[Prompt], held_out: pl.DataFrame) -> Iterator[str]:
    levels = held_out.select("prompt", "level", "human").drop_nulls()
    for index, prompt in enumerate(prompts):
        figures = report["prompts"].get(prompt.name)
        if not figures or figures["deferred"] < NEARLY_ALL * figures["items"]:
            continue
        reason = max(figures["reasons"], key=figures["reasons"].get)
        start = f"Nearly all answers to {called(prompt)} are deferred"
        if reason == "low_confidence":
            yield f"{start}: {_why_unsure(report, prompt, levels.filter(prompt=index))}"
        elif reason not in ("drift", "model_unfit", "uncertified"):
            yield f"{start}, most as {reason}."


def _why_unsure(report: Report, prompt: Prompt, held_out: pl.DataFrame) -> str:
    figures = report["prompts"][prompt.name]
    accepted = np.array(figures["curve"]["accepted"])
    median = figures["curve"]["threshold"][np.flatnonzero(accepted >= accepted[0] / 2)[-1]]
    near = f"within {figures['tolerance']:g} of a person's" if figures["tolerance"] else "exactly right"
    fixes = [f"--defer-below {median:g} to accept about half"] if median else []
    if report["policy"]["review_budget"] is None:
        fixes.append("--review-budget 20% to review a fixed share")
    if (wider := _wider_tolerance(prompt.scale, held_out, report, figures["tolerance"])) is not None:
        named = f"{prompt.name}=" if len(report["prompts"]) > 1 else ""
        fixes.insert(0, f"--tolerance {named}{wider:g} if a score that near is good enough")
    return (
        f"among {len(prompt.scale)} levels, a typical score is {near} with probability {median:.2f}. "
        f"Run aes-triage triage with {', or '.join(fixes or ['a smaller budget'])}."
    )


def _wider_tolerance(scale: Scale, held_out: pl.DataFrame, report: Report, now: float) -> float | None:
    """One within which enough held-out scores lie for most items to pass, if it leaves room to be wrong."""
    if not scale.ordered or held_out.is_empty():
        return None
    misses = np.abs(scale.values[held_out["level"].to_numpy()] - scale.values[held_out["human"].to_numpy()])
    share = min(0.99, (report["policy"]["defer_below"] or DEFAULT_THRESHOLD) + 0.05)
    wider = float(np.quantile(misses, share, method="higher"))
    return wider if wider > now + SLACK and not scale.within(wider).all(axis=1).any() else None


def _rows(report: Report, yardstick: Yardstick) -> Iterator[str]:
    if unreadable := report["reasons"].get("unreadable"):
        yield f"Unreadable rows: {unreadable:,}. The note column of the scores file gives their lines."
    if unknown := report["reasons"].get("unknown_prompt"):
        names = ", ".join(prompt.name for prompt in yardstick.prompts[:20])
        more = " and others" if len(yardstick.prompts) > 20 else ""
        yield f"Rows with a missing or unknown prompt: {unknown:,}. The model knows {names}{more}."
    if beyond := report["human_scores_beyond_scale"]:
        yield (
            f"Human scores beyond the ends of the model's scale: {beyond:,}. "
            "The observed risk counts them as "
            "errors. If they are valid, train with --scale."
        )
    if repeated := report["repeated_ids"]:
        yield f"{repeated:,} rows have a repeated id. Each is scored alone, and marked in the note column."


def _guarantee(report: Report, present: Present) -> Iterator[str]:
    certified = [f["certificate"] for _, f in present if f["certificate"] and f["certificate"]["certified"]]
    if certified and report["accepted"]:
        yield (
            f"Certified with {certified[0]['confidence_level']:.0%} confidence, for each prompt by itself: "
            f"in the long run at most {report['policy']['max_error'] * 100:g}% of accepted scores are wrong. "
            "This assumes answers and raters like those of the training data, "
            "and a policy chosen before seeing the results. "
            "It is approximate, since the held-out predictions are cross-fitted."
        )
