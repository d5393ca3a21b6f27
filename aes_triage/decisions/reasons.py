"""Why an item is deferred."""

import polars as pl

from aes_triage.text.reasons import GUARDS

UNSCORED = {
    "unreadable": "The row could not be read.",
    "unknown_prompt": "The model does not know its prompt.",
    **GUARDS,
}
"""The reasons that leave an item without a score."""

REASONS = {
    **UNSCORED,
    "model_unfit": "The model agrees too little with people on this prompt.",
    "drift": "The batch is unlike the data behind the certificate.",
    "uncertified": "The error rate asked for could not be certified for this prompt.",
    "low_confidence": "The score is too likely to be wrong.",
    "near_pass_mark": "The student may well be on the other side of the pass mark.",
    "high_uncertainty": "It is among the most uncertain answers to its prompt.",
}
"""Each `reason` with its meaning. Where several apply, the first is given."""

REASON = pl.Enum(list(REASONS))
