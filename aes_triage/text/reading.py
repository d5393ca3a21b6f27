"""Answers as one prompt's lexicon sees them. Guards and the default method both start from this."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from aes_triage.text.lexicon import Floats, Lexicon, grams, topic_evidence
from aes_triage.text.tokens import Indexes, Tokens


class Reading:
    """Arrays have an entry for each token, unless they say otherwise."""

    def __init__(self, tokens: Tokens, lexicon: Lexicon) -> None:
        self.tokens, self.lexicon = tokens, lexicon
        self.grams = grams(tokens)
        self.word_rows = lexicon.index.find(self.grams.word)
        self.pair_rows = lexicon.index.find(self.grams.pair)
        self.word_seen = lexicon.seen.take(self.word_rows)
        self.commonness = lexicon.language.commonness(tokens.word)
        self.letters = (tokens.end - tokens.start) * tokens.is_word
        self.new_word = tokens.first_time(self.grams.word)
        self.new_pair = tokens.first_time(self.grams.pair)

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def words(self) -> Indexes:
        """How many words each answer has."""
        return self.tokens.total(self.tokens.is_word)

    @cached_property
    def real_word(self) -> NDArray[np.bool_]:
        """Words of the language, or of other answers."""
        return self.tokens.is_word & ((self.commonness > 0) | (self.word_seen > 0))

    @cached_property
    def order(self) -> Floats:
        """The log-likelihood ratio of each word following the token before, against words in any order."""
        tokens, lexicon = self.tokens, self.lexicon
        known = self.word_seen > 0
        free = tokens.spaced | tokens.unspaced
        novelty = tokens.previous(lexicon.novelty.take(self.word_rows), 1)
        ratio = np.log(np.minimum(lexicon.lift.take(self.pair_rows) + novelty, 30))
        return ratio * (free & known & tokens.previous(known, 0))

    @cached_property
    def topic(self) -> Floats:
        """The log-likelihood ratio of each word on this prompt's subject, against another subject."""
        lexicon = self.lexicon
        evidence = lexicon.topic.take(self.word_rows)
        absent = np.flatnonzero(self.word_rows == len(lexicon.keys))
        chance = lexicon.length * lexicon.language.rate(self.commonness[absent], self.letters[absent])
        evidence[absent] = topic_evidence(0, chance)
        return evidence * self.real_word
