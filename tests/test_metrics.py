"""The fast formulas against their definitions worked out the slow way, ties included."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from aes_triage import metrics
from aes_triage.metrics.groups import wilson

SEEDS = pytest.mark.parametrize("seed", range(12))


def scored(seed, items=60, levels=6, decimals=1):
    """Human scores, machine scores and confidences that have many ties and say something."""
    random = np.random.default_rng(seed)
    human, confidence = random.integers(levels, size=items), random.uniform(0.2, 1, items).round(decimals)
    miss = random.integers(1, max(3, levels // 3), items) * random.choice([-1, 1], items)
    return human, human + miss * (random.random(items) > confidence), confidence


def rated(seed, items=300):
    random = np.random.default_rng(seed)
    true = random.normal(3, 1, items)
    return (true[:, None] + random.normal(0, 0.5, (items, 3))).round(), true + random.normal(0, 0.4, items)


@SEEDS
def test_qwk_is_cohens_weighted_kappa(seed):
    human, machine, _ = scored(seed)
    by_chance = np.mean((human[:, None] - machine) ** 2)
    assert metrics.qwk(human, machine) == approx(1 - np.mean((human - machine) ** 2) / by_chance)
    assert metrics.qwk(human + 1e9, machine + 1e9) == approx(metrics.qwk(human, machine))
    assert metrics.pearson(human, machine) == approx(np.corrcoef(human, machine)[0, 1])
    assert metrics.smd(human, machine) == approx((machine.mean() - human.mean()) / human.std(ddof=1))


@SEEDS
def test_ranking_figures_match_all_pairs(seed):
    human, machine, confidence = scored(seed, levels=4 + 9 * seed, decimals=1 + seed % 3)
    right, squared = human == machine, (human - machine) ** 2
    less_sure = confidence[:, None] < confidence
    result = metrics.assess(human, machine, confidence=confidence, uncertainties={"total": -confidence})
    wins = np.sign(confidence[right, None] - confidence[~right]) / 2 + 0.5
    assert result["roc_auc"] == approx(wins.mean()) == metrics.roc_auc(right, confidence)
    assert (
        result["rpp"]
        == approx(np.mean(less_sure & (right[:, None] > right)))
        == metrics.rpp(~right, confidence)
    )
    assert result["rpp_squared"] == approx(np.mean(less_sure & (squared[:, None] < squared)))
    assert all(result[name] == approx(value) for name, value in result["uncertainties"]["total"].items())


@SEEDS
def test_rcc_auc_is_the_mean_over_every_order_of_the_ties(seed):
    human, machine, confidence = scored(seed, items=6)
    right, confidence = human == machine, (confidence * 2).round()
    orders = [list(o) for o in itertools.permutations(range(6)) if all(np.diff(confidence[list(o)]) <= 0)]
    expected = np.mean([np.sum(np.cumsum(~right[order]) / np.arange(1, 7)) for order in orders])
    assert metrics.rcc_auc(right, confidence) == approx(expected)
    assert metrics.aurc(right, confidence) == approx(expected / 6)


@SEEDS
def test_ece_uses_ten_bins_of_equal_count_and_shares_out_ties(seed):
    human, machine, confidence = scored(seed, items=7 + 11 * seed, decimals=1 + seed % 2 * 8)
    right = human == machine
    shared = np.array([right[confidence == value].mean() for value in confidence])
    bins = np.array_split((shared - confidence)[np.argsort(confidence)], 10)
    assert metrics.ece(right, confidence) == approx(sum(abs(gaps.sum()) for gaps in bins) / len(right))


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_ece_floor_is_what_simulated_scores_show(decimals):
    random = np.random.default_rng(0)
    confidence = random.uniform(0.2, 1, 600).round(decimals).clip(0.3, 0.9)
    simulated = [metrics.ece(random.random(600) < confidence, confidence) for _ in range(400)]
    assert metrics.ece_floor(confidence) == approx(np.mean(simulated), rel=0.07)


@SEEDS
def test_macro_f1_class_by_class(seed):
    human, machine = (scores.astype(str) for scores in scored(seed)[:2])
    f1 = [
        2 * np.sum((human == c) & (machine == c)) / (sum(human == c) + sum(machine == c))
        for c in {*human, *machine}
    ]
    assert metrics.macro_f1(human, machine) == approx(np.mean(f1))
    assert metrics.assess(human, machine, ordered=False)["macro_f1"] == approx(np.mean(f1))


def test_prmse_recovers_the_share_of_true_variance_from_sparse_ratings():
    raters, machine = rated(0, items=40_000)
    raters[10_000:, 1], raters[2_000:, 2], raters[:50] = np.nan, np.nan, np.nan
    assert metrics.prmse(raters, machine) == approx(1 - 0.4**2, abs=0.01)


def test_raters_are_rescaled_when_the_target_is_their_sum():
    raters, machine = rated(1)
    single = metrics.assess(raters[:, 0], machine, raters=raters[:, :2])
    summed = metrics.assess(raters[:, :2].sum(axis=1), 2 * machine, raters=raters[:, :2])
    assert (single["ratings_in_target"], summed["ratings_in_target"]) == (1, 2)
    assert summed["prmse"] == approx(single["prmse"])
    assert summed["rater_qwk"] == approx(metrics.qwk(raters[:, 0], raters[:, 1]))


@SEEDS
def test_nothing_depends_on_the_order_of_rows(seed):
    human, machine, confidence = scored(seed, items=700)
    confidence[::9] = np.nan

    def assess(rows):
        h, m, c = human[rows], machine[rows], confidence[rows]
        return metrics.assess(
            h, m, confidence=c, uncertainties={"data": 1 - c}, raters=np.c_[h, m], groups=h % 2
        )

    assert assess(np.arange(700)) == assess(np.random.default_rng(seed).permutation(700))


@pytest.mark.parametrize("items", [200, 3000])
def test_intervals_hold_the_true_value_about_95_times_in_100(items):
    def assess(seed, items):
        human, machine, confidence = scored(seed, items, decimals=4)
        return metrics.assess(human, machine, confidence=confidence, resamples=400)

    truth, samples = assess(999, 400_000), [assess(seed, items)["intervals"] for seed in range(200)]
    for name in ("qwk", "pearson", "exact", "smd", "roc_auc", "rpp", "aurc"):
        assert 0.89 <= np.mean([s[name][0] <= truth[name] <= s[name][1] for s in samples]) <= 0.99, name


@pytest.mark.parametrize(
    ("human", "machine", "exact", "adjacent"),
    [
        ([1, 2, 3, 4], [1.2, 2.6, 2.51, 1.9], 0.5, 0.75),
        ([1, 1.5, 2, 3], [1.2, 1.7, 2.3, 3], 0.75, 1),
        ([1, 2, 3, 4], [1.5, 2, 3, 4], 0.75, 1),
        ([0, 5, 10, 15], [1.3, 10, 0, 15], 0.5, 0.75),
        ([2, 4, 2, 4], [3, 4, 0, 4], 0.5, 0.75),
        ([0.123, 0.456, 0.789, 1], [0.123, 0.4, 0.7, 1], 0.5, None),
    ],
)
def test_continuous_predictions_are_rounded_to_the_step_that_people_use(human, machine, exact, adjacent):
    result = metrics.assess(human, machine)
    assert (result["exact"], result["adjacent"]) == (exact, adjacent)


def test_given_levels_trim_predictions_and_define_neighbours():
    result = metrics.assess([0, 1, 10, 10], [-3, 10, 14, 0], levels=[0, 1, 10], tolerance=9)
    assert (result["exact"], result["adjacent"], result["accuracy"]) == (0.5, 0.75, 0.75)


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("scores", [[], [0], [0.1] * 30, [0, 1, 0]])
@pytest.mark.filterwarnings("error")
def test_an_undefined_figure_is_null_with_a_reason(scores, ordered):
    raters = np.c_[scores, np.full(len(scores), np.nan)]
    result = metrics.assess(scores, scores, ordered=ordered, confidence=scores, raters=raters, groups=scores)
    for figures in (result, metrics.overall({"1": result})):
        json.dumps(figures, allow_nan=False)
        assert {name for name in metrics.FIGURES if figures[name] is None} == set(figures["undefined"])
        assert figures["roc_auc"] is None and figures["prmse"] is None and not figures["unfit"]


def test_a_margin_ranks_but_is_no_probability():
    human, machine, confidence = scored(0)
    result = metrics.assess(human, machine, confidence=confidence * 10 - 5)
    assert result["roc_auc"] == approx(metrics.roc_auc(human == machine, confidence))
    assert result["ece"] is None and "probabilities" in result["undefined"]["ece"]


def test_unfit_means_that_a_whole_interval_fails():
    def assess(items, shift):
        human, machine, _ = scored(5, items)
        return metrics.assess(human, machine + shift)

    doubtful, clear = assess(20, 0.3), assess(2000, 0.5)
    assert doubtful["fitness"]["smd"]["passed"] is False and not doubtful["unfit"]
    assert clear["fitness"]["smd"]["clearly_fails"] and clear["unfit"]
    assert not assess(2000, 0)["unfit"]


def test_a_classifier_must_beat_the_commonest_class():
    human = ["a"] * 8 + ["b"] * 2
    assert metrics.assess(human, ["a"] * 10, ordered=False)["unfit"]
    assert not metrics.assess(human, ["a"] * 9 + ["b"], ordered=False)["unfit"]


def test_groups_show_a_planted_bias_and_small_ones_are_masked():
    human, machine, _ = scored(2, items=1000)
    groups = np.array(["few"] * 9 + ["ten"] * 10 + ["low"] * 300 + ["rest"] * 681)
    machine = machine - (groups == "low")
    result = metrics.assess(human, machine, groups=groups)
    assert result["groups"]["few"] == {
        "items": 9,
        "masked": True,
        "error": None,
        "smd": None,
        "intervals": {},
    }
    assert (
        result["fitness"]["group_smd"]["group"] == "low" and result["fitness"]["group_smd"]["clearly_fails"]
    )
    gaps = (machine - human)[groups == "ten"] / human.std(ddof=1)
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert result["groups"]["ten"]["intervals"]["smd"] == approx(list(expected), abs=0.01)
    assert wilson(3, 10) == approx(list(stats.binomtest(3, 10).proportion_ci(method="wilson")), abs=1e-6)


def test_overall_is_the_mean_over_prompts_that_define_a_figure():
    one, other = (metrics.assess(*scored(seed, items)[:2]) for seed, items in ((0, 50), (1, 500)))
    mean = metrics.overall({"1": one, "2": other, "3": metrics.assess([2] * 20, [2] * 20)})
    assert mean["qwk"] == approx((one["qwk"] + other["qwk"]) / 2)
    assert (mean["items"], mean["averaged_over"]["qwk"], mean["averaged_over"]["exact"]) == (570, 2, 3)
    assert np.ptp(mean["intervals"]["qwk"]) < np.ptp(one["intervals"]["qwk"])


def test_metrics_import_only_numpy():
    code = "import sys, aes_triage.metrics; sys.exit(bool({'scipy', 'polars', 'rich'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
