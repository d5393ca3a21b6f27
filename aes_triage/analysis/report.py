"""The content of analysis.json."""

from collections.abc import Iterator
from typing import Any

from aes_triage.analysis.examine import Examined
from aes_triage.analysis.phrases import find_phrases
from aes_triage.analysis.selection import ENDS, KINDS, Selection
from aes_triage.analysis.tendencies import describe, find_tendencies
from aes_triage.analysis.words import ENGLISH, JAPANESE
from aes_triage.reporting.figures import on_prompts
from aes_triage.runs.run import Run

INSTALL = 'pip install ".[analyze]"'


def make_report(run: Run, selection: Selection, examined: Examined) -> dict[str, Any]:
    items, kinds = examined.items, [kind for kind in KINDS if selection.set_sizes[kind]]
    tendencies = find_tendencies(examined, kinds)
    languages = items.select("prompt", "language").unique().sort("prompt").iter_rows()
    report = {
        **selection.counts,
        "top": selection.top,
        "read": len(items),
        "languages": {run.prompts[prompt].name: language for prompt, language in languages},
        "skipped": [
            {"name": name, "package": package, "install": INSTALL}
            for name, package in examined.missing.items()
        ],
        "uncertainty": {
            kind: {
                "set_size": selection.set_sizes[kind],
                **{end: describe(items.filter(f"{end}_{kind}")) for end in ENDS},
                "patterns": tendencies[kind],
                "phrases": find_phrases(items, kind),
            }
            for kind in kinds
        },
    }
    return report | {"notes": list(_notes(report))}


def _notes(report: dict[str, Any]) -> Iterator[str]:
    if not report["with_human_score"]:
        yield (
            "The input has no human scores, so these are counts alone, with no accuracy and no verdict. "
            "A pattern that is common among uncertain items may still be harmless."
        )
    elif report["with_human_score"] < report["analyzed"]:
        yield (
            f"Accuracy and verdicts rest on the {report['with_human_score']:,} items with a human score. "
            "They hold only if those are a random part."
        )
    for kind in KINDS:
        if kind not in report["uncertainty"]:
            yield f"No prompt has items that differ in {kind} uncertainty, so none were compared by it."
    if report["read"] < report["analyzed"]:
        yield f"Samples were read, {report['read']:,} texts in all. Raise --sample to judge rarer patterns."
    if report["unscored"]:
        yield f"Left out for having no score: {report['unscored']:,}."
    if report["copies"]:
        yield f"Left out as copies of another answer: {report['copies']:,}."
    if others := [name for name, code in report["languages"].items() if code not in (ENGLISH, JAPANESE)]:
        yield (
            f"The answers{on_prompts(others)} are neither English nor Japanese, "
            "so only patterns that suit any language were sought in them."
        )
    for package in dict.fromkeys(skipped["package"] for skipped in report["skipped"]):
        names = "; ".join(skipped["name"] for skipped in report["skipped"] if skipped["package"] == package)
        yield f"Skipped for want of {package}: {names}. Run {INSTALL} in the aes-triage checkout."
