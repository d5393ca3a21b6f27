"""The only part of any page that holds students' ids and texts."""

import polars as pl

from aes_triage.reporting.pages.headline import plain_reason
from aes_triage.reporting.pages.parts import Cell, Panel, Section, counted, short, table
from aes_triage.runs.review import with_texts
from aes_triage.runs.run import Run

MOST_TEXTS = 30
LONGEST_TEXT = 600


def texts_section(run: Run) -> Section:
    """The deferred answers whose scores are the likeliest to be wrong."""
    deferred = run.items().filter(pl.col("reason").is_not_null()).select("row", "reason", "risk")
    chosen = deferred.top_k(
        MOST_TEXTS, by=[pl.col("risk").fill_null(0), "row"], reverse=[False, True]
    ).collect()
    items = pl.concat(with_texts(run, chosen["row"], ["id", "typed_prompt"]))
    cells = items.select(pl.col("id", "typed_prompt", "text").fill_null("")).iter_rows()
    rows = (
        (
            Cell(short(id), short(prompt)),
            plain_reason(reason),
            Cell(text[:LONGEST_TEXT] + "…" * (len(text) > LONGEST_TEXT)),
        )
        for (id, prompt, text), reason in zip(cells, chosen.sort("row")["reason"], strict=True)
    )
    intro = (
        f"The {counted(len(chosen), 'deferred answer')} that the model is least sure of. Long ones are cut."
    )
    listed = table(("Id and prompt", "Reason", "Answer"), rows, words=(0, 1, 2), look="texts")
    return Section("The most doubtful answers", intro, [Panel("", listed, width=3)])
