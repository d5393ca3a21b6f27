"""`evaluate` on any scorer's table."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from runs_support import essays, graded, score

import aes_triage
from aes_triage import InputError, metrics
from aes_triage.scale_option import find_stray

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def evaluate(tmp_path):
    """Evaluate a CSV file whose lines are separated by spaces."""

    def run(lines, **options):
        (tmp_path / "in.csv").write_text(lines.replace(" ", "\n") + "\n", "utf-8")
        return aes_triage.evaluate(tmp_path / "in.csv", **options)

    return run


def two_prompts():
    random = np.random.default_rng(0)
    top = np.repeat([3, 30], 200)
    true = random.random(400) * top
    first, second, machine = (np.clip(true + random.normal(0, 0.1 * top), 0, top).round() for _ in range(3))
    return pl.DataFrame(
        {
            "Essay Set": np.repeat(["2", "10"], 200),
            "first": first,
            "second": second,
            "domain1_score": np.where(top == 3, first, first + second),
            "prediction": np.where(top == 3, machine, 2 * machine),
            "confidence": random.random(400),
            "data_uncertainty": random.random(400),
            "l1": ["[red]x\x1b"] * 3 + random.choice(["de", "DE ", "fr"], 397).tolist(),
        }
    )


@pytest.mark.parametrize(
    ("case", "qwk"),
    [("skipped-level", 0.4705882), ("half-points", 0.9090909), ("negative-kappa", -0.0921053)],
)
def test_known_kappas(case, qwk):
    assert aes_triage.evaluate(CASES / f"{case}.csv")["qwk"] == approx(qwk, abs=1e-7)


def test_constant_scores_have_no_kappa_and_say_why(cli):
    result = json.loads(cli("evaluate", CASES / "constant.csv", "--json").stdout, parse_constant=pytest.fail)
    assert (result["exact"], result["qwk"]) == (1, None)
    assert result["undefined"]["qwk"] in cli("evaluate", CASES / "constant.csv").stdout


def test_every_table_in_the_terminal(cli, tmp_path):
    two_prompts().write_csv(tmp_path / "in.csv")
    printed = cli("evaluate", "in.csv", "--rater-columns", "first, second", "--group-column", "L1").stdout
    for words in (
        "mean of 2 prompts",
        "PRMSE",
        "Ranking by uncertainty",
        "masked",
        "Fitness",
        "on prompt 10, so",
    ):
        assert words in printed
    assert "[red]x\\x1b" in printed and "\x1b" not in printed


def test_prompts_are_never_pooled():
    frame = two_prompts()
    result = aes_triage.evaluate(frame, rater_columns=["first", "second"], group_column="l1")
    apart = [metrics.qwk(part["domain1_score"], part["prediction"]) for part in frame.iter_slices(200)]
    assert [prompt["qwk"] for prompt in result["prompts"].values()] == approx(apart)
    assert result["qwk"] == approx(np.mean(apart))
    assert [prompt["ratings_in_target"] for prompt in result["prompts"].values()] == [1, 2]
    assert sorted(name.lower() for name in result["prompts"]["10"]["groups"]) == ["de", "fr"]
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    assert aes_triage.evaluate(shuffled, rater_columns="first,second", group_column="l1") == result


def test_a_resolved_score_is_no_second_rater():
    result = aes_triage.evaluate(two_prompts())
    assert result["prmse"] is None and result["rater_qwk"] is None


def test_a_tolerance_belongs_to_a_scale():
    result = aes_triage.evaluate(two_prompts(), tolerance={"10": 3})["prompts"]
    assert (
        result["2"]["accuracy"] == result["2"]["exact"] and result["10"]["accuracy"] > result["10"]["exact"]
    )
    with pytest.raises(InputError, match="different scales"):
        aes_triage.evaluate(two_prompts(), tolerance=1)
    with pytest.raises(InputError, match="could never be wrong"):
        aes_triage.evaluate(two_prompts(), tolerance=["2=2"])


def test_zero_is_a_score_and_blanks_are_counted(evaluate):
    result = evaluate("human,machine,confidence 0,0,90% 2,10,0.2 10,10, ,1,1 NA,1,1 1,,1 1,#N/A,1 ,,1")
    assert (result["items"], result["left_out"]) == (3, {"no_machine_score": 3, "no_human_score": 2})
    assert result["qwk"] == approx(metrics.qwk([0, 2, 10], [0, 10, 10]))
    assert result["mean_confidence"] == approx(0.55)


def test_decimal_commas_with_three_digits_are_read_by_their_company(evaluate):
    assert evaluate("human;machine 0;0,25 3;3,449")["qwk"] == approx(metrics.qwk([0, 3], [0.25, 3.449]))


def test_a_label_that_only_the_machine_gives_is_named(evaluate, caplog):
    assert evaluate("label,predicted news,news. news,News")["accuracy"] == 0.5
    assert '"news."' in caplog.text


def test_names_are_labels_until_they_are_given_an_order(evaluate):
    lines = "human,machine F,F A,b B,B D,C c,C"
    labels, grades = evaluate(lines), evaluate(lines, scale="F,D,C,B,A")
    assert (labels["accuracy"], labels["qwk"], labels["macro_f1"]) == (0.6, None, approx(7 / 15))
    assert grades["qwk"] == approx(metrics.qwk([0, 4, 3, 1, 2], [0, 3, 3, 2, 2]))
    assert grades["adjacent"] == 1


def test_numbers_in_a_label_column_have_no_order(evaluate):
    result = evaluate("label,prediction 1,1.0 2,3 3,3")
    assert result["qwk"] is None and result["accuracy"] == approx(2 / 3)


@pytest.mark.parametrize(
    ("header", "options", "machine", "human"),
    [
        ("score,human_score,x", {}, "score", "human_score"),
        ("score,h1,h2", {"score_column": "H1", "rater_columns": "h1,h2"}, "score", "h1"),
        ("score,predicted,x", {}, "predicted", "score"),
        ("system,h1,h2", {"predicted_column": "system", "rater_columns": "h1,h2"}, "system", None),
    ],
)
def test_whose_score_is_whose(evaluate, header, options, machine, human):
    columns = evaluate(f"{header} 1,2,3 2,2,2", **options)["columns"]
    assert (columns["machine"], columns.get("score")) == (machine, human)


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ("score,x 1,1", {}, "no predicted column"),
        ("score,expected_score,decision 1,1,accept", {}, "no human scores"),
        ("a,b 1,1", {"predicted_column": "a", "score_column": "A"}, "cannot hold a person's too"),
        ("human,machine 1,1", {"rater_columns": "human,machine"}, "cannot hold a person's too"),
        ("human,machine 1,1", {"rater_columns": "human,HUMAN"}, "two or more different"),
        ("score,label,machine 1,1,1", {}, "more than one column of human scores"),
        ("score,machine A,B", {}, 'row 2: "A" in "score" is not a number.*--scale'),
        ("human,machine 1,1 x,1 y,2", {}, 'row 3: "x"'),
        ("human,machine 1,1 2,my_whole_private_essay", {}, 'row 3: the value in "machine"'),
        ("human,machine 1,1 2,2 99,3 3,3", {}, 'row 4: "99".*far outside'),
        ("human,machine 1,1 7,2", {"scale": "1:6"}, r'row 3: "7".*not on the scale \(1 to 6\)'),
        ("human,machine A,B B,E", {"scale": "C,B,A"}, 'row 3: "E"'),
        ("human,machine 1,1", {"scale": "1:6:2"}, "whole steps"),
        ("human,machine 1,1", {"scale": "A,a"}, "different levels"),
        ("human,machine,confidence 1,1,high", {}, 'row 2: "high"'),
        ("prompt,human,machine a,1,1 ,2,2", {}, "row 3.*blank"),
        ("label,machine 1,1.2 2,1.9", {}, "no label in common"),
        ("label,machine a,a b,b", {"tolerance": 1}, "has labels"),
        ("human,machine 1, ,2", {}, "no row with both"),
        ("human,machine 1,1", {"html": "in.csv"}, "must name a .html file"),
    ],
)
def test_bad_input_is_refused_with_its_cause(evaluate, lines, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(lines, **options)


def test_a_column_of_ids_is_refused_as_groups():
    frame = pl.DataFrame({"human": 1, "machine": 1, "group": range(6000)})
    with pytest.raises(InputError, match="over 5,000 groups"):
        aes_triage.evaluate(frame)


@pytest.mark.parametrize(
    ("scores", "stray"),
    [
        ([*range(10, 61), 99], 99),
        ([-9, 0, 1, 1, 2], -9),
        ([1, 2, 3, 4, 4, 44], 44),
        ([0, *range(80, 101)], None),
        ([60, 70, 85, 99, 100], None),
        ([0, 1, 10], None),
    ],
)
def test_stray_codes_are_told_from_wide_scales(scores, stray):
    assert find_stray(np.array(scores, float)) == stray


def test_a_run_folder_and_its_scores_file_need_no_options(tmp_path):
    data = graded("grades", essays(80, ("rivers",))).with_columns(l1=pl.Series(["de", "fr"] * 40))
    data[0, "text"] = ""
    data.write_csv(tmp_path / "in.csv")
    run = score(tmp_path / "in.csv", tmp_path / "run", "grades", no_guards=True)
    folder, file = aes_triage.evaluate(run.folder), aes_triage.evaluate(run.scores_path)
    human, machine = (
        run.scores[name][1:].cast(pl.Enum(list("DCBA"))).to_physical() for name in ("human_score", "score")
    )
    assert folder["qwk"] == file["qwk"] == approx(metrics.qwk(human, machine))
    assert folder["ece"] == approx(file["ece"]) and list(file["uncertainties"]) == ["total", "data", "model"]
    assert folder["left_out"] == file["left_out"] == {"no_machine_score": 1, "no_human_score": 0}
    assert list(aes_triage.evaluate(run.folder, group_column="l1")["groups"]) == ["de", "fr"]
    with pytest.raises(InputError, match="not a person's"):
        aes_triage.evaluate(run.scores_path, score_column="score")


def test_a_runs_confidence_is_judged_at_its_own_tolerance(tmp_path):
    data = essays(200, ("wide",))
    exact, near = score(data, tmp_path / "exact"), score(data, tmp_path / "near", tolerance=5)
    expected = aes_triage.evaluate(near.scores_path)
    assert expected["accuracy"] > 0.6 > expected["exact"]
    assert aes_triage.evaluate(exact.folder, tolerance=5)["ece"] == approx(expected["ece"])
    with pytest.raises(InputError, match="evaluate the run folder"):
        aes_triage.evaluate(exact.scores_path, tolerance=5)


def test_a_run_with_human_scores_just_past_the_models_scale_can_be_evaluated(tmp_path):
    data = essays(80, ("rivers",))
    top = int(score(data, tmp_path / "plain").prompts[0].scale.levels[-1])
    data[0, "score"] = top + 1
    run = score(data, tmp_path / "run", no_guards=True)
    expected = metrics.qwk(run.scores["human_score"], run.scores["score"])
    assert aes_triage.evaluate(run.folder)["qwk"] == approx(expected)
    assert aes_triage.evaluate(run.scores_path)["qwk"] == approx(expected)
    with pytest.raises(InputError, match="not on the scale"):
        aes_triage.evaluate(run.folder, scale=f"0:{top}")
