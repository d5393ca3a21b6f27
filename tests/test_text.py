import random
import re
import unicodedata

import numpy as np
import pytest

from aes_triage.cores import cpu_quota
from aes_triage.text.counting import count_lexicon
from aes_triage.text.index import HashIndex
from aes_triage.text.language import detect_language
from aes_triage.text.tokens import blocks, prepare, tokenize

SENTENCE = "The library should stay open later, because many students work until six."
JAPANESE = "図書館は夜も開いているべきだと思います。なぜなら、多くの生徒は六時まで働いているからです。"


def test_tokens_match_a_regular_expression():
    rng = random.Random(0)
    texts = ["".join(rng.choices("abcXYZé12 .,'\n日本", k=rng.randrange(60))) for _ in range(300)]
    tokens = tokenize(texts)
    for index, text in enumerate(texts):
        expected = re.findall(r"[a-zA-Zé0-9]+|\S", text)
        assert tokens.written[index] == len(expected)
        if tokens.counts[index] == len(expected):
            own = slice(*tokens.bounds[index : index + 2])
            assert [
                tokens.joined[a:b] for a, b in zip(tokens.start[own], tokens.end[own], strict=True)
            ] == expected


def test_hashes_are_the_ones_that_stored_models_hold():
    assert tokenize(["Library library 本"]).word.tolist() == [4089071354, 4089071354, 3807428826]


@pytest.mark.parametrize("text", [SENTENCE, JAPANESE, "It is hot", "yes"])
@pytest.mark.parametrize("times", [2, 3, 10])
def test_a_repeated_text_is_read_once(text, times):
    assert prepare([" ".join([text] * times)]) == [text]


def test_typing_conventions_are_read_alike():
    plain = 'She wrote "café" twice; it\'s right.\nA second line.'
    typed = unicodedata.normalize("NFD", "She\u00a0wrote “café”  twice; it’s ri\u00adght.\r\nA second line. ")
    assert prepare([typed]) == prepare([plain])


@pytest.mark.parametrize(
    ("saved", "plain"),
    [
        (
            '<p dir="ltr">Salt &amp; <b>pep</b>per.</p><p>If x &lt; 3,<br/>stop.</p>',
            "Salt & pepper. If x < 3, stop.",
        ),
        ("\n<B>It&rsquo;s hot</B>&nbsp;", "It's hot"),
        ("<p><br></p>", ""),
        ("Use <b> for bold, and &amp; for an ampersand.", "Use <b> for bold, and &amp; for an ampersand."),
        ("<3 is a heart, and <a means less than a", "<3 is a heart, and <a means less than a"),
    ],
)
def test_an_editors_html_is_read_as_its_text(saved, plain):
    assert prepare([saved]) == [plain]


def test_the_index_finds_exactly_its_keys():
    rng = np.random.default_rng(0)
    keys = np.unique(
        rng.integers(2**32, size=3000).astype(np.uint32) >> rng.integers(0, 20, 3000).astype(np.uint32)
    )
    asked = np.concatenate([keys, keys + 1, np.array([0, 2**32 - 1], np.uint32)])
    places = {key: place for place, key in enumerate(keys.tolist())}
    assert HashIndex(keys).find(asked).tolist() == [places.get(key, len(keys)) for key in asked.tolist()]


def test_blocks_cover_every_text_once():
    sizes = np.random.default_rng(0).integers(0, 5000, 400) ** 2 // 300
    assert [row for block in blocks(sizes, 50_000) for row in range(400)[block]] == list(range(400))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (SENTENCE, "en"),
        (JAPANESE, "ja"),
        ("Die Bibliothek sollte länger geöffnet sein, weil viele von uns nicht früher kommen können.", "de"),
        ("ᚠᚢᚦ ᚨᚱᚲ ᚷᚹᚺ", "und"),
    ],
)
def test_the_language_is_found(text, code):
    assert detect_language(tokenize([text])).code == code


def test_a_lexicon_keeps_nothing_that_one_answer_alone_has():
    texts = ["the tilt of the earth, says Quillon", "the tilt matters", "it is the sun"]
    lexicon = count_lexicon(texts, detect_language(tokenize(texts)))
    assert lexicon.answers[lexicon.index.find(tokenize(["the tilt Quillon sun"]).word)].tolist() == [
        3,
        2,
        0,
        0,
    ]
    assert lexicon.answers[:-1].min() == 2


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, None),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_a_container_quota_limits_the_threads(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert cpu_quota(tmp_path) == cores
