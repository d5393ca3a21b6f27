"""The page of `evaluate`, and the model card."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aes_triage import metrics
from aes_triage.decisions.policy import Policy
from aes_triage.decisions.yardstick import Yardstick
from aes_triage.inference.model import Model
from aes_triage.reporting.figures import FIGURES, on_prompts, shown, written, written_interval
from aes_triage.reporting.pages.agreement import agreement_panels
from aes_triage.reporting.pages.figures import Quality, agreement_section, worst_verdict
from aes_triage.reporting.pages.groups import group_panel
from aes_triage.reporting.pages.parts import (
    Fold,
    Section,
    counted,
    fold_ids,
    folds_intro,
    prompt_title,
    short,
)
from aes_triage.reporting.pages.render import write_page
from aes_triage.reporting.sample import Sample

HEADLINES = ("qwk", "exact", "accuracy", "macro_f1", "roc_auc", "smd")
FAILURES = {
    "clear fail": "The scores clearly fail the criteria for use{}.",
    "fail": "The scores miss a criterion for use{}, though chance could explain it.",
    "not judged": "There is too little to judge fitness for use{}.",
}


def write_evaluation_page(name: str, quality: Quality, samples: dict[str, Sample], path: Path) -> None:
    """Write what `evaluate` found in the table called `name`."""
    basis = f"On {counted(quality['items'], 'answer')} with both a human and a machine score."
    _write(path, "Evaluation", Path(name).name, [], [], basis, quality, samples)


def write_model_page(model: Model, path: Path) -> None:
    """Write the model card, from the held-out predictions and quality of the model's first graph."""
    graph, yardstick = model.graphs[0], Yardstick(model.prompts, Policy())
    held_out = model.held_out(graph).drop_nulls("level")
    parts = held_out.with_columns(yardstick.measure(held_out)["confidence"]).partition_by(
        "prompt", as_dict=True
    )
    samples, results = {}, {}
    for index, (prompt, result) in enumerate(zip(model.prompts, graph.quality, strict=True)):
        results[prompt.name] = result
        if (index,) in parts:
            samples[prompt.name] = Sample.of_levels(parts[index,], prompt.scale, prompt.scale.tolerance)
    quality = {**metrics.overall(results), "prompts": results}
    examples = counted(sum(sum(prompt.counts) for prompt in model.prompts), "scored answer")
    encoder = f"encoder {Path(model.encoder).name}" if model.encoder else "no encoder"
    facts = [f"trained on {examples}", encoder, f"graph {graph.name}"]
    notices = ["This model is a demonstration. Do not grade students with it."] * model.demonstration
    basis = f"On {counted(quality['items'], 'answer')}, each scored by a model that had not learned from it."
    _write(path, "Model card", f"{model.method} method", facts, notices, basis, quality, samples)


def _write(
    path: Path,
    kind: str,
    subject: str,
    facts: list[str],
    notices: list[str],
    basis: str,
    quality: Quality,
    samples: dict[str, Sample],
) -> None:
    results = quality["prompts"]
    anchors, several = fold_ids({name: results[name]["items"] for name in samples}), len(results) > 1
    folds = [
        Fold(
            anchor,
            prompt_title(name),
            _summary(results[name], samples[name]),
            agreement_panels(samples[name], results[name], groups=several),
        )
        for name, anchor in anchors.items()
    ]
    sections = [agreement_section(quality, anchors, basis)]
    if quality["groups"]:
        means = "Means over the prompts in which a group is large enough to show." * several
        sections.append(Section("By group", means, [group_panel("", quality["groups"])]))
    sections.append(Section("A closer look", folds_intro(len(results)), folds=folds))
    write_page(
        path,
        "quality.html",
        kind=kind,
        subject=short(subject),
        facts=[*facts, counted(len(results), "prompt")],
        notices=[*notices, *_failures(results)],
        all_clear="The scores meet every criterion for use that could be judged.",
        tiles=list(_tiles(quality))[:3],
        sections=sections,
        holds_text=False,
    )


def _summary(result: dict[str, Any], sample: Sample) -> str:
    figure = FIGURES[name := "qwk" if result["ordered"] else "accuracy"]
    parts = [counted(result["items"], "answer"), f"{figure.title} {written(result[name], figure.style)}"]
    if sample.scale and sample.ordered:
        parts.insert(0, f"Scale {short(str(sample.scale))}")
    return " · ".join(parts + [f"right within {sample.tolerance:g}"] * bool(sample.tolerance))


def _failures(results: dict[str, dict[str, Any]]) -> Iterator[str]:
    outcomes = {name: worst_verdict(result) for name, result in results.items()}
    for outcome, sentence in FAILURES.items():
        if names := [short(name) for name in outcomes if outcomes[name] == outcome]:
            yield sentence.format(on_prompts(names))


def _tiles(quality: Quality) -> Iterator[dict[str, str]]:
    figures = shown(FIGURES, quality)
    for name in filter(figures.__contains__, HEADLINES):
        title, meaning, style = figures[name]
        interval = written_interval(quality["intervals"].get(name), style)
        yield {
            "name": name,
            "title": title,
            "value": written(quality[name], style),
            "interval": interval,
            "meaning": meaning,
        }
