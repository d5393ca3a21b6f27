"""The items most worth scoring next: high in model uncertainty, and unlike each other."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from aes_triage.text.lexicon import grams
from aes_triage.text.tokens import tokenize_blocks

MOST_PROPOSED = 1000
CANDIDATES_EACH = 4
FEATURES = 2**18


def candidates(items: pl.DataFrame, count: int) -> pl.Series:
    """The top of each prompt, taken in turn. Items that people have scored count only if all are such."""
    wanted = ~pl.col("known") | pl.col("known").all()
    doubt = pl.when(wanted).then("model_uncertainty")
    turn = doubt.rank("ordinal", descending=True).over("prompt")
    return items.select((turn.rank("ordinal") <= CANDIDATES_EACH * count).fill_null(False)).to_series()


def choose(items: pl.DataFrame, count: int) -> pl.DataFrame:
    """`row`, `id` and `model_uncertainty` of the best candidates, in the order of choice.

    Prompts take turns. Each takes the item with the most model uncertainty times its distance from the
    nearest item already taken, so that ten answers with one oddity do not fill ten places.
    """
    pool = items.filter("candidate")
    ranked = [
        part[_greedy(part, count)].with_row_index("turn")
        for part in pool.partition_by("prompt", maintain_order=True)
    ]
    chosen = pl.concat(ranked).sort("turn", "prompt").head(count) if ranked else pool
    return chosen.select("row", "id", "model_uncertainty")


def _greedy(pool: pl.DataFrame, count: int) -> list[int]:
    vectors, doubt = _vectors(pool["text"].to_list()), pool["model_uncertainty"].to_numpy() + 1e-9
    distance, taken = np.ones(len(pool)), []
    for _ in range(min(count, len(pool))):
        best = int(np.argmax(doubt * distance))
        taken.append(best)
        distance = np.minimum(distance, np.maximum(1 - vectors @ vectors[[best]].toarray()[0], 0))
        distance[best] = -1
    return taken


def _vectors(texts: list[str]) -> csr_array:
    """Which words and pairs each text has, weighted by their rarity in these texts, at unit length."""
    keys, start = [], 0
    for tokens in tokenize_blocks(texts):
        found = grams(tokens)
        keys += [(tokens.owner + start) * FEATURES + hashes % FEATURES for hashes in (found.word, found.pair)]
        start += len(tokens)
    rows, columns = np.divmod(np.unique(np.concatenate(keys)), FEATURES)
    weights = np.log1p(len(texts) / np.bincount(columns)[columns])
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    return csr_array((weights, (rows, columns)), shape=(len(texts), FEATURES))
