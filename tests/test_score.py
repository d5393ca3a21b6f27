"""`score`: what it writes, for clean and for broken rows, and what it refuses."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from runs_support import contents, essays, graded, model, notes, read_csv, score

import aes_triage
from aes_triage import InputError
from aes_triage.inference.model import load_model

CASES = Path(__file__).parent / "cases"
COLUMNS = [
    *("id", "prompt", "score", "expected_score", "confidence"),
    *("total_uncertainty", "data_uncertainty", "model_uncertainty", "decision", "reason"),
]


def test_the_files_of_a_run_agree_with_each_other(cli, tmp_path):
    data = essays(400).with_columns(school=pl.format("s{}", pl.int_range(400) // 395), room=pl.lit("=1+1"))
    data.write_csv(tmp_path / "essays.csv")
    options = ("--defer-below", 0.8, "--group-column", "school", "--carry", "room")
    result = cli("score", "essays.csv", "--model", model(), *options)
    folder = tmp_path / "essays.triage"
    scores = pl.read_csv(folder / "scores.csv", schema_overrides={"id": pl.String})
    report, review = json.loads((folder / "report.json").read_text()), read_csv(folder / "review.csv")
    assert scores.columns[:10] == COLUMNS
    assert scores.select("id", "prompt", score="human_score").equals(data.select("id", "prompt", "score"))
    assert set(scores["room"]) == {"'=1+1"}
    assert ((scores["confidence"].fill_null(0) >= 0.8) == (scores["decision"] == "accept")).all()
    for figures, rows in [(report, scores), (report["prompts"]["trains"], scores.filter(prompt="trains"))]:
        accepted = rows.filter(decision="accept")
        assert 0 < figures["accepted"] == len(accepted) == len(rows) - figures["deferred"] < len(rows)
        assert figures["coverage"] == len(accepted) / len(rows)
        assert figures["expected_risk"] == pytest.approx(1 - accepted["confidence"].mean())
        assert figures["observed_risk"] == pytest.approx(
            (accepted["score"] != accepted["human_score"]).mean()
        )
        assert figures["reasons"] == dict(rows["reason"].drop_nulls().value_counts().iter_rows())
        assert figures["curve"]["accepted"] == [
            (rows["confidence"] >= step / 100).sum() for step in range(101)
        ]
        assert figures["curve"]["observed_risk"][80] == figures["observed_risk"]
    assert report["groups"]["s0"]["deferred"] == len(scores.filter(group="s0", decision="defer"))
    assert report["groups"]["s1"]["masked"] and report["groups"]["s1"]["deferred"] is None
    assert set(review["id"]) > set(scores.filter(decision="defer")["id"])
    assert len(review) == report["deferred"] + report["audit"]
    assert review["text"].equals(data.filter(pl.col("id").is_in(review["id"].to_list()))["text"])
    assert set(review["human_score"]) == {""}
    assert not {"score", "confidence", "reason", "decision"} & set(review.columns)
    assert "cpu" in result.stdout and f"{report['coverage']:.1%}" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    text = data["text"][0][:30].encode()
    assert not any(text in content for name, content in contents(folder).items() if name.name != "review.csv")


def test_a_result_depends_on_neither_batch_nor_chunks_nor_format(tmp_path):
    data = essays(90)
    whole = score(data, tmp_path / "whole").scores
    assert score(data.reverse(), tmp_path / "reversed", chunk_rows=7).scores.reverse().equals(whole)
    assert score(data[5], tmp_path / "alone").scores.equals(whole[5])
    data.write_ndjson(tmp_path / "essays.jsonl")
    assert pl.read_ndjson(
        score(tmp_path / "essays.jsonl", tmp_path / "a").scores_path, schema=whole.schema
    ).equals(whole)
    assert pl.read_parquet(score(data, tmp_path / "b", format="parquet").scores_path).equals(whole)


def test_odd_rows_cost_only_themselves(tmp_path):
    run = score(CASES / "odd-rows.jsonl", tmp_path / "run", prompt="rivers", no_guards=True, defer_below=0)
    scores = run.scores
    assert scores["reason"].to_list() == [None, "blank", "blank", None, "unreadable", None, None]
    assert (scores["score"].is_null() == scores["reason"].is_not_null()).all()
    assert "line 5" in scores["note"][4] and "line 5" in read_csv(run.folder / "review.csv")["note"][2]
    assert run.report["repeated_ids"] == 2 and "repeated id" in notes(run, "rows")
    assert "observed_risk" not in run.report


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (name, {})
            for name in (
                "excel-utf8.csv",
                "excel-semicolon.csv",
                "excel-unicode.txt",
                "title-rows.csv",
                "bom.jsonl",
            )
        ),
        ("excel-ansi.csv", {"encoding": "cp1252"}),
    ],
)
def test_files_as_people_save_them(tmp_path, name, options):
    shared = {"prompt": "rivers", "no_guards": True, "defer_below": 1}
    clean, run = (
        score(CASES / "clean.csv", tmp_path / "clean", **shared),
        score(CASES / name, tmp_path / "run", **shared, **options),
    )
    assert run.scores.equals(clean.scores)
    assert run.scores["id"].to_list() == ["007", "7", "1.10", "12345678901234567890"]
    texts = read_csv(run.folder / "review.csv")["text"]
    assert texts[1] == "N/A" and "café" in texts[2] and texts[3].startswith("'=SUM")


def test_what_cannot_be_scored_is_deferred_with_its_reason(tmp_path):
    good = essays(1)["text"][0]
    data = pl.DataFrame(
        {
            "prompt": [" RIVERS", "oceans", None, "rivers", "rivers"],
            "text": [good, good, good, " \n", "これは日本語の文章です。" * 9],
        }
    )
    run = score(data, tmp_path / "run", defer_below=0)
    assert run.scores["id"].to_list() == ["1", "2", "3", "4", "5"]
    assert run.scores["prompt"].equals(data["prompt"])
    assert run.scores["reason"].to_list()[:4] == [None, "unknown_prompt", "unknown_prompt", "blank"]
    assert run.scores[1:].select("score", "expected_score", "confidence").null_count().row(0) == (4, 4, 4)
    assert (run.report["items"], run.report["prompts"]["rivers"]["items"]) == (5, 3)
    assert "rivers, trains" in notes(run, "rows") or "noise, rivers" in notes(run, "rows")
    unguarded = aes_triage.triage(run, defer_below=0, no_guards=True).scores
    assert unguarded["decision"].to_list() == ["accept", "defer", "defer", "defer", "accept"]


def test_an_unfit_model_keeps_its_scores_but_accepts_none(tmp_path):
    run = score(essays(40, ("rivers", "noise")), tmp_path / "run", defer_below=0, no_guards=True)
    assert run.scores["reason"].to_list() == [None, "model_unfit"] * 20
    assert run.scores["score"].null_count() == 0
    assert "--allow-unfit" in notes(run, "model_unfit")
    assert aes_triage.triage(run, defer_below=0, no_guards=True, allow_unfit=True).report["coverage"] == 1


def test_a_demonstration_is_exempt_and_says_so(tmp_path):
    copy = load_model(shutil.copytree(model(), tmp_path / "model"))
    copy.demonstration = True
    copy.save()
    run = aes_triage.score(
        essays(20, ("noise",)), model=copy.folder, out=tmp_path / "run", defer_below=0, no_guards=True
    )
    assert run.report["coverage"] == 1 and "demonstration" in notes(run, "demonstration")


def test_a_wide_scale_is_explained_and_takes_a_tolerance(tmp_path):
    run = score(essays(200, ("wide", "rivers")), tmp_path / "run", no_guards=True)
    assert run.report["prompts"]["wide"]["accepted"] < 10
    advice = notes(run, "nearly_all_deferred")
    assert "61 levels" in advice and "rivers" not in advice
    tolerance = int(re.search(r"--tolerance wide=(\d+)", advice)[1])
    run = aes_triage.triage(run, tolerance={"wide": tolerance}, no_guards=True)
    accepted = run.scores.filter(prompt="wide", decision="accept")
    observed = ((accepted["score"] - accepted["human_score"]).abs() > tolerance).mean()
    assert len(accepted) > 50 and run.report["prompts"]["wide"]["observed_risk"] == pytest.approx(observed)
    assert observed == pytest.approx(1 - accepted["confidence"].mean(), abs=0.12)


@pytest.mark.parametrize("kind", ["labels", "grades", "halves", "continuous"])
def test_every_kind_of_scale_goes_through_review(tmp_path, kind):
    data = graded(kind, essays(60, ("rivers",)))
    truth = data[:, -1]
    run = score(data, tmp_path / "run", kind, review_budget="50%", no_guards=True)
    assert run.scores["human_score"].to_list() == truth.to_list()
    assert run.report["observed_risk"] < 0.5
    assert run.scores["expected_score"].is_null().all() == (kind in ("labels", "grades"))
    assert (run.report["prompts"][""]["tolerance"] > 0) == (kind == "continuous")
    review = read_csv(run.folder / "review.csv")
    rows = review["id"].cast(pl.Int64)
    final = aes_triage.merge(run, review.with_columns(human_score=truth.gather(rows))).final
    assert final["final_score"].to_list() == run.scores["score"].scatter(rows, truth.gather(rows)).to_list()


def test_a_text_too_long_for_one_cell_reaches_the_reviewer_whole(tmp_path):
    long = " ".join(essays(400, ("rivers",))["text"])
    run = score(pl.DataFrame({"text": ["", long]}), tmp_path / "run", prompt="rivers", defer_below=1)
    parts = read_csv(run.folder / "review.csv").select("^text.*$").row(1)
    assert "".join(parts) == long and max(map(len, parts)) < 32_767 < len(long)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"tolerance": 1}, "different scales"),
        (None, {"pass_mark": 2}, "different scales"),
        (None, {"tolerance": {"rivers": 2}}, "could never be wrong"),
        (None, {"tolerance": "some"}, "not a number"),
        (None, {"pass_mark": {"rivers": 1}}, "does not divide"),
        (None, {"graph": "other"}, "other"),
        (None, {"prompt": "oceans"}, "not known"),
        (None, {"carry": "score"}, "has a column of that name"),
        (None, {"group_column": "text"}, "cannot be both"),
        (lambda data: data.drop("prompt"), {}, "--prompt-column"),
        (lambda data: data.drop("text"), {}, "--text-column"),
        (lambda data: data.clear(), {}, "no rows"),
        (
            lambda data: data.with_columns(score=np.r_[[1] * 18, 99, 1]),
            {"chunk_rows": 4},
            'row 19: score "99" is not on prompt rivers',
        ),
        (lambda data: data.with_columns(score="text"), {}, "row 1: the score is not on"),
    ],
)
def test_a_refusal_leaves_earlier_results_whole(tmp_path, change, options, message):
    score(essays(4), tmp_path / "run")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        score(change(essays(20)) if change else essays(20), tmp_path / "run", **options)
    assert contents(tmp_path) == before


def test_a_bare_tolerance_needs_only_the_batch_to_have_one_scale(tmp_path):
    assert (
        score(essays(9, ("wide",)), tmp_path / "run", tolerance=5).report["prompts"]["wide"]["tolerance"] == 5
    )


def test_bad_input_gets_one_line(cli, tmp_path):
    essays(3).write_csv(tmp_path / "essays.csv")
    for arguments, fix in [
        (["essays.csv"], "aes-triage train"),
        ([CASES / "excel-ansi.csv", "--model", model()], "--encoding"),
        (["essays.csv", "--model", model(), "--out", "."], "not a run folder"),
    ]:
        result = cli("score", *arguments, code=2)
        assert fix in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_standard_input_and_a_folder_of_texts_can_be_decided_again(cli, tmp_path):
    data = essays(5, ("rivers",))
    cli("score", "-", "--model", model(), input=data.write_csv())
    (tmp_path / "texts").mkdir()
    for name, text in data.select("id", "text").iter_rows():
        (tmp_path / "texts" / f"{name}.txt").write_text(text)
    score(tmp_path / "texts", tmp_path / "texts.triage", prompt="rivers")
    for name in ("stdin.triage", "texts.triage"):
        aes_triage.triage(tmp_path / name, defer_below=1, audit="100%")
        assert read_csv(tmp_path / name / "review.csv")["text"].equals(data["text"])
