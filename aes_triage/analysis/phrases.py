"""Words and phrases that uncertain items have more often: found on one half, confirmed on the other."""

from typing import Any

import polars as pl

from aes_triage.analysis.significance import ALPHA, associate, holm
from aes_triage.analysis.words import UNSPACED

LONGEST = 3
FEWEST_ITEMS = 5
MOST_CANDIDATES = 20_000
TESTED = 15
LEAST_Z = 2.0
LENGTH_BANDS = 10
BLOCK_ROWS = 500
PHRASE, UNCERTAIN = pl.col("phrase"), pl.col("uncertain")


def find_phrases(items: pl.DataFrame, kind: str) -> list[dict[str, Any]]:
    """The best phrases of the searched half, each with its test on the other half.

    A long text has more of every word, so the most uncertain items are compared with other items of the
    same prompt and about the same length.
    """
    band = (pl.col("length_rank") * LENGTH_BANDS).cast(pl.Int64)
    items = items.filter(pl.col(f"most_{kind}") | pl.col("sampled"), pl.col("spaced").is_not_null()).select(
        "spaced",
        uncertain=f"most_{kind}",
        stratum=pl.col("prompt").cast(pl.Int64) * LENGTH_BANDS + band,
        searched=pl.col("draw") % 2 == 0,
    )
    items = items.filter((UNCERTAIN.any() & ~UNCERTAIN.all()).over("stratum", "searched"))
    found = [
        _confirm(phrase, items.filter(~pl.col("searched"))) for phrase in _search(items.filter("searched"))
    ]
    for phrase, adjusted in zip(found, holm([phrase["p"] for phrase in found]), strict=True):
        phrase |= {"p_adjusted": adjusted, "confirmed": adjusted <= ALPHA}
    return sorted(found, key=lambda phrase: phrase["p"])


def _candidates(texts: pl.Series) -> list[str]:
    """The runs of words that several texts have, each between spaces."""
    words = texts.str.split(" ").to_frame("word").with_row_index("item").explode("word")
    word = pl.when(~pl.col("word").is_in(["", "|"])).then("word")
    runs = (
        words.select("item", phrase=pl.concat_str([word.shift(-n) for n in range(size)], separator=" "))
        .drop_nulls()
        .unique()
        .group_by("phrase")
        .len()
        .filter(pl.col("len") >= FEWEST_ITEMS)
        for size in range(1, LONGEST + 1)
    )
    commonest = pl.concat(runs).top_k(MOST_CANDIDATES, by=["len", "phrase"])
    return (" " + commonest["phrase"] + " ").to_list()


def _search(items: pl.DataFrame) -> list[str]:
    """By the Mantel-Haenszel z-score. Of phrases that contain each other, only the best stays."""
    if not (candidates := _candidates(items.filter("uncertain")["spaced"])):
        return []
    matches = pl.col("spaced").str.extract_many(candidates, overlapping=True).list.unique()
    counts = pl.concat(
        block.select("stratum", "uncertain", phrase=matches)
        .explode("phrase")
        .drop_nulls()
        .group_by("phrase", "stratum")
        .agg(having=pl.len(), both=UNCERTAIN.sum())
        for block in items.sort("stratum").iter_slices(BLOCK_ROWS)
    )
    strata = items.group_by("stratum").agg(size=pl.len(), share=UNCERTAIN.mean())
    having, size, share = pl.col("having"), pl.col("size"), pl.col("share")
    excess = (pl.col("both") - having * share).sum()
    variance = (having * share * (1 - share) * (size - having) / (size - 1)).sum()
    tables = counts.group_by("phrase", "stratum").sum().join(strata, on="stratum")
    scores = tables.group_by("phrase").agg(z=((excess - 0.5) / (variance + 1e-9).sqrt()).round(6))
    ranked = scores.filter(pl.col("z") >= LEAST_Z).sort("z", PHRASE.str.len_chars(), PHRASE, descending=True)
    best: list[str] = []
    for phrase in ranked["phrase"]:
        if len(best) < TESTED and not any(phrase in other or other in phrase for other in best):
            best.append(phrase)
    return best


def _confirm(phrase: str, items: pl.DataFrame) -> dict[str, Any]:
    has = pl.col("has")
    items = items.with_columns(has=pl.col("spaced").str.contains(phrase, literal=True))
    usual = items.select(has.filter(~UNCERTAIN).mean().over("stratum").filter(UNCERTAIN).sum()).item()
    return {
        "phrase": pl.Series([phrase.strip()]).str.replace_all(f"([{UNSPACED}]) ", "$1").item(),
        "count": len(items.filter(has, UNCERTAIN)),
        "expected": round(usual, 6),
        "p": associate(items["has"], items["uncertain"], items["stratum"]).p,
    }
