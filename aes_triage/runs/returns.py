"""Reading the review files that people send back."""

from collections.abc import Sequence

import polars as pl

from aes_triage.errors import InputError
from aes_triage.runs.human import read_human
from aes_triage.runs.review import KEY, key_column, open_review, rows_of, tidy_keys
from aes_triage.runs.run import Run
from aes_triage.tables import Source, Table
from aes_triage.tables.columns import fold, listed


def read_returns(
    run: Run, sources: Sequence[Source], column: str | None, encoding: str | None, beyond: bool
) -> pl.DataFrame:
    """`row`, `human`, `human_score` and `place` of each filled-in line, checked against the run's scales."""
    prompts = pl.concat(run.blocks(["prompt"])).to_series()
    return pl.concat(
        _read(open_review(source, run, encoding), run, prompts, column, beyond) for source in sources
    )


def _read(table: Table, run: Run, prompts: pl.Series, column: str | None, beyond: bool) -> pl.DataFrame:
    if (key := key_column(table)) is None:
        raise InputError(
            f"{table.name} has no review_key column. Its columns are {listed(table.columns)}. "
            "Merge the review.csv of this run, with that column kept."
        )
    lines = table.read({"key": key, "human_score": _score_column(table, column)})
    keys = tidy_keys(lines["key"])
    lines = lines.with_columns(rows_of(keys, run), key=keys)
    filled = pl.col("human_score").str.strip_chars().str.len_bytes().fill_null(0) > 0
    _refuse_foreign(
        lines.filter(pl.col("row").is_null(), filled | pl.col("key").str.contains(KEY)), table, run
    )
    lines = lines.filter(filled).with_columns(prompt=pl.lit(prompts).gather("row"))
    fix = "Correct it or leave it blank." + (
        "" if beyond else " If the scale is too narrow, pass --beyond-scale."
    )
    lines = read_human(lines, run.prompts, table.where, fix, beyond=beyond)
    if len(lost := lines.filter(pl.col("human_score").is_null())):
        raise InputError(
            f"{table.where(lost['line'][0])}: the score is not a number like the run's others. Correct it."
        )
    place = pl.lit(f"{table.name}, {table.unit} ") + pl.col("line").cast(pl.String)
    return lines.select("row", "human", "human_score", place=place)


def _score_column(table: Table, given: str | None) -> str | None:
    ours = any(fold(name) == "human_score" for name in table.columns)
    return table.find("score", given or ("human_score" if ours else None), required=True)


def _refuse_foreign(foreign: pl.DataFrame, table: Table, run: Run) -> None:
    if foreign.is_empty():
        return
    first = foreign.with_columns(shown=pl.col("key").str.contains(KEY)).row(0, named=True)
    if first["shown"]:
        what = f'review_key "{first["key"]}" does not belong to {run.folder}. Merge it into its own run'
    else:
        what = "this score's review_key is missing or mangled. Copy the key from the run's review.csv"
    raise InputError(f"{table.where(first['line'])}: {what}.")


def combine(earlier: pl.DataFrame, returned: pl.DataFrame, *, replace: bool) -> pl.DataFrame:
    """One score for each row. Two that differ are refused, unless `replace` lets the new one stand."""
    _refuse_conflicts(returned, "Settle on one of them.")
    if replace:
        earlier = earlier.join(returned, on="row", how="anti")
    both = pl.concat([earlier.with_columns(place=pl.lit("an earlier merge")), returned])
    _refuse_conflicts(both, "Correct it, or pass --replace to let the new score stand.")
    return both.unique("row").sort("row").drop("place")


def _refuse_conflicts(scores: pl.DataFrame, fix: str) -> None:
    distinct = scores.unique(["row", "human_score"], keep="first", maintain_order=True)
    if len(clashing := distinct.filter(pl.col("row").is_duplicated())):
        one, other = clashing.filter(pl.col("row") == clashing["row"][0]).head(2).to_dicts()
        raise InputError(
            f"{other['place']}: score {other['human_score']} conflicts with {one['human_score']} "
            f"for the same item, from {one['place']}. {fix}"
        )
