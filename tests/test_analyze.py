"""`analyze` on made-up reviews with a planted difficulty, and its parts."""

import json
import sys

import numpy as np
import polars as pl
import pytest
from runs_support import essays, read_csv
from scipy.stats import fisher_exact

import aes_triage
from aes_triage.analysis import words
from aes_triage.analysis.patterns import PATTERNS
from aes_triage.analysis.phrases import find_phrases
from aes_triage.analysis.proposals import choose
from aes_triage.analysis.significance import associate, holm
from aes_triage.errors import InputError

OPINIONS = {
    "good": ["excellent", "wonderful", "great", "perfect", "beautiful", "superb"],
    "bad": ["terrible", "awful", "horrible", "boring", "dreadful", "poor"],
}
THINGS = "room food staff view garden pool bed shower lobby price music coffee service window floor".split()  # noqa: SIM905
MIXED = "positive and negative words mixed"


def reviews(count, seed):
    """One in eight has as much praise as blame, says `however`, and has a random label."""
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        label, mixed = random.choice(list(OPINIONS)), number % 8 == 0
        moods = random.permutation(["good", "bad"] * 2) if mixed else [label] * 4
        things = random.choice(THINGS, 4, replace=False)
        parts = [
            f"The {thing} was {random.choice(OPINIONS[mood])}."
            for thing, mood in zip(things, moods, strict=True)
        ]
        parts.insert(2, "However, we stayed." if mixed else "And, we stayed.")
        rows.append((f"{number:04}", " ".join(parts), str(label)))
    return pl.DataFrame(rows, ["id", "text", "label"], orient="row")


@pytest.fixture(scope="module")
def hotel(tmp_path_factory):
    """A model, and new reviews with a flag that is common among uncertain items but marks no errors."""
    folder, data = tmp_path_factory.mktemp("hotel"), reviews(1200, seed=1)
    aes_triage.train(reviews(240, seed=0), out=folder / "model", encoder="none")
    scores = aes_triage.score(data, model=folder / "model", out=folder / "first", no_guards=True).scores
    doubtful = scores["data_uncertainty"].rank(descending=True) <= 60
    harmless = doubtful & (scores["score"] == data["label"])
    return folder / "model", data.with_columns(harmless=harmless.cast(pl.Int8))


def scored(hotel, folder, data=None):
    model, whole = hotel
    (whole if data is None else data).write_csv(folder / "new.csv")
    return aes_triage.score(folder / "new.csv", model=model, out=folder / "run", no_guards=True)


def by_name(report, kind="data"):
    return {finding["name"]: finding for finding in report["uncertainty"][kind]["patterns"]}


def test_analyze_finds_the_planted_difficulty_and_rejects_harmless_patterns(cli, hotel, tmp_path):
    run = scored(hotel, tmp_path)
    own = "Name,Regex,Column\nturn,(?i)however,\npool,\\bpool\\b,\nharmless,,harmless\nabsent,zebra,\n"
    (tmp_path / "own.csv").write_text(own)
    report = json.loads(cli("analyze", "run", "--patterns", "own.csv", "--json").stdout)
    assert report == json.loads((run.folder / "analysis" / "analysis.json").read_text())

    found = by_name(report)
    assert {name for name in found if found[name]["verdict"] == "real difficulty"} == {MIXED, "turn"}
    assert found[MIXED]["most"]["count"] > 40 and found[MIXED]["least"]["count"] == 0
    assert found[MIXED]["error_with"] > 0.35 > 0.05 > found[MIXED]["error_without"]
    assert found["harmless"]["p_enrichment"] < 1e-6
    assert found["harmless"]["verdict"] == found["pool"]["verdict"] == "no evidence"
    assert found["absent"]["verdict"] == "too few to tell"
    phrases = report["uncertainty"]["data"]["phrases"]
    assert any("however" in phrase["phrase"] for phrase in phrases if phrase["confirmed"])

    most, least = (read_csv(run.folder / "analysis" / f"{end}-uncertain.csv") for end in ("most", "least"))
    size = report["analyzed"] // 20
    assert most["ranked_by"].to_list() == least["ranked_by"].to_list() == ["data"] * size + ["model"] * size
    assert most.head(size)["patterns"].str.contains(MIXED).sum() == found[MIXED]["most"]["count"]
    assert len(most.join(hotel[1], on=["id", "text"])) == 2 * size
    assert most["id"][0] == run.scores.sort("data_uncertainty")["id"][-1]


def test_analyze_without_human_scores_counts_and_its_list_merges(cli, hotel, tmp_path):
    data = hotel[1].head(300)
    run = scored(hotel, tmp_path, data.drop("label"))
    (tmp_path / "own.csv").write_text("name,regex\n[red]turn\x1b,However\n")
    printed = cli("analyze", "run", "--top", "10%", "--propose", 12, "--patterns", "own.csv").stdout
    assert "counts alone" in printed and "Verdict" not in printed
    assert "[red]turn\\x1b" in printed
    found = by_name(json.loads((run.folder / "analysis" / "analysis.json").read_text()))[MIXED]
    assert found["most"]["count"] > 15 and found["most"]["accuracy"] is None
    assert found["verdict"] is None

    listed = run.folder / "analysis" / "score-next.csv"
    sheet = read_csv(listed)
    assert len(sheet) == 12 and set(sheet["selection"]) == {"deferred"}
    assert sheet["id"][0] == run.scores.sort("model_uncertainty")["id"][-1]
    sheet.with_columns(human_score=pl.lit("good")).write_csv(listed)
    assert aes_triage.merge(run, [listed]).report["human"] == 12

    again = aes_triage.analyze(run, propose=12)
    assert len(again.proposed) == 12 and not set(again.proposed["id"]) & set(sheet["id"])
    (earlier,) = run.folder.glob("analysis.*/score-next.csv")
    assert set(read_csv(earlier)["human_score"]) == {"good"}


def test_analyze_ranks_within_prompts_samples_and_counts_copies_once(tmp_path):
    aes_triage.train(essays(160, ("rivers", "wide"), seed=0), out=tmp_path / "model", encoder="none")
    data = essays(400, ("rivers", "wide"))
    data = pl.concat([data, data[[0] * 50], data.head(1).with_columns(text=pl.lit(" "))])
    data = data.with_columns(wide=pl.col("prompt") == "wide", score=pl.col("score").clip(1, 59))
    run = aes_triage.score(data, model=tmp_path / "model", out=tmp_path / "run", no_guards=True, carry="wide")
    own = pl.DataFrame({"name": ["hard prompt"], "column": ["wide"]})
    report = aes_triage.analyze(run, patterns=own).report
    assert [report[key] for key in ("items", "analyzed", "copies", "unscored")] == [451, 400, 50, 1]
    found = by_name(report)["hard prompt"]
    assert (found["most"]["count"], found["least"]["count"]) == (10, 10)
    assert found["p_error"] == pytest.approx(1) and found["error_with"] is None
    assert MIXED not in by_name(report) and "neither English nor Japanese" in " ".join(report["notes"])

    first, second = (aes_triage.analyze(run, top=0.5, sample=100, propose=0).report for _ in range(2))
    assert first == second and first["read"] <= 200
    sets = first["uncertainty"]["data"]
    assert (sets["set_size"], sets["most"]["count"]) == (200, 25)


def test_analyze_lists_what_a_missing_package_skips(hotel, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "spellchecker", None)
    words._speller.cache_clear()
    report = aes_triage.analyze(scored(hotel, tmp_path, hotel[1].head(3))).report
    assert "typing errors" in [skipped["name"] for skipped in report["skipped"]]
    assert "typing errors" not in by_name(report) and by_name(report)[MIXED]["verdict"] == "too few to tell"
    assert 'pip install ".[analyze]"' in report["notes"][-1]


def test_analyze_refuses_bad_options_and_patterns(hotel, tmp_path):
    run = scored(hotel, tmp_path, hotel[1].head(20))
    faults = {
        "--top": {"top": "5"},
        "--propose": {"propose": 10**6},
        "not an analysis": {"out": tmp_path},
        "no table of patterns": "title,regex\na,b\n",
        "row 3: the regex.*backreferences": "name,regex\na,b\nc,(.)\\1\n",
        "row 3: the name": "name,regex\na,b\na,c\n",
        "either regex or column": "name,regex,column\na,b,c\n",
        'no column "gone"': "name,column\na,gone\n",
        '"label" holds no flag in row 2': "name,column\na,label\n",
    }
    for message, fault in faults.items():
        if isinstance(fault, str):
            (tmp_path / "own.csv").write_text(fault)
        with pytest.raises(InputError, match=message):
            aes_triage.analyze(
                run, **({"patterns": tmp_path / "own.csv"} if isinstance(fault, str) else fault)
            )
    assert not (run.folder / "analysis").exists()


PLAIN = {
    "en": "Computers are good, and I don't know @PERSON1's 1000 reasons why we need them.",
    "ja": "この本はとても楽しい。",
}
EXAMPLES = {
    "en": {
        MIXED: "The food was great but the room was awful.",
        "no sentiment adjective": "We walked to the station.",
        "typing errors": "It is good becuase it works.",
        "comparison (cue-phrase proxy)": "It is better than mine.",
        "a character three times running": "It is soOo good.",
        "10% or more proper nouns": "We saw London and Paris.",
        "10% or more special symbols": "good ♪ ☆ day",
        "sarcasm (cue-phrase proxy)": "Yeah, right.",
        "5% or more misspelt words": "teh cat sat",
        "5% or more rare words": "An obsequious waiter.",
        "quotation": "She said “we will come back” to him.",
    },
    "ja": {
        MIXED: "売上は好調だが、海外は低迷した。",
        "no sentiment adjective": "駅まで歩いた。",
        "typing errors (proxy: stray kana or letters)": "ありがとうござｉます。",
        "comparison (cue-phrase proxy)": "前の機種と比べて軽い。",
        "a character three times running": "すごーーーい",
        "ten or more English words": "題は the cat sat on the mat and then it slept です。",
        "10% or more proper nouns": "東京と大阪に行った。",
        "10% or more special symbols": "最高♪☆\0",
        "sarcasm (cue-phrase proxy)": "素晴らしい対応ですね（笑）",
        "5% or more rare words": "彼は慇懃だ。",
        "quotation": "彼は「また明日来ます」と言った。",
    },
}


@pytest.mark.parametrize("language", EXAMPLES)
def test_each_pattern_finds_its_example_and_not_a_plain_text(language):
    finders = {p.name: p.find for p in PATTERNS if language in (p.languages or [language])}
    assert set(EXAMPLES[language]) == {name for name in finders if "tenth" not in name}
    for name, example in EXAMPLES[language].items():
        texts = words.Passages(pl.DataFrame({"text": [PLAIN[language], example, PLAIN[language]]}), language)
        assert finders[name](texts).to_list() == [False, True, False], name


def test_the_exact_test_is_fishers_in_one_stratum_and_is_not_fooled_by_strata():
    random = np.random.default_rng(0)
    for _ in range(20):
        a, b = random.random((2, 40)) < random.random((2, 1))
        table = [[(a & b).sum(), (a & ~b).sum()], [(~a & b).sum(), (~a & ~b).sum()]]
        found = associate(pl.Series(a), pl.Series(b), pl.Series([0] * 40))
        assert found.p == pytest.approx(fisher_exact(table, alternative="greater").pvalue)
    strata = np.arange(300) % 3
    draws = random.random((200, 2, 300)) < np.array([0.1, 0.5, 0.9])[strata]
    p_values = np.array([associate(pl.Series(a), pl.Series(b), pl.Series(strata)).p for a, b in draws])
    assert (p_values <= 0.05).mean() <= 0.07 and 0.3 < (p_values <= 0.5).mean() < 0.55
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_a_phrase_must_hold_on_the_other_half_and_beyond_length():
    number = pl.int_range(800)
    long, uncertain = number < 200, (number < 80) | (number >= 790)
    marks = {" とても 良い ": uncertain, " fluke ": uncertain & (number % 2 == 0), " lengthy ": long}
    items = pl.select(
        spaced=pl.concat_str(
            pl.when(has).then(pl.lit(f"{mark}|")).otherwise(pl.lit(" |")) for mark, has in marks.items()
        ),
        most_data=uncertain,
        sampled=True,
        prompt=0,
        length_rank=long * 0.95,
        draw=number,
    )
    found = {phrase["phrase"]: phrase["confirmed"] for phrase in find_phrases(items, "data")}
    assert found == {"とても良い": True, "fluke": False}


def test_proposals_are_unlike_each_other_and_prompts_take_turns():
    alike = [f"the old river runs past the mill and under the bridge {end}" for end in ("now", "too", "here")]
    items = pl.DataFrame(
        {
            "id": ["a1", "a2", "a3", "b", "dull", "other"],
            "text": [*alike, "trains carry coal at night", "cats sleep", "anything"],
            "model_uncertainty": [0.5, 0.49, 0.48, 0.4, 0.01, 0.001],
            "prompt": [0, 0, 0, 0, 0, 1],
            "candidate": True,
        }
    )
    assert choose(items.with_row_index("row"), 4)["id"].to_list() == ["a1", "other", "b", "a2"]
