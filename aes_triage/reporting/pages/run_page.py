"""A run's report.html."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from aes_triage.decisions.yardstick import Yardstick
from aes_triage.reporting.figures import on_prompts
from aes_triage.reporting.pages.agreement import agreement_panels
from aes_triage.reporting.pages.figures import Quality, agreement_section
from aes_triage.reporting.pages.groups import group_panel
from aes_triage.reporting.pages.headline import Report, headline, observed_interval, slider
from aes_triage.reporting.pages.parts import (
    FEW,
    Cell,
    Fold,
    Panel,
    Rows,
    Section,
    counted,
    fold_ids,
    folds_intro,
    percent,
    prompt_title,
    short,
    table,
)
from aes_triage.reporting.pages.render import write_page
from aes_triage.reporting.pages.texts import texts_section
from aes_triage.reporting.pages.triage import reasons_panel, triage_panels
from aes_triage.reporting.sample import UNCERTAINTIES, Sample, assess_all
from aes_triage.runs.run import Run

ALL_CLEAR = "The checks found no drift from the training data, no unfit model and no unreadable row."
TOO_FEW = "The checks found nothing amiss, but so few answers could hardly show drift from the training data."
LONGEST_NOTE = 1000
NOTABLE_EXCESS = 0.05
"""How far the observed error rate's whole interval may lie above the expected one without a notice."""


def write_run_page(run: Run, *, include_text: bool) -> Path:
    """Write report.html from report.json and the run's items. Only `include_text` puts in any id or text."""
    report = run.report
    parts = _scored_items(run)
    samples = _samples(run, parts)
    quality = assess_all(samples) if samples else None
    anchors = fold_ids({name: figures["items"] for name, figures in report["prompts"].items()})
    sections = [
        _overview(report, anchors) if len(report["prompts"]) > 1 else None,
        _groups(report, quality) if report["groups"] else None,
        _details(run, parts, anchors, samples, quality),
        agreement_section(quality, anchors, _basis(quality)) if quality else None,
        texts_section(run) if include_text and report["deferred"] else None,
    ]
    model = (
        "demonstration model"
        if report["model"]["demonstration"]
        else f"model “{Path(report['model']['path']).name}”"
    )
    write_page(
        path := run.folder / "report.html",
        "run.html",
        kind="Triage report",
        subject=short(Path(report["input"]["name"]).name),
        facts=[
            counted(report["items"], "answer"),
            counted(len(report["prompts"]), "prompt"),
            model,
            date.today(),
        ],
        notices=[notice[:LONGEST_NOTE] for notice in _notices(report, quality)],
        all_clear=ALL_CLEAR if report["items"] >= FEW else TOO_FEW,
        guarantees=[note["text"] for note in report["notes"] if note["kind"] == "guarantee"],
        top=headline(report),
        slider=slider(run),
        sections=[section for section in sections if section],
        holds_text=include_text,
    )
    return path


def _scored_items(run: Run) -> dict[str, pl.DataFrame]:
    """Each prompt's answers that have a score. Groups that report.json does not list count as one."""
    columns: list[Any] = ["prompt", "level", "risk", "data_uncertainty", "model_uncertainty"]
    if run.report["human_scores"]:
        columns += ["human", "confidence", UNCERTAINTIES["total"]]
        if listed := list(run.report["groups"]):
            group = pl.col("group").cast(pl.String)
            columns.append(
                pl.when(~group.is_in(listed)).then(pl.lit("(others)")).otherwise(group).alias("group")
            )
    items = run.items().filter("scored").select(*columns, accepted=pl.col("reason").is_null()).collect()
    return {
        run.prompts[index].name: part for (index,), part in items.partition_by("prompt", as_dict=True).items()
    }


def _samples(run: Run, parts: dict[str, pl.DataFrame]) -> dict[str, Sample]:
    if not run.report["human_scores"]:
        return {}
    tolerances = Yardstick(run.prompts, run.record.policy).tolerances
    return {
        prompt.name: Sample.of_levels(judged, prompt.scale, tolerance)
        for prompt, tolerance in zip(run.prompts, tolerances, strict=True)
        if prompt.name in parts and len(judged := parts[prompt.name].drop_nulls("human"))
    }


def _basis(quality: Quality) -> str:
    return (
        f"Observed on the {counted(quality['items'], 'scored answer')} with a human score, accepted or not."
    )


def _notices(report: Report, quality: Quality | None) -> Iterator[str]:
    notes = [note for note in report["notes"] if note["kind"] != "guarantee"]
    yield from (note["text"] for note in notes if note["kind"] == "drift")
    yield from report["failed_gates"]
    if report.get("observed_risk") is not None:
        limit, least = report["policy"]["max_error"], observed_interval(report)[0]
        start = f"People’s scores show that {percent(report['observed_risk'])} of the accepted are wrong"
        if limit is not None and least > limit:
            yield f"{start}, clearly above the certified {percent(limit)}."
        elif least > report["expected_risk"] + NOTABLE_EXCESS:
            yield f"{start}, clearly above the expected {percent(report['expected_risk'])}."
    if quality and (unfit := [short(name) for name, result in quality["prompts"].items() if result["unfit"]]):
        yield f"By this batch’s human scores, the model clearly fails a criterion for use{on_prompts(unfit)}."
    yield from (note["text"] for note in notes if note["kind"] != "drift")


def _overview(report: Report, anchors: dict[str, str]) -> Section:
    certified, observed = report["policy"]["max_error"] is not None, "observed_risk" in report
    headers = ["Prompt", "Scale", "Answers", "Accepted", "Need a person", "Share accepted", "Expected wrong"]
    headers += ["Certified wrong"] * certified + ["Observed wrong"] * observed
    rows: Rows = (
        [
            Cell(short(name), _flags(figures), link=anchors.get(name, "")),
            Cell(short(figures["scale"]), _leeway(figures)),
            *(f"{figures[count]:,}" for count in ("items", "accepted", "deferred")),
            Cell(percent(figures["coverage"]), bar=figures["coverage"]),
            percent(figures["expected_risk"]),
            *[f"≤ {percent(report['policy']['max_error'])}" if figures["accepted"] else percent(None)]
            * certified,
            *[_observed(figures)] * observed,
        ]
        for name, figures in report["prompts"].items()
    )
    intro = "Error rates are among each prompt’s accepted scores."
    return Section(
        "By prompt", intro, [Panel("", table(headers, rows, words=(0, 1), look="overview"), width=3)]
    )


def _observed(figures: dict[str, Any]) -> Cell:
    count = figures.get("observed_on", 0)
    return Cell(percent(figures.get("observed_risk")), f"of only {count}" if 0 < count < FEW else "")


def _flags(figures: dict[str, Any]) -> str:
    return " ".join(f"⚠ {flag}" for flag in ("drift", "unfit") if figures[flag])


def _leeway(figures: dict[str, Any]) -> str:
    if figures["pass_mark"]:
        return f"pass mark {short(figures['pass_mark'])}"
    return f"right within {figures['tolerance']:g}" if figures["tolerance"] else ""


def _groups(report: Report, quality: Quality | None) -> Section:
    groups = {}
    for name, row in report["groups"].items():
        judged = quality["groups"].get(name, {}) if quality else {}
        intervals = judged.get("intervals", {}) | {"deferral_rate": row["interval"]}
        groups[name] = judged | row | {"intervals": intervals}
    intro = "Whether some groups are sent to people more often than others."
    if quality:
        intro += " Errors and SMD are on all scores with a human score, accepted or not."
    if len(report["prompts"]) > 1:
        intro += " Groups that answered different prompts can differ for that reason alone."
    return Section("By group", intro, [group_panel("", groups)])


def _details(
    run: Run,
    parts: dict[str, pl.DataFrame],
    anchors: dict[str, str],
    samples: dict[str, Sample],
    quality: Quality | None,
) -> Section:
    report, folds = run.report, []
    for prompt in (prompt for prompt in run.prompts if prompt.name in anchors):
        name, figures = prompt.name, report["prompts"][prompt.name]
        panels = triage_panels(parts.get(name, pl.DataFrame()), prompt, figures)
        if quality and name in samples:
            panels += agreement_panels(samples[name], quality["prompts"][name], groups=len(samples) > 1)
        summary = [
            counted(figures["items"], "answer"),
            f"{percent(figures['coverage'])} accepted",
            _flags(figures),
        ]
        folds.append(Fold(anchors[name], prompt_title(name), " · ".join(filter(None, summary)), panels))
    overall = [] if folds else [reasons_panel(report)]
    return Section("A closer look", folds_intro(len(report["prompts"])), overall, folds)
