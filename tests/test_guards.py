"""The packaged sample model against what students try."""

import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aes_triage.inference.model import load_model
from aes_triage.inference.scorer import Scorer
from aes_triage.text.tokens import tokenize

SAMPLES = Path(__file__).parents[1] / "samples"
GRADED = pl.read_csv(SAMPLES / "graded.csv")
GOOD = GRADED.filter(prompt="library", score=4)["text"].to_list()
OTHER = GRADED.filter(prompt="seasons", score=3)["text"].to_list()
RARE = "perspicacious antidisestablishment multitudinous sesquipedalian obstreperous magnanimously"


@pytest.fixture(scope="module")
def scored():
    model = load_model("sample")
    scorer = Scorer(model, model.graphs[0])

    def score(texts, prompt="library"):
        return scorer.score(pl.Series(texts), model.find_prompts(pl.Series([prompt] * len(texts))))

    return score


@pytest.mark.parametrize(
    ("reason", "text"),
    [
        ("blank", " \n\u00a0\u200b"),
        ("refusal", "I don’t know, sorry"),
        ("refusal", "わかりません"),
        ("too_short", "Yes"),
        ("repeated_text", "The library should stay open. " * 12),
        ("repeated_text", " ".join(f"The library should stay open {n} days." for n in range(20))),
        ("copied_prompt", pl.read_csv(SAMPLES / "prompts.csv").filter(prompt="library")["text"][0]),
        (
            "other_language",
            "La biblioteca debería abrir por las tardes porque muchos alumnos trabajan hasta tarde.",
        ),
        (
            "other_language",
            "図書館は夜も開いているべきだと思います。多くの生徒は六時まで働いているからです。",
        ),
        ("gibberish", "asdfg hjkll qwrtp zxcvb nmmkl sdfgh jjkly trwqq ghjkd fdsaa lkjhg mnbvc"),
        ("unlike_training", f"{GOOD[0]} {RARE} ubiquitousness ineluctable pusillanimous grandiloquent"),
    ],
)
def test_each_guard_gives_its_reason(scored, reason, text):
    assert scored([text])["guard"].to_list() == [reason]


def test_a_hundred_answers_suffice_to_stop_most_shuffled_ones(scored):
    shuffled = [" ".join(random.Random(0).sample(text.split(), len(text.split()))) for text in GOOD]
    assert (scored(shuffled)["guard"] == "scrambled_words").sum() >= 2 / 3 * len(GOOD)


def test_another_prompts_answer_is_stopped_alone_and_as_padding(scored):
    assert set(scored(OTHER)["guard"]) == {"off_topic"}
    padded = [f"{own} {other}" for own, other in zip(GOOD, OTHER, strict=True)]
    assert scored(padded)["guard"].null_count() <= 1


def lightly_changed(text, rng):
    return " ".join("really" if at % 6 == 5 else word for at, word in enumerate(text.split()))


def in_any_order(text, rng):
    return " ".join(rng.sample(text.split(), len(text.split())))


def word_list(text, rng):
    return " ".join(rng.sample(sorted(set(" ".join(GOOD).split())), 60))


def noise(text, rng):
    return " ".join("".join(rng.choices("asdfghjkl", k=4)) for _ in range(60))


@pytest.mark.parametrize("padding", [lightly_changed, in_any_order, word_list, noise])
def test_a_hundred_answers_suffice_to_stop_most_padding(scored, padding):
    rng = random.Random(0)
    assert scored(GOOD)["guard"].null_count() == len(GOOD)
    assert scored([f"{text} {padding(text, rng)}" for text in GOOD])["guard"].null_count() <= len(GOOD) / 3


def test_a_texts_worst_stretch_is_its_greatest_sum():
    rng = np.random.default_rng(0)
    tokens = tokenize([" ".join(map(str, range(size))) for size in rng.integers(0, 20, 200)])
    evidence = rng.integers(-5, 5, len(tokens.word)).astype(np.float32)
    after_first = [part[1:] for part in np.split(evidence, tokens.bounds[1:-1])]
    expected = [max(e[a:b].sum() for b in range(len(e) + 1) for a in range(b + 1)) for e in after_first]
    assert tokens.worst_stretch(evidence).tolist() == expected


def test_repeating_an_answer_never_changes_its_probabilities(scored):
    texts = GRADED.filter(prompt="library")["text"].to_list()
    twice = scored([f"{text} {text}" for text in texts])
    assert twice["probabilities"].equals(scored(texts)["probabilities"])


def test_honest_answers_that_set_no_limit_are_seldom_stopped():
    model = load_model("sample")
    assert model.held_out(model.graphs[0])["guard"].is_not_null().mean() <= 0.03
