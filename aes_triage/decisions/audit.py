"""The random sample of accepted items that people score too, and what it says."""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aes_triage.decisions.policy import Amount, count_of

INTERVAL = 0.95


def draws(rows: NDArray[np.integer], *seeds: object) -> NDArray[np.uint64]:
    """A random number for each row, from the row and seeds alone, the same in every version (SplitMix64)."""
    seed = int.from_bytes(hashlib.sha256(" ".join(map(str, seeds)).encode()).digest()[:8])
    state = rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> 31)


def audit_size(accepted: int, asked: Amount | None) -> int:
    """By default 2%, raised toward 50 items as long as that is at most a tenth."""
    if asked is not None:
        return count_of(asked, accepted)
    return max(count_of(0.02, accepted), min(50, accepted // 10))


def exact_interval(errors: int, items: int) -> tuple[float, float]:
    """The interval of Clopper and Pearson (1934) for an error rate."""
    from scipy.special import betaincinv

    tail = (1 - INTERVAL) / 2
    low = betaincinv(errors, items - errors + 1, tail) if errors else 0
    high = betaincinv(errors + 1, items - errors, 1 - tail) if errors < items else 1
    return float(low), float(high)


def judge_audit(errors: int, items: int, promised: float | None) -> dict[str, Any]:
    """A promise is kept or broken only if the whole interval says so."""
    low, high = exact_interval(errors, items)
    bound = math.nan if promised is None or not items else promised
    return {
        "scored": items,
        "errors": errors,
        "error_rate": errors / items if items else None,
        "interval": [low, high],
        "promised": promised,
        "verdict": "kept" if high <= bound else "broken" if low > bound else "too few to tell",
    }
