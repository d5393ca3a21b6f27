"""What each figure is called, what it means and how it is written, in the terminal and on pages alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class Figure(NamedTuple):
    title: str
    meaning: str
    style: str = ".3f"


AGREEMENT = {
    "qwk": Figure(
        "QWK", "Agreement beyond chance, with large misses counting most: 1 is perfect, 0 is chance."
    ),
    "pearson": Figure(
        "Correlation", "Whether the machine puts answers in the same order as people: 1 is perfect."
    ),
    "exact": Figure("Exact", "How often the machine gives the same score as a person.", ".1%"),
    "adjacent": Figure("Adjacent", "How often it is at most one level away.", ".1%"),
    "accuracy": Figure("Accuracy", "How often it is right, within the tolerance if there is one.", ".1%"),
    "macro_f1": Figure(
        "Macro F1", "Accuracy with every class weighing the same, rare or common: 1 is perfect."
    ),
    "smd": Figure("SMD", "How much higher the machine scores than people, in standard deviations.", "+z.3f"),
    "rater_qwk": Figure("Rater QWK", "How well two people agree with each other."),
    "prmse": Figure(
        "PRMSE", "How much of the true score the machine captures, raters' noise aside: 1 is all."
    ),
}
CONFIDENCE = {
    "mean_confidence": Figure(
        "Mean confidence", "It should be close to how often the score is right.", ".1%"
    ),
    "ece": Figure(
        "Calibration error", "The usual gap between the confidence and how often the score is right."
    ),
    "ece_floor": Figure(
        "Error by chance", "The calibration error that a perfect model would show on so few items."
    ),
    "roc_auc": Figure("ROC-AUC", "The chance that a right score is surer than a wrong one: 0.5 is guessing."),
    "rpp": Figure("RPP", "The share of pairs in which the surer score is the wrong one. Lower is better."),
    "rpp_squared": Figure("RPP, squared", "The share of pairs in which the surer score is further off."),
    "rcc_auc": Figure(
        "RCC-AUC", "The error rate so far, summed from the surest item on. Lower is better.", ",.2f"
    ),
    "aurc": Figure("AURC", "The same, divided by the number of items."),
}
FIGURES = AGREEMENT | CONFIDENCE
NOTHING = "–"


def written(value: float | None, style: str = ".3f") -> str:
    return NOTHING if value is None else format(value, style)


def written_interval(bounds: list[float] | None, style: str = ".3f") -> str:
    return f"{bounds[0]:{style}} to {bounds[1]:{style}}" if bounds else ""


def shown(figures: dict[str, Figure], quality: dict[str, Any]) -> dict[str, Figure]:
    """The figures that some prompt defines, or should. Exact agreement and accuracy are not shown twice."""
    prompts = quality["prompts"].values()
    ordered = any(prompt["ordered"] for prompt in prompts)
    wanted = {name: quality[name] is not None for name in figures}
    wanted |= dict.fromkeys(("qwk", "pearson", "exact", "smd"), ordered)
    wanted["accuracy"] = any(prompt["tolerance"] or not prompt["ordered"] for prompt in prompts)
    if any(prompt["ratings_in_target"] for prompt in prompts):
        wanted |= {"prmse": True, "rater_qwk": True}
    return {name: figure for name, figure in figures.items() if wanted[name]}


def verdict(criterion: dict[str, Any]) -> str:
    if criterion["passed"] is None:
        return "not judged"
    return "pass" if criterion["passed"] else "clear fail" if criterion["clearly_fails"] else "fail"


def some(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def on_prompts(names: list[str]) -> str:
    """The end of a sentence about these prompts; nothing if the only prompt has no name."""
    return f" on prompt{'s' * (len(names) > 1)} {some(names)}" if any(names) else ""


def notes(quality: dict[str, Any]) -> Iterator[str]:
    """What a reader must know beside the tables: gaps and their reasons, rescaled raters, unfit prompts."""
    prompts = quality["prompts"]
    for lack, rows in quality.get("left_out", {}).items():
        if rows:
            yield f"Left out: {rows:,} row{'s' * (rows > 1)} with {lack.replace('_', ' ')}."
    gaps: dict[str, dict[str, list[str]]] = {}
    for name, figure in shown(FIGURES, quality).items():
        for prompt, result in prompts.items():
            if result[name] is None:
                gaps.setdefault(result["undefined"][name], {}).setdefault(figure.title, []).append(prompt)
    for reason, lacking in gaps.items():
        names = list(dict.fromkeys(prompt for names in lacking.values() for prompt in names))
        mean = ", and left out of the mean" if len(names) < len(prompts) else ""
        yield f"{some(list(lacking))}: undefined{on_prompts(names)}{mean}. {reason}"
    if summed := [prompt for prompt, result in prompts.items() if (result["ratings_in_target"] or 1) > 1]:
        yield f"The human score is a sum of ratings{on_prompts(summed)}, so the ratings were rescaled to it."
    if unfit := [prompt for prompt, result in prompts.items() if result["unfit"]]:
        yield f"The scorer is clearly unfit for use{on_prompts(unfit)}."
