"""Final scores: the machine's where accepted, a person's wherever there is one, and what is still open."""

from pathlib import Path
from typing import Any

import polars as pl

from aes_triage.decisions.audit import judge_audit
from aes_triage.decisions.policy import Policy
from aes_triage.decisions.yardstick import Yardstick
from aes_triage.errors import InputError
from aes_triage.progress import log
from aes_triage.runs.human import BEYOND_SCALE
from aes_triage.runs.review import key_column, keys_of, open_for_keys, with_texts
from aes_triage.runs.run import Run, read_frame
from aes_triage.runs.scores import all_levels, level_value, model_prompt, prompt_name
from aes_triage.tables import write_table

MERGE_FILES = ("final.csv", "open.csv", "reviewed.csv", "merge.json")


def merged_so_far(run: Run) -> pl.DataFrame:
    """`row`, `human` and `human_score` of every score that people have returned."""
    if run.kept("returned.parquet").exists():
        return read_frame(run.kept("returned.parquet"))
    return pl.DataFrame(
        schema={"row": pl.UInt32, "human": pl.Int16, "human_score": all_levels(run.prompts).dtype}
    )


def settle(run: Run, returned: pl.DataFrame) -> pl.DataFrame:
    """Every item with its `final_score` and `source`. A deferred one never gets the machine's score."""
    items = run.items().select("row", "prompt", "level", "reason", "audit").collect()
    items = items.join(returned, on="row", how="left", maintain_order="left")
    by_person, accepted = pl.col("human_score").is_not_null(), pl.col("reason").is_null()
    return items.with_columns(
        Yardstick(run.prompts, run.record.policy).wrong(items) | items.select(BEYOND_SCALE).to_series(),
        final_score=pl.coalesce(
            "human_score", pl.when(accepted).then(level_value(run.prompts, pl.col("level")))
        ),
        source=pl.when(by_person)
        .then(pl.lit("human"))
        .when(accepted)
        .then(pl.lit("machine"))
        .otherwise(pl.lit("open")),
    )


def write_final(run: Run, settled: pl.DataFrame) -> None:
    """final.csv has every row, and open.csv those that still wait for a person."""
    name, added = (
        prompt_name(run.prompts).alias("prompt"),
        settled.select("row", "final_score", "source", "reason"),
    )
    columns = ["id", "prompt", "typed_prompt"]
    final = (block.select("id", name, "final_score", "source") for block in run.blocks(columns, added))
    write_table(final, run.folder / "final.csv", exact=("id",))
    waiting = (block.filter(source="open") for block in run.blocks(columns, added))
    listed = (block.select(keys_of(block["row"], run), "id", name, "reason") for block in waiting)
    write_table(listed, run.folder / "open.csv", exact=("id",))


def write_reviewed(run: Run, settled: pl.DataFrame) -> None:
    """What people scored, as a file for `train`. `selection` marks the audit, the only random sample."""
    try:
        run.check_input()
    except InputError as error:
        log.warning(f"reviewed.csv was not written. {error}")
        return
    usable = (pl.col("source") == "human") & pl.col("level").is_not_null()
    batches = with_texts(run, settled.filter(usable)["row"], ["id", "prompt"])
    selection = pl.when("audit").then(pl.lit("audit")).otherwise(pl.lit("deferred"))
    added = settled.select("human_score", selection=selection)
    rows = (
        batch.select("id", model_prompt(run.prompts).alias("prompt"), "text").hstack(added[batch["row"]])
        for batch in batches
    )
    write_table(rows, _reviewed_path(run), exact=("id",))


def _reviewed_path(run: Run) -> Path:
    """A reviewer may well have saved a filled-in file under the usual name."""
    path = run.folder / "reviewed.csv"
    if not path.exists() or key_column(open_for_keys(path)) is None:
        return path
    log.warning(
        f"{path} is a reviewer's file and stays as it is. The one for train is reviewed-for-train.csv."
    )
    return path.with_name("reviewed-for-train.csv")


def summarize(run: Run, settled: pl.DataFrame) -> dict[str, Any]:
    """The content of merge.json: where the final scores come from, and what the audit found."""
    counts = settled.group_by("prompt").agg(
        items=pl.len(),
        **{source: (pl.col("source") == source).sum() for source in ("machine", "human", "open")},
        drawn=pl.col("audit").sum(),
        scored=(pl.col("audit") & pl.col("wrong").is_not_null()).sum(),
        errors=(pl.col("audit") & pl.col("wrong")).sum(),
    )
    policy, prompts = run.record.policy, {}
    for row in counts.drop_nulls("prompt").sort("prompt").to_dicts():
        name = run.prompts[row.pop("prompt")].name
        prompts[name] = _figures(row, _promise(policy, run.report["prompts"][name]))
    overall = _figures(counts.drop("prompt").sum().row(0, named=True), _promise(policy, run.report))
    return overall | {"notes": _notes(run, overall, prompts), "prompts": prompts}


def _promise(policy: Policy, figures: dict[str, Any]) -> float | None:
    """The highest error rate that the policy allows. A budget names none, so the expected rate stands in."""
    if policy.defer_below is not None:
        return round(1 - policy.defer_below, 12)
    return policy.max_error or figures["expected_risk"]


def _figures(counts: dict[str, int], promised: float | None) -> dict[str, Any]:
    audit = {
        "drawn": counts.pop("drawn"),
        **judge_audit(counts.pop("errors"), counts.pop("scored"), promised),
    }
    return {**counts, "audit": audit}


def _notes(run: Run, overall: dict[str, Any], prompts: dict[str, dict[str, Any]]) -> list[str]:
    audit, notes = overall["audit"], []
    if any(figures["audit"]["verdict"] == "broken" for figures in (overall, *prompts.values())):
        notes.append(
            "The promise is broken: accepted scores are wrong too often. Have people score more of them."
        )
    if overall["open"]:
        notes.append(
            f"Still open, without a final score: {overall['open']:,}. {run.folder / 'open.csv'} lists them."
        )
    if not audit["drawn"]:
        notes.append(
            "No accepted item was drawn for the audit, so there are too few to tell if the promise is kept."
        )
    elif audit["scored"] < audit["drawn"]:
        notes.append(
            "Part of the audit has not come back. Its verdict holds only if what is missing is a random part."
        )
    return notes
