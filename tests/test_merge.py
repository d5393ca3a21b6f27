"""`merge`: review files as spreadsheets return them, final scores, and the audit's verdict."""

import json

import polars as pl
import pytest
from runs_support import contents, essays, filled, read_csv, score

import aes_triage
from aes_triage import InputError, merge

DATA = essays(300)


@pytest.fixture
def run(tmp_path):
    DATA.drop("score").write_csv(tmp_path / "essays.csv")
    return score(tmp_path / "essays.csv", tmp_path / "run", defer_below=0.75, audit=100)


def test_review_files_come_back_mangled_and_in_parts(cli, run, tmp_path):
    review = filled(run, DATA).sample(fraction=1, shuffle=True, seed=0)
    mangled = review.with_columns(
        pl.col("id").cast(pl.Int64), pl.col("human_score") + ",0 ", text=pl.lit("café"), remark=pl.lit("ok")
    )
    half = mangled.with_columns(pl.when(pl.int_range(pl.len()) < 60).then("human_score"))
    (tmp_path / "first.csv").write_bytes(
        half.write_csv(separator=";", line_terminator="\r\n").encode("cp1252")
    )
    (tmp_path / "second.txt").write_bytes(mangled[50:].write_csv(separator="\t").encode("utf-16"))
    result = cli("merge", "run", "first.csv")
    final, deferred = read_csv(run.folder / "final.csv"), set(run.scores.filter(decision="defer")["id"])
    waiting = final.filter(source="open")
    assert final.columns == ["id", "prompt", "final_score", "source"] and final["id"].equals(DATA["id"])
    assert (
        set(waiting["id"])
        == deferred - set(review["id"][:60])
        == set(read_csv(run.folder / "open.csv")["id"])
    )
    assert set(waiting["final_score"]) == {""} and f"without a final score: {len(waiting)}" in result.stdout

    report = json.loads(cli("merge", "run", "second.txt", "--json").stdout)
    final, by_person = read_csv(run.folder / "final.csv"), DATA["id"].is_in(review["id"].to_list())
    assert (
        final["final_score"].cast(pl.Int64).to_list()
        == DATA["score"].zip_with(by_person, run.scores["score"]).to_list()
    )
    assert final["source"].to_list() == ["human" if person else "machine" for person in by_person]
    audited = by_person & (run.scores["decision"] == "accept")
    assert report["audit"]["errors"] == (audited & (DATA["score"] != run.scores["score"])).sum() > 0
    assert (report["open"], report["audit"]["scored"], report["audit"]["promised"]) == (0, 100, 0.25)


@pytest.mark.parametrize(("encoding", "typed"), [("utf-8", "２\u00a0"), ("shift_jis", "2")])
def test_a_review_file_needs_no_encoding(run, tmp_path, encoding, typed):
    review = read_csv(run.folder / "review.csv").with_columns(
        text=pl.lit("表示, ポ"), human_score=pl.lit(typed)
    )
    (tmp_path / "back.csv").write_bytes(review.write_csv().encode(encoding))
    final = merge(run, tmp_path / "back.csv").final
    assert final.filter(source="human")["final_score"].to_list() == [2] * len(review)


def test_the_verdict_follows_the_audit(run):
    agreeing = filled(run, run.scores.with_columns(pl.col("score").fill_null(1)))
    assert merge(run, agreeing[:5]).report["audit"]["verdict"] == "too few to tell"
    assert merge(run, agreeing).report["audit"]["verdict"] == "kept"
    assert (
        merge(run, agreeing.with_columns(human_score=1), replace=True).report["audit"]["verdict"] == "broken"
    )


def test_reviewed_items_can_train_a_model(run, tmp_path):
    filled(run, DATA).write_csv(run.folder / "review.csv")
    merge(run)
    reviewed = read_csv(run.folder / "reviewed.csv")
    truth = DATA.filter(pl.col("id").is_in(reviewed["id"].to_list()))
    assert reviewed.drop("selection").rows() == truth.cast(pl.String).rows()
    assert reviewed["selection"].value_counts(sort=True).rows() == sorted(
        [("audit", 100), ("deferred", run.report["deferred"])], key=lambda row: -row[1]
    )
    aes_triage.train(run.folder / "reviewed.csv", out=tmp_path / "model", encoder="none")
    assert (
        aes_triage.score(DATA, model=tmp_path / "model", out=tmp_path / "again").report["observed_risk"] < 0.4
    )


def test_a_reviewers_file_named_reviewed_is_kept(run):
    filled(run, DATA).write_csv(run.folder / "reviewed.csv")
    theirs = (run.folder / "reviewed.csv").read_bytes()
    assert merge(run, run.folder / "reviewed.csv").report["open"] == 0
    assert (run.folder / "reviewed.csv").read_bytes() == theirs


def test_final_scores_need_no_input(run, tmp_path):
    (tmp_path / "essays.csv").unlink()
    assert merge(run, filled(run, DATA)).report["open"] == 0
    assert len(read_csv(run.folder / "final.csv")) == 300 and not (run.folder / "reviewed.csv").exists()


def test_a_persons_score_outlasts_another_policy(run):
    review = filled(run, DATA)
    merge(run, review)
    run = aes_triage.triage(run, defer_below=0.95)
    assert not (run.folder / "final.csv").exists()
    assert not set(read_csv(run.folder / "review.csv")["id"]) & set(review["id"])
    assert merge(aes_triage.triage(run, defer_below=0)).report["human"] == len(review)


def test_repeated_ids_and_unknown_prompts_are_told_apart(tmp_path):
    data = pl.DataFrame(
        {"id": ["a", "a", "-7"], "prompt": ["rivers", "rivers", "oceans"], "text": [None, "", "x"]}
    )
    run = score(data, tmp_path / "run")
    merge(run, read_csv(run.folder / "review.csv").with_columns(human_score=pl.Series([1, 4, 17])).reverse())
    assert read_csv(run.folder / "final.csv").select("id", "final_score").rows() == [
        ("a", "1"),
        ("a", "4"),
        ("-7", "17"),
    ]


def first_only(**cells):
    return lambda review: review[0].with_columns(
        **{name: pl.lit(cell, pl.String) for name, cell in cells.items()}
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (first_only(human_score="7"), 'row 1: score "7" is not on prompt'),
        (first_only(human_score="2.5"), "is not on prompt"),
        (first_only(review_key=None), "missing or mangled"),
        (first_only(review_key="r9999999999-000000000"), "does not belong"),
        (
            lambda review: review.with_columns(pl.col("review_key").str.replace(r"^r\d+", "r1")),
            "does not belong",
        ),
        (lambda review: review.drop("review_key"), "no review_key column"),
        (lambda review: review.drop("human_score"), "no score column"),
        (
            lambda review: review[[1, 1]].with_columns(human_score=pl.Series([1, 2])),
            "row 2: score 2 conflicts with 1",
        ),
        (first_only(human_score="2"), "--replace"),
    ],
)
def test_a_refused_merge_changes_nothing(run, change, message):
    review = filled(run, DATA)
    merge(run, first_only(human_score="1")(review))
    before = contents(run.folder)
    with pytest.raises(InputError, match=message):
        merge(run, change(review))
    assert contents(run.folder) == before


def test_keys_of_another_run_are_refused(run, tmp_path):
    other = score(essays(300, seed=2), tmp_path / "other")
    with pytest.raises(InputError, match="does not belong"):
        merge(run, filled(other, DATA))


def test_scores_just_past_the_scale_count_as_the_machines_errors(tmp_path):
    """The scale of `rivers` is 1 to 4, which training may have inferred from too few answers."""
    data = essays(20, ("rivers",)).with_columns(score=pl.Series([0, 5] * 10))
    run = score(data, tmp_path / "run", defer_below=0, audit="100%", no_guards=True)
    assert (run.report["observed_risk"], run.report["human_scores_beyond_scale"]) == (1, 20)
    with pytest.raises(InputError, match="--beyond-scale"):
        merge(run, filled(run, data))
    with pytest.raises(InputError, match='"99" is not on'):
        merge(run, filled(run, data).with_columns(human_score=99), beyond_scale=True)
    merged = merge(run, filled(run, data), beyond_scale=True)
    assert merged.final["final_score"].equals(data["score"]) and merged.report["audit"]["errors"] == 20
