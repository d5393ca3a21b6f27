"""The statistics behind the policies, against their definitions and by simulation."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from aes_triage import InputError
from aes_triage.decisions.audit import audit_size, draws, exact_interval, judge_audit
from aes_triage.decisions.certificate import Candidates
from aes_triage.decisions.drift import find_drift
from aes_triage.decisions.policy import make_policy
from aes_triage.decisions.yardstick import Yardstick
from aes_triage.inference.model import Prompt
from aes_triage.per_prompt import parse
from aes_triage.scale import Scale


def held_out(random, items, low, high, overconfidence=0.0):
    """Risks spread evenly from `low` to `high`, so that the error rate up to any limit is known."""
    risk = random.uniform(low, high, items)
    return Candidates(risk, risk, random.random(items) < risk + overconfidence)


@pytest.mark.parametrize(("items", "overconfidence"), [(60, 0), (300, 0), (1400, 0), (300, 0.1), (1400, 0.2)])
def test_a_certificate_is_false_at_most_one_time_in_ten(items, overconfidence):
    random = np.random.default_rng(items)
    found = [held_out(random, items, 0.05, 0.7, overconfidence).certify(0.3) for _ in range(1000)]
    true_risks = [(0.05 + min(one.limit, 0.7)) / 2 + overconfidence for one in found if one]
    assert len(true_risks) > 10
    assert np.sum(np.array(true_risks) > 0.3) <= 100


def test_a_certificate_accepts_most_of_what_it_could():
    """Exact agreement is .68, and the error rate of the surest 70% is .27."""
    random = np.random.default_rng(0)
    found = [held_out(random, 1400, 0.153, 0.487).certify(0.3) for _ in range(300)]
    assert sum(one is None for one in found) <= 3
    assert np.mean([one.coverage if one else 0 for one in found]) >= 0.72


def test_a_certificate_needs_enough_items():
    """With no error at all, .7 ** 6 is above .1 and .7 ** 7 is below."""
    for items, certified in ((0, False), (6, False), (7, True)):
        risk = np.linspace(0.01, 0.02, items)
        assert bool(Candidates(risk, risk, np.zeros(items, bool)).certify(0.3)) == certified


def test_the_strictest_certificate_is_the_first_that_exists():
    candidates = held_out(np.random.default_rng(0), 500, 0.2, 0.6)
    strictest = candidates.strictest(0.05)
    assert strictest == candidates.certify(strictest.max_error)
    assert not any(
        candidates.certify(percent / 100) for percent in range(5, round(strictest.max_error * 100))
    )


def batch(random, items, longer=0.0, less_familiar=0.0, guarded=0.01):
    columns = {
        "length": (random.normal(longer, 1, items) * 100 + 1000).astype(int),
        "level": random.binomial(3, 0.5, items),
        "model_uncertainty": random.lognormal(less_familiar, 1, items),
        "guarded": random.random(items) < guarded,
    }
    return pl.DataFrame(columns)


@pytest.mark.parametrize(("items", "reference"), [(5, 1400), (350, 1400), (5000, 50)])
def test_chance_is_seldom_taken_for_drift(items, reference):
    random = np.random.default_rng(0)
    runs = [
        [find_drift(batch(random, items), batch(random, reference), 8) for _ in range(8)] for _ in range(50)
    ]
    assert sum(map(any, runs)) <= 2


@pytest.mark.parametrize(
    ("items", "change", "found"),
    [
        (350, {"longer": 0.8}, [("length", "higher")]),
        (350, {"longer": -0.8}, [("length", "lower")]),
        (350, {"less_familiar": 0.8}, [("model_uncertainty", "higher")]),
        (350, {"less_familiar": -0.8}, []),
        (350, {"guarded": 1}, [("guarded", "higher")]),
        (200_000, {"guarded": 0.1}, []),
        (200_000, {"longer": 0.1}, []),
    ],
)
def test_drift_is_a_shift_that_matters(items, change, found):
    random = np.random.default_rng(0)
    shifts = find_drift(batch(random, items, **change), batch(random, 20_000), 8)
    assert [(shift["measure"], shift["direction"]) for shift in shifts] == found


def test_the_size_of_the_audit():
    assert [audit_size(n, None) for n in (9, 100, 499, 500, 2500, 10_000)] == [0, 10, 49, 50, 50, 200]
    assert [audit_size(1000, asked) for asked in (0, 7, 0.05, 1.0, 5000)] == [0, 7, 50, 1000, 1000]


def test_draws_are_even_and_depend_on_the_seed():
    rows = np.arange(20_000)
    one, other = (draws(rows, seed) / 2**64 for seed in (0, 1))
    assert stats.kstest(one, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.03
    assert abs(np.corrcoef(one, rows)[0, 1]) < 0.03


@pytest.mark.parametrize(
    ("errors", "items", "verdict"),
    [
        (0, 50, "kept"),
        (12, 50, "too few to tell"),
        (0, 3, "too few to tell"),
        (30, 50, "broken"),
        (9, 9, "broken"),
    ],
)
def test_the_audit_has_an_exact_interval(errors, items, verdict):
    assert exact_interval(errors, items) == pytest.approx(
        tuple(stats.binomtest(errors, items).proportion_ci())
    )
    assert judge_audit(errors, items, 0.3)["verdict"] == verdict


def test_all_prompts_are_measured_at_once_as_each_would_be_alone():
    random = np.random.default_rng(0)
    scales = [(0, 1, 2, 3), (1, 1.5, 2, 2.5, 3, 3.5), (-4, 0, 1, 2, 10), tuple(range(61))]
    prompts = [Prompt(str(n), Scale("points", levels), []) for n, levels in enumerate(scales)]
    tolerances, marks = {"0": 0, "1": 0.5, "2": 1, "3": 3}, {"1": 2.2, "3": 30}
    rows, wanted = [], []
    for prompt in random.integers(0, 4, 300):
        values = np.array(scales[prompt], float)
        chances, (level, human) = random.dirichlet(np.ones(len(values))), random.integers(0, len(values), 2)
        near = abs(values - values[level]) <= tolerances[str(prompt)]
        mark = marks.get(str(prompt))
        right = near if mark is None else (values >= mark) == (values[level] >= mark)
        rows += [(prompt, level, chances.tolist(), human), (None, None, None, None)]
        wanted += [
            (chances @ values, chances[near].sum(), chances[~right].sum(), not right[human]),
            [np.nan] * 4,
        ]
    items = pl.DataFrame(rows, ["prompt", "level", "probabilities", "human"], orient="row")
    policy = make_policy(list(tolerances), tolerance=tolerances, pass_mark=marks)
    measured = (
        Yardstick(prompts, policy).measure(items).select("expected_score", "confidence", "risk", "wrong")
    )
    np.testing.assert_allclose(measured.cast(pl.Float64).to_numpy(), np.array(wanted, float), atol=1e-6)


def test_policies_read_the_same_from_text_and_from_values():
    typed = make_policy(["8", "a=b"], review_budget="15%", tolerance=["8.0=3", "A=B=1"], audit="20")
    assert typed == make_policy(["8", "a=b"], review_budget=0.15, tolerance={"a=b": 1, 8: 3}, audit=20)
    assert " ".join(typed.options()) == "--review-budget 15% --tolerance 8=3 --tolerance a=b=1 --audit 20"
    assert make_policy([], review_budget=1) != make_policy([], review_budget="100%")
    assert parse(["2", "x=3"], "--tolerance", ["x", "y"]).get("y") == "2"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"defer_below": 60}, "from 0 to 1"),
        ({"defer_below": "nan"}, "from 0 to 1"),
        ({"max_error": 0}, "strictly between"),
        ({"max_error": 0.2, "defer_below": 0.5}, "different policies"),
        ({"review_budget": "-3"}, "neither a share"),
        ({"rank_by": "model"}, "needs --review-budget"),
        ({"tolerance": "z=1"}, "The prompts are: x"),
        ({"tolerance": ["x=1", "X=2"]}, "given twice"),
    ],
)
def test_a_bad_policy_names_its_fix(options, message):
    with pytest.raises(InputError, match=message):
        make_policy(["x"], **options)
