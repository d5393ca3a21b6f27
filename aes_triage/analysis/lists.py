"""The files for people: texts to read, and items to score."""

from pathlib import Path

import polars as pl

from aes_triage.analysis.examine import Examined
from aes_triage.analysis.selection import ENDS, KINDS
from aes_triage.runs.review import CELL, keys_of, review_sheet
from aes_triage.runs.run import Run
from aes_triage.runs.scores import scores_of
from aes_triage.tables import write_table

SCORE_NEXT = "score-next.csv"
SHOWN = ("id", "prompt", "score", "human_score", "confidence", "data_uncertainty", "model_uncertainty")


def write_lists(run: Run, examined: Examined, proposed: pl.DataFrame, folder: Path) -> None:
    items = examined.items
    scores = scores_of(run.items().filter(pl.col("row").is_in(items["row"].implode())), run.record).collect()
    names = [pl.when(flags).then(pl.lit(flags.name)) for flags in examined.flags]
    items = items.select(
        "row",
        *(f"{end}_{kind}" for end in ENDS for kind in KINDS),
        patterns=pl.concat_str(names, separator="; ", ignore_nulls=True),
        text=pl.col("text").str.head(CELL),
    ).sort("row")
    items = scores.select(name for name in SHOWN if name in scores.columns).hstack(items)
    for end in ENDS:
        sets = (
            items.filter(f"{end}_{kind}")
            .sort("prompt", f"{kind}_uncertainty", descending=[False, end == "most"], maintain_order=True)
            .select(pl.lit(kind).alias("ranked_by"), pl.exclude("row", "^(most|least)_.*$"))
            for kind in KINDS
        )
        write_table(sets, folder / f"{end}-uncertain.csv", exact=("id",))
    write_table([_score_next(run, proposed["row"])], folder / SCORE_NEXT)


def _score_next(run: Run, rows: pl.Series) -> pl.DataFrame:
    """A review file, the best first. It is no random sample, so `selection` keeps it from calibrating."""
    sheet = pl.concat(review_sheet(run, rows))
    ordered = keys_of(rows, run).to_frame().join(sheet, on="review_key", maintain_order="left")
    return ordered.with_columns(selection=pl.lit("deferred"))
