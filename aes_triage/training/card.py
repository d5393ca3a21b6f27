"""The model card: what a model is, how good it is, and what it must not be used for."""

import re

from aes_triage.inference.model import Graph, Model
from aes_triage.progress import printable
from aes_triage.reporting.model import cautions
from aes_triage.reporting.pages import write_model_page

LIMITS = """\
- The figures come from answers that fitted nothing in their own prediction. They hold for answers like
  those, to the same prompts, scored by the same rubric.
- `confidence` is the probability that a person gives the same score. It is no proof that a score is fair.
- Fairness between groups was not checked. Run `aes-triage evaluate --group-column` on scored answers.
- The folder holds no training text. It holds counts of hashed words and word pairs that two or more
  answers share, so keep it as you keep marking material.
- Word frequencies come from wordfreq by Robyn Speer (CC BY-SA 4.0).
"""


def finish(model: Model) -> None:
    """Write the card and, last of all, the manifest."""
    (model.folder / "card.md").write_text(_card(model), "utf-8")
    write_model_page(model, model.folder / "card.html")
    model.save()


def _card(model: Model) -> str:
    encoder = f"the encoder {_text(model.encoder)}" if model.encoder else "no encoder"
    parts = [f"# Model card\n\nMethod `{model.method}` with {encoder}, made by aes-triage {model.version}."]
    parts += map(_text, cautions(model))
    parts += [
        f"## Held-out quality of the `{graph.name}` graph\n\n{_table(model, graph)}" for graph in model.graphs
    ]
    settings = ", ".join(f"{name} {value}" for name, value in model.settings.items())
    return "\n\n".join([*parts, f"## Settings\n\n{_text(settings)}", f"## Limits\n\n{LIMITS}"])


def _table(model: Model, graph: Graph) -> str:
    shown = {"qwk": "QWK", "accuracy": "right", "mean_confidence": "mean confidence", "roc_auc": "ROC-AUC"}
    rows = [["prompt", "scale", "answers", "held out", *shown.values(), "unfit"], ["---"] * (len(shown) + 5)]
    for prompt, found, unfit in zip(model.prompts, graph.quality, graph.unfit, strict=True):
        figures = ["-" if found.get(name) is None else f"{found[name]:.3f}" for name in shown]
        sizes = [str(sum(prompt.counts)), str(found["items"])]
        rows.append(
            [_text(prompt.name) or "-", _text(prompt.scale), *sizes, *figures, "yes" if unfit else "no"]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(value: object) -> str:
    """A user's value, inert in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|&!#])", r"\\\1", printable(value))
