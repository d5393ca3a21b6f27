"""Making a lexicon from a prompt's training answers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aes_triage.text.index import HashIndex
from aes_triage.text.language import Language
from aes_triage.text.lexicon import MIN_ANSWERS, PROMPT_PASSAGE, Floats, Lexicon, grams
from aes_triage.text.tokens import Hashes, Tokens, tokenize, tokenize_blocks

MAX_GRAMS = 400_000
RIVAL_WORDS = 3000
RIVAL_WEIGHT = 0.7
"""How far "another subject" means the model's other prompts, where it has any, rather than any text."""


class WordRates(NamedTuple):
    """Words with their shares of some text. A last rate, 0, is for all other words."""

    keys: Hashes
    rates: NDArray[np.float64]


NO_RIVALS = WordRates(np.zeros(0, np.uint32), np.zeros(1))


def common_words(texts: Sequence[str]) -> WordRates:
    """The words that several of these texts share."""
    tokens = tokenize(texts)
    keys, places = np.unique(tokens.word, return_inverse=True)
    shared = np.bincount(places[tokens.first_time(tokens.word)]) > MIN_ANSWERS
    return WordRates(keys[shared], np.append(np.bincount(places)[shared] / max(len(places), 1), 0))


def rival_words(prompts: Sequence[WordRates]) -> Iterator[WordRates]:
    """For each prompt, the commonest words of all the others."""
    keys, places = np.unique(np.concatenate([words.keys for words in prompts]), return_inverse=True)
    sums = np.bincount(places, np.concatenate([words.rates[:-1] for words in prompts]))
    for own in prompts:
        others = (sums - own.rates[HashIndex(own.keys).find(keys)]) / max(len(prompts) - 1, 1)
        top = np.sort(np.argsort(-others, kind="stable")[: min(RIVAL_WORDS, (others > 1e-12).sum())])
        yield WordRates(keys[top], np.append(others[top], 0))


def count_lexicon(
    texts: Sequence[str], language: Language, rivals: WordRates = NO_RIVALS, wording: str = ""
) -> Lexicon:
    """Count the n-grams of different answers to a prompt, whose own text is `wording`."""
    found = np.concatenate([hashes for tokens in tokenize_blocks(texts) for hashes in _distinct(tokens)])
    shared, counts = np.unique(found, return_counts=True)
    least = max(MIN_ANSWERS, np.sort(counts)[-MAX_GRAMS] + 1 if len(counts) > MAX_GRAMS else 0)
    shared, counts = shared[counts >= least], np.append(counts[counts >= least], 0)
    keys = np.union1d(shared, rivals.keys)
    answers = np.pad(counts[HashIndex(shared).find(keys)], (0, 1)).astype(np.int32)

    uses, ordinary, pair_chance, novelty = _count_uses(texts, language, keys, answers)
    rival = np.append(rivals.rates[HashIndex(rivals.keys).find(keys)], 0)
    weight = RIVAL_WEIGHT * bool(len(rivals.keys))
    word_chance = uses.sum() * ((1 - weight) * ordinary + weight * rival)
    chance = np.maximum(np.where(word_chance > 0, word_chance, pair_chance), 1e-6).astype(np.float32)
    each = (uses / np.maximum(answers, 1)).astype(np.float32)
    passages = np.unique(tokenize([wording]).passages(np.array([PROMPT_PASSAGE]))[1])
    return Lexicon(
        language, len(texts), max(int(uses.sum()), 1), keys, answers, each, chance, novelty, passages
    )


def _distinct(tokens: Tokens) -> Iterator[Hashes]:
    return (hashes[tokens.first_time(hashes)] for hashes in grams(tokens))


def _count_uses(
    texts: Sequence[str], language: Language, keys: Hashes, answers: NDArray[np.int32]
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each word's count and its rate in the language, and a back-off bigram model (Katz 1987)."""
    index, size = HashIndex(keys), len(answers)
    uses, leads, ends, novel, ordinary = np.zeros((5, size))
    left, right = np.full((2, size), size - 1)
    for tokens in tokenize_blocks(texts):
        hashes = grams(tokens)
        word, pair, new = index.find(hashes.word), index.find(hashes.pair), tokens.first_time(hashes.pair)
        before = tokens.previous(word, size - 1)
        left[pair], right[pair] = before, word
        ordinary[word] = language.rate(language.commonness(tokens.word), tokens.end - tokens.start)
        np.add.at(uses, word, 1.0)
        np.add.at(leads, before[new], 1.0)
        np.add.at(ends, word[new], 1.0)
        np.add.at(novel, before[new & (answers[pair] <= MIN_ANSWERS)], 1.0)
    shares = ends / max(ends.sum(), 1)
    taken = np.bincount(left, shares[right] * (answers > MIN_ANSWERS), size)
    novelty = np.minimum((novel + 1) / (leads + 1) / np.maximum(1 - taken, 0.05), 1)
    return uses, ordinary, leads[left] * shares[right], novelty.astype(np.float32)
