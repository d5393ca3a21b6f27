import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from runs_support import essays

import aes_triage
from aes_triage.inference.model import load_model
from aes_triage.inference.scorer import Scorer
from aes_triage.metrics import pearson, qwk
from aes_triage.training import bayes
from aes_triage.training.reading import read_examples
from aes_triage.training.splits import deal, set_aside
from benchmarks.certificates import simulate

SAMPLES = Path(__file__).parents[1] / "samples"
RIVERS = essays(600, ("rivers",), seed=0).drop("prompt")
FRESH = essays(300, ("rivers",), seed=5)


def train(data, folder, **options):
    return aes_triage.train(data, out=folder / "model", encoder="none", **options)


def scored(model, texts, threads=None):
    return Scorer(model, model.graphs[0], threads).score(pl.Series(texts), pl.Series([0] * len(texts)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(RIVERS, tmp_path_factory.mktemp("rivers"))


def with_scores(scores):
    return pl.DataFrame(
        {"text": [f"answer {n}" for n in range(len(scores))], "score": list(map(str, scores))}
    )


def test_the_readme_commands_need_no_options(cli, tmp_path):
    trained = cli("train", SAMPLES / "graded.csv", "--encoder", "none")
    assert "Prompt library: 100 answers, scale 1 to 4." in trained.stderr
    assert "support little" in trained.stderr
    assert "QWK" in trained.stdout
    assert "| seasons | 0 to 3 | 100 | 100 |" in (tmp_path / "exported_models/default/card.md").read_text()
    cli("score", SAMPLES / "essays.jsonl", "--defer-below", "0.6")
    ours = pl.read_ndjson(tmp_path / "essays.triage/scores.jsonl")
    assert ours["id"].equals(pl.read_ndjson(SAMPLES / "essays.jsonl")["id"])
    guarded = dict(ours.filter(pl.col("score").is_null()).select("id", "reason").rows())
    guarded.pop("e16", None)  # It talks around the question, and lies near a guard's limit.
    assert guarded == {"e05": "blank", "e10": "refusal", "e15": "off_topic", "e19": "repeated_text"}


def test_the_sample_model_is_what_its_command_builds(tmp_path):
    rebuilt = train(SAMPLES / "graded.csv", tmp_path, prompt_texts=SAMPLES / "prompts.csv")
    texts = pl.read_ndjson(SAMPLES / "essays.jsonl").filter(prompt="library")["text"]
    ours, shipped = (
        scored(m, texts)["probabilities"].explode().drop_nulls() for m in (rebuilt, load_model("sample"))
    )
    assert (ours - shipped).abs().max() < 0.05
    assert sum(path.stat().st_size for path in load_model("sample").folder.rglob("*")) < 5_000_000


def test_no_encoder_needs_no_torch(tmp_path):
    code = (
        "import sys, aes_triage\n"
        "sys.modules.update(dict.fromkeys(['torch', 'transformers', 'optimum', 'huggingface_hub']))\n"
        f"aes_triage.train({str(SAMPLES / 'graded.csv')!r}, encoder='none')\n"
        f"print(aes_triage.score({str(SAMPLES / 'essays.jsonl')!r}).report['items'])"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True).stdout == b"24\n"


def test_held_out_quality_is_what_fresh_answers_show(model):
    found, quality = scored(model, FRESH["text"]), model.graphs[0].quality[0]
    assert quality["qwk"] > 0.8
    assert qwk(FRESH["score"], found["level"] + 1) == pytest.approx(quality["qwk"], abs=0.05)


def test_a_result_is_the_same_bytes_in_any_batch(model):
    texts = [*FRESH["text"].head(60), "", "日本語の答え", "word " * 3000]
    together, order = scored(model, texts), np.random.default_rng(0).permutation(len(texts))
    assert pl.concat(scored(model, [text]) for text in texts).equals(together)
    assert scored(model, [texts[at] for at in order], threads=3).equals(together[order])


def test_the_end_of_a_long_essay_counts(model):
    essay = " ".join(FRESH["text"].head(80))
    first, second = scored(model, [f"{essay} {FRESH['text'][100]}", f"{essay} {FRESH['text'][101]}"])[
        "probabilities"
    ]
    assert len(essay.split()) > 3000
    assert not first.equals(second)


def test_each_kind_of_doubt_rises_for_its_own_cause(model, tmp_path):
    def rise(other, texts=FRESH["text"]):
        parts = [
            scored(m, t).select("data_uncertainty", "model_uncertainty").mean()
            for m, t in ((other, texts), (model, FRESH["text"]))
        ]
        return (parts[0] - parts[1]).row(0)

    rng = np.random.default_rng(0)
    noisy = RIVERS.with_columns(
        score=np.where(rng.random(600) < 0.3, rng.integers(1, 5, 600), RIVERS["score"])
    )
    data, doubt = rise(train(noisy, tmp_path))
    assert data > max(0.2, 3 * doubt)
    data, doubt = rise(train(RIVERS.head(50), tmp_path))
    assert doubt > max(0.03, data)
    data, doubt = rise(model, essays(300, ("trains",))["text"])
    assert doubt > max(0.05, data)


def test_random_scores_make_an_unfit_model_even_with_duplicates(tmp_path):
    noise = essays(120, ("noise",))
    graph = train(pl.concat([noise, noise.with_columns(pl.col("text").str.to_uppercase())]), tmp_path).graphs[
        0
    ]
    assert graph.unfit == [True]
    assert graph.quality[0]["qwk"] < 0.25


def test_prompts_with_few_answers_gain_from_each_other(tmp_path):
    graded = pl.read_csv(SAMPLES / "graded.csv")
    library = graded.filter(prompt="library")
    many = library.slice(20, 50).with_columns(prompt=pl.lit("same rubric"))

    def correlation(few, *others):
        found = scored(train([few, *others], tmp_path, scale={"library": "1:4"}), library["text"].tail(30))
        return pearson(library["score"].tail(30), np.array(found["probabilities"].to_list()) @ np.arange(4))

    gains = [correlation(few, many) - correlation(few) for few in library.head(20).iter_slices(10)]
    assert np.mean(gains) > 0.02


def test_large_prompts_calibrate_on_rows_set_aside(model, tmp_path, monkeypatch):
    for module in (bayes, bayes.posterior):
        monkeypatch.setattr(module, "EXACT_ROWS", 300)
    large = train(RIVERS, tmp_path)
    assert large.graphs[0].quality[0]["items"] == 75
    assert (scored(large, FRESH["text"])["level"] == scored(model, FRESH["text"])["level"]).mean() > 0.85


def test_a_prompt_between_the_two_sizes_is_fitted_exactly(tmp_path, monkeypatch):
    for module in (bayes, bayes.posterior):
        monkeypatch.setattr(module, "EXACT_ROWS", 590)
    assert train(RIVERS, tmp_path).graphs[0].quality[0]["qwk"] > 0.8


def test_labels_in_an_unspaced_script(tmp_path):
    rng = np.random.default_rng(0)
    letters = {"天気": "晴雨雪風雲空寒暑", "料理": "肉魚米塩味焼煮皿", "Sport": "走球勝負泳投打点"}
    labels = rng.choice(list(letters), 160)
    texts = ["".join(rng.choice(list(letters[label] + "のはがをにでとも" * 2), 60)) for label in labels]
    data = pl.DataFrame({"Text": texts, "Label": labels}).with_columns(
        pl.col("Label").str.replace("Sport", "sport ", n=1)
    )
    trained = train(data.head(120), tmp_path)
    run = aes_triage.score(
        data.tail(40).select("Text"), model=trained.folder, out=tmp_path / "run", no_guards=True
    )
    assert run.scores["score"].to_list() == data.tail(40)["Label"].str.strip_chars().to_list()


@pytest.mark.parametrize(
    ("scores", "kind", "scale"),
    [
        ([2, 10, 3, 5, 6], "points", "2 to 10"),
        (["1,5", "2", "3,5", "4", "2"], "points", "1.5 to 4 in steps of 0.5"),
        ([0, 10, 20, 40, 30], "points", "0 to 40 in steps of 10"),
        ([-2, -1, 0, 1, 2], "points", "-2 to 2"),
        ([0, 0.38, 0.68, 1] * 3, "points", "0, 0.38, 0.68, 1"),
        ([0.013, 2.71, 3.14, 7.5, 9.87], "continuous", "0 to 10 in steps of 0.2"),
    ],
)
def test_the_scale_is_inferred(scores, kind, scale):
    found = read_examples(with_scores(scores)).prompts[0].scale
    assert (found.kind, str(found)) == (kind, scale)
    assert found.tolerance == (1 if kind == "continuous" else 0)


def test_rare_and_empty_levels_stop_nothing(tmp_path):
    data = RIVERS.head(40).with_columns(score=pl.Series([*RIVERS["score"].head(39), 6]))
    probabilities = scored(train(data, tmp_path, scale="0:7"), FRESH["text"])["probabilities"]
    assert set(probabilities.list.len()) == {8}
    assert np.allclose(probabilities.list.sum(), 1)


def test_a_prompt_with_one_score_borrows_a_scale_and_is_unfit(tmp_path):
    data = pl.concat(
        [essays(60, ("rivers",)), essays(6, ("trains",)).with_columns(score=pl.lit(3, pl.Int64))]
    )
    trained = train(data, tmp_path)
    assert (str(trained.prompts[1].scale), trained.graphs[0].unfit[1]) == ("1 to 4", True)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (with_scores([1, 2, 3, 4, 2, 99, 3]), {}, r'row 6: score "99" is not on the scale \(1 to 4\)'),
        (with_scores([1, 2, 3] * 50 + [2.7]), {}, r'row 151: score "2.7" is not on the scale \(1 to 3\)'),
        (
            with_scores([1, 2, 3, "7,5", 4]),
            {"scale": "1:6"},
            r'row 4: score "7,5" is not on the scale \(1 to 6\)',
        ),
        (with_scores("ABCAB"), {}, r'row 1: score "A" is not a number.*--scale F,D,C,B,A'),
        (with_scores([3] * 6), {}, "shows no scale"),
        (with_scores([1, 2]), {}, "2 different scored answers"),
        (with_scores([""] * 6), {}, "No row has both"),
        (with_scores([1] * 6).with_columns(label=pl.lit("x")), {}, "Say which to learn"),
        (
            with_scores([1, 2] * 3).with_columns(prompt=pl.Series([*"aabb", "", "b"])),
            {},
            "row 5: the prompt is blank",
        ),
        (with_scores([1, 2] * 3), {"method": "hybrid"}, "Drop --encoder none"),
    ],
)
def test_bad_training_data_names_the_place_and_the_fix(tmp_path, data, options, message):
    with pytest.raises(aes_triage.InputError, match=message):
        train(data, tmp_path, **options)
    assert not (tmp_path / "model").exists()


def test_blank_rows_are_left_out_and_counted(cli, tmp_path):
    pl.concat(
        [
            RIVERS.head(30).cast(pl.String),
            pl.DataFrame({"id": [*"ab"], "text": ["x", " "], "score": [" ", "2"]}),
        ]
    ).write_csv(tmp_path / "graded.csv")
    result = cli("train", "graded.csv", "--encoder", "none", "--json")
    assert "1 of 32 rows because their score is blank" in result.stderr
    assert "1 of 32 rows because their text is blank" in result.stderr
    assert json.loads(result.stdout)["items"] == 30


def test_deferred_items_train_but_never_calibrate(tmp_path):
    reviewed = RIVERS.slice(100, 50).select(
        "text", human_score="score", selection=pl.Series(["deferred"] * 45 + ["audit"] * 5)
    )
    trained = train([RIVERS.head(60), reviewed], tmp_path)
    assert sum(trained.prompts[0].counts) == 110
    assert len(trained.held_out(trained.graphs[0])) == 65


def test_reviewed_labels_join_a_file_of_labels():
    labelled = RIVERS.head(10).select("text", label=pl.Series(["news", "sport"] * 5))
    reviewed = RIVERS.tail(2).select("text", human_score=pl.lit("film"), selection=pl.lit("audit"))
    assert read_examples([reviewed, labelled]).prompts[0].scale.names == ("film", "news", "sport")


def test_duplicates_stay_together_in_every_split():
    examples = read_examples(pl.concat([RIVERS.head(80)] * 2))
    rows = set_aside(examples, 0, stop=True).rows.with_columns(fold=deal(examples.rows, 5, 0))
    assert rows.select("group", "role", "fold").n_unique() == 80
    assert dict(rows["role"].value_counts().iter_rows()) == {"fit": 120, "calibrate": 30, "stop": 10}


def test_development_rows_that_are_the_training_rows_are_refused(tmp_path):
    with pytest.raises(aes_triage.InputError, match="not also in --dev"):
        train(RIVERS.head(30), tmp_path, dev=RIVERS.head(30))


def test_nothing_in_the_way_is_destroyed(tmp_path):
    first = train(RIVERS.head(20), tmp_path).checksum
    assert train(RIVERS.head(20), tmp_path).checksum == first
    assert [load_model(folder).checksum for folder in tmp_path.glob("model.2*")] == [first]
    with pytest.raises(aes_triage.InputError, match="is not a model folder"):
        aes_triage.train(RIVERS, out=tmp_path, encoder="none")


def test_a_model_holds_no_training_text():
    content = b"".join(path.read_bytes() for path in load_model("sample").folder.rglob("*") if path.is_file())
    assert not [text for text in pl.read_csv(SAMPLES / "graded.csv")["text"] if text[:25].encode() in content]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("cpu/head-0.onnx", b"Gather", b"gather", "cpu/head-0.onnx is missing or changed"),
        ("manifest.json", b'"library"', b'"seasons"', "manifest.json is missing or changed"),
        ("manifest.json", b"{", b"[", "manifest.json is missing or changed"),
        ("manifest.json", b'"format": 1', b'"format": 2', "has model format 2"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(tmp_path, file, old, new, message):
    folder = shutil.copytree(load_model("sample").folder, tmp_path / "model")
    (folder / file).write_bytes((folder / file).read_bytes().replace(old, new, 1))
    with pytest.raises(aes_triage.InputError, match=message):
        load_model(folder)


def test_certified_risk_holds_through_real_training():
    outcomes = simulate(range(12), rows=200, max_error=0.2)
    assert sum(outcome["risk"] > 0.2 for outcome in outcomes) <= 2
    assert np.mean([outcome["coverage"] for outcome in outcomes]) > 0.15
