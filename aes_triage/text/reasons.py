"""Why a guard stops an answer."""

import polars as pl

GUARDS = {
    "blank": "There is no text.",
    "refusal": "The answer declines the task.",
    "too_short": "It is far shorter than the answers that the model learned from.",
    "repeated_text": "Much of it repeats itself.",
    "copied_prompt": "Most of it is the wording of the prompt.",
    "other_language": "It is not in the language of the training answers.",
    "gibberish": "Much of it is not words.",
    "scrambled_words": "Its words are in no natural order.",
    "off_topic": "It, or a long stretch of it, is about something else.",
    "unlike_training": "It is unlike anything that the model learned from.",
}
"""Each `reason` with its meaning. Where several apply, the first is given."""

GUARD = pl.Enum(list(GUARDS))
