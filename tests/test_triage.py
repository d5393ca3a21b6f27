"""The policies on a real model, and `triage`."""

import json
import shutil

import polars as pl
import pytest
from runs_support import contents, essays, filled, model, notes, read_csv, score

import aes_triage
from aes_triage import InputError, triage
from aes_triage.runs.run import open_run


@pytest.fixture
def run(tmp_path):
    essays(600).write_csv(tmp_path / "essays.csv")
    return score(tmp_path / "essays.csv", tmp_path / "run")


def test_triage_gives_what_score_would_have_without_the_model(cli, tmp_path):
    essays(300).write_csv(tmp_path / "essays.csv")
    copy = shutil.copytree(model(), tmp_path / "model")
    options = {"review_budget": "30%", "rank_by": "data", "tolerance": {"rivers": 1}, "seed": 3}
    direct = aes_triage.score(tmp_path / "essays.csv", model=copy, out=tmp_path / "direct", **options)
    run = aes_triage.score(tmp_path / "essays.csv", model=copy, out=tmp_path / "run")
    before = run.scores_path.read_bytes()
    shutil.rmtree(copy)
    summary = json.loads(cli("triage", "run", *direct.report["policy"]["options"], "--json").stdout)
    assert summary["accepted"] == direct.report["accepted"]
    for name in ("scores.csv", "report.json"):
        assert (run.folder / name).read_bytes() == (direct.folder / name).read_bytes()
    assert read_csv(run.folder / "review.csv")["id"].equals(read_csv(direct.folder / "review.csv")["id"])
    assert [path.read_bytes() for path in run.folder.glob("earlier/*/scores.csv")] == [before]


@pytest.mark.parametrize("rank_by", ["confidence", "total"])
def test_a_certified_policy_keeps_its_promise(run, rank_by):
    run = triage(run, max_error=0.2, rank_by=rank_by)
    for figures in run.report["prompts"].values():
        assert figures["coverage"] == pytest.approx(figures["certificate"]["certified"]["coverage"], abs=0.1)
        assert figures["coverage"] > 0.4 and figures["observed_risk"] <= 0.22
    assert "approximate" in notes(run, "guarantee") and not run.report["failed_gates"]


def test_what_cannot_be_certified_is_deferred_and_told_what_could_be(run):
    run = triage(run, max_error=0.001)
    assert run.report["accepted"] == 0 and run.report["reasons"]["uncertified"] > 550
    possible = run.report["prompts"]["rivers"]["certificate"]["possible"]["max_error"]
    assert f"--max-error {possible:g} can" in notes(run, "uncertified")
    assert triage(run, max_error=possible).report["prompts"]["rivers"]["accepted"] > 0


def test_drift_voids_the_certificate_of_its_prompt_alone(cli, tmp_path):
    data = pl.concat([essays(200, ("rivers",), qualities=(0.6, 1)), essays(200, ("trains",))]).drop("id")
    data.with_columns(text=pl.when(pl.int_range(400) % 20 > 0).then("text")).write_csv(
        tmp_path / "essays.csv"
    )
    result = cli("score", "essays.csv", "--model", model(), "--max-error", 0.3, code=4)
    run = open_run(tmp_path / "essays.triage")
    assert result.stdout.startswith("Drift") and "answers are longer" in notes(run, "drift")
    assert run.report["drifted"] == ["rivers"] and next(iter(run.report)) == "drifted"
    assert run.report["prompts"]["rivers"]["accepted"] == 0 < run.report["prompts"]["trains"]["accepted"]
    report = triage(run).report
    assert report["drifted"] == ["rivers"] and "drift" not in report["reasons"] and not report["failed_gates"]


@pytest.mark.parametrize(
    ("budget", "items"), [("15%", 90), (200, 200), (0.999, 599), ("100%", 600), (5000, 600)]
)
def test_a_budget_goes_to_the_least_sure_and_includes_the_audit(run, budget, items):
    run = triage(run, review_budget=budget)
    assert len(read_csv(run.folder / "review.csv")) == run.report["to_review"] == items
    assert run.report["audit"] == min(50, run.report["accepted"] // 10)
    sure = run.scores.filter(decision="accept")["confidence"].min() or 1
    assert run.scores.filter(reason="low_confidence")["confidence"].max() <= sure


@pytest.mark.parametrize("kind", ["total", "data", "model"])
def test_uncertainties_are_ranked_within_each_prompt(tmp_path, kind):
    run = score(
        essays(200, ("rivers", "wide")),
        tmp_path / "run",
        review_budget=40,
        rank_by=kind,
        audit=0,
        no_guards=True,
    )
    for rows in run.scores.partition_by("prompt"):
        assert rows.top_k(20, by=f"{kind}_uncertainty")["reason"].to_list() == ["high_uncertainty"] * 20


def test_guards_alone_may_pass_the_budget(tmp_path):
    data = essays(100).with_columns(text=pl.when(pl.int_range(100) >= 30).then("text"))
    run = score(data, tmp_path / "run", review_budget="10%", no_guards=True)
    assert run.report["reasons"] == {"blank": 30} and run.report["audit"] == 0
    assert "budget of 10 is exceeded" in notes(run, "budget")


def test_a_pass_mark_defers_on_the_chance_of_the_other_side(run):
    confidence = run.scores["confidence"]
    run = triage(run, pass_mark={"rivers": 3, "trains": 2}, defer_below=0.9)
    scores = run.scores.with_columns(mark=pl.col("prompt").replace_strict({"rivers": 3, "trains": 2}))
    assert scores["confidence"].equals(confidence)
    assert (
        scores["reason"].eq_missing("near_pass_mark")
        == (scores["other_side_of_pass_mark"].fill_null(0) > 0.1)
    ).all()
    accepted = scores.filter(decision="accept")
    flipped = (accepted["score"] >= accepted["mark"]) != (accepted["human_score"] >= accepted["mark"])
    assert run.report["observed_risk"] == pytest.approx(flipped.mean()) and flipped.mean() < 0.05
    assert triage(run, pass_mark={"rivers": 3, "trains": 2}, max_error=0.05).report["coverage"] > 0.6


def test_the_audit_is_seeded_and_stays_accepted(run):
    def audited(**options):
        return triage(run, **options).items().filter("audit").select("row", "decision").collect()

    first = audited(audit=40)
    assert first["decision"].to_list() == ["accept"] * 40
    assert first.equals(audited(audit=40)) and not first.equals(audited(audit=40, seed=1))


def test_an_edited_review_file_is_never_touched(run):
    first = filled(run, essays(600))
    first.write_csv(run.folder / "review.csv", separator=";")
    edited = (run.folder / "review.csv").read_bytes()
    triage(run, defer_below=0.8)
    run = triage(run, defer_below=0.9)
    second = filled(run, essays(600), "review-2.csv")
    assert (run.folder / "review.csv").read_bytes() == edited and not (run.folder / "review-3.csv").exists()
    assert not set(first["id"]) & set(second["id"])
    assert aes_triage.merge(run, [run.folder / "review.csv", second]).report["open"] == 0


def test_a_changed_input_is_refused_and_a_moved_one_is_found(run, tmp_path):
    before = contents(run.folder)
    (tmp_path / "essays.csv").rename(tmp_path / "moved.csv")
    essays(600, seed=2).write_csv(tmp_path / "essays.csv")
    with pytest.raises(InputError, match="--input"):
        triage(run, defer_below=0.9)
    with pytest.raises(InputError, match="different scales"):
        triage(run, tolerance=1, input=tmp_path / "moved.csv")
    assert contents(run.folder) == before
    triage(run, defer_below=0.9, input=tmp_path / "moved.csv")
    (tmp_path / "elsewhere").mkdir()
    for name in ("run", "moved.csv"):
        (tmp_path / name).rename(tmp_path / "elsewhere" / name)
    assert triage(tmp_path / "elsewhere" / "run").report["policy"]["defer_below"] == 0.6


def test_a_damaged_or_newer_run_is_refused_by_name(run):
    record = (run.folder / "run.json").read_text()
    for text, message in [
        (record[:50], "damaged: run.json"),
        (record.replace('"format": 1', '"format": 9'), "format 9"),
    ]:
        (run.folder / "run.json").write_text(text)
        with pytest.raises(InputError, match=message):
            triage(run)
    (run.folder / "run.json").write_text(record)
    run.chunk_path(0).write_bytes(run.chunk_path(0).read_bytes()[:-9])
    with pytest.raises(InputError, match=r"damaged: .*000000\.parquet"):
        triage(run)
