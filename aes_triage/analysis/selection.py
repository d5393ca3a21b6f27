"""Choosing, from the numbers alone, the few items whose texts an analysis reads."""

from dataclasses import dataclass

import polars as pl

from aes_triage.analysis.proposals import candidates
from aes_triage.decisions.audit import draws
from aes_triage.errors import InputError
from aes_triage.runs.final import merged_so_far
from aes_triage.runs.run import Run
from aes_triage.runs.scores import UNCERTAINTIES

KINDS = ("data", "model")
ENDS = ("most", "least")
SETS = tuple(f"{end}_{kind}" for kind in KINDS for end in ENDS)
FLAT = 1e-6
"""Uncertainties that differ by no more are rounding noise, and rank nothing."""
COPIES = ("prompt", "length", *UNCERTAINTIES)
"""Answers alike in all of these are one answer to the model. Counting each would overstate the evidence."""


@dataclass(frozen=True)
class Selection:
    items: pl.DataFrame
    """The items to read, in order. Flags say why: each of `SETS`, `sampled` (at random), `checked` (at
    random among those with a human score) and `candidate` (for scoring next)."""
    top: float
    counts: dict[str, int]
    """Of the whole run: `items`, `unscored`, `copies`, `analyzed`, `with_human_score`."""
    set_sizes: dict[str, int]
    """For each kind, how many items each end has before sampling."""


def select(run: Run, top: float, sample: int, propose: int, seed: int) -> Selection:
    """Entropies of different scales do not compare, so every rank is taken within a prompt."""
    scored = run.items().filter("scored").select("row", "wrong", *COPIES).collect()
    if scored.is_empty():
        raise InputError(f"{run.folder} has no scored item to analyze. Its report.html says why.")
    judged = pl.col("wrong").is_not_null()
    items = (
        scored.with_columns(
            draw=draws(scored["row"].to_numpy(), "analyze", seed),
            known=(judged | pl.col("row").is_in(merged_so_far(run)["row"].implode())).any().over(COPIES),
        )
        .sort(~judged, "draw")
        .unique(COPIES, keep="first", maintain_order=True)
        # A draw that won among copies is no longer uniform.
        .pipe(lambda kept: kept.with_columns(draw=draws(kept["row"].to_numpy(), "analyze again", seed)))
        .sort("draw")
        .with_columns(end for kind in KINDS for end in _ends(kind, top))
    )
    total = sum(run.record.chunks)
    counts = {"items": total, "unscored": total - len(scored), "copies": len(scored) - len(items)}
    counts |= {"analyzed": len(items), "with_human_score": items["wrong"].count()}
    sizes = {kind: int(items[f"most_{kind}"].sum()) for kind in KINDS}
    length = pl.col("length")
    items = items.with_columns(
        *(_first(pl.col(name), sample // 4) for name in SETS),
        sampled=pl.int_range(pl.len()) < sample,
        checked=_first(judged, sample),
        candidate=candidates(items, propose),
        # Items of one length share a rank, so that they all have a pattern of length or none has.
        length_rank=((length.rank("average") - 0.5) / pl.len()).over("prompt"),
    )
    wanted = pl.any_horizontal(*SETS, "sampled", "checked", "candidate")
    return Selection(items.filter(wanted).sort("row"), top, counts, sizes)


def _ends(kind: str, top: float) -> tuple[pl.Expr, pl.Expr]:
    """Rows come in random order, which breaks ties."""
    doubt = pl.col(f"{kind}_uncertainty")
    rank, size = doubt.rank("ordinal"), (pl.len() * top + 1e-9).floor().clip(lower_bound=1)
    varies = doubt.max() - doubt.min() > FLAT
    most, least = varies & (rank > pl.len() - size), varies & (rank <= size)
    return most.over("prompt").alias(f"most_{kind}"), least.over("prompt").alias(f"least_{kind}")


def _first(flag: pl.Expr, count: int) -> pl.Expr:
    return flag & (flag.cum_sum() <= count)
