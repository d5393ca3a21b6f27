import math

import numpy as np
import pytest

from aes_triage.metrics import qwk
from aes_triage.probability.calibration import softmax
from aes_triage.probability.fitting import fit_calibration
from aes_triage.probability.raw import Raw
from aes_triage.probability.uncertainty import split_uncertainty
from aes_triage.scale import Scale


def points(size):
    return Scale("points", tuple(map(float, range(size))))


def test_the_split_matches_the_formula_by_hand():
    members = np.array([[[1, 0], [0, 1]], [[0.5, 0.5], [0.5, 0.5]], [[0.9, 0.1], [0.5, 0.5]]])
    total, data, model = split_uncertainty(members)
    assert total == pytest.approx([math.log(2), math.log(2), 0.6108643])
    assert data == pytest.approx([0, math.log(2), 0.5091151])
    assert model == pytest.approx([math.log(2), 0, 0.1017492], abs=1e-6)


def regression(rng, count, size, doubt=0.03):
    """Biased, shrunken estimates of a quality that a rater sees through noise."""
    quality = rng.normal(0.5, 0.2, count)
    human = points(size).nearest((quality + rng.normal(0, 0.1, count)) * (size - 1))
    draws = rng.normal(0, doubt, (count, 8))
    return Raw(
        (0.2 + 0.8 * quality[:, None] + draws - draws.mean(axis=1, keepdims=True)).astype(np.float32)
    ), human


@pytest.mark.parametrize("size", [2, 4, 13, 61])
def test_confidence_is_the_chance_of_being_right(size):
    rng, scale = np.random.default_rng(size), points(size)
    calibration = fit_calibration(*regression(rng, 1500, size), scale)
    raw, human = regression(rng, 6000, size)
    mean = calibration.members(raw).mean(axis=1)
    level = calibration.level(mean, scale)
    assert mean[np.arange(6000), level].mean() == pytest.approx((level == human).mean(), abs=0.03)
    assert qwk(human, level) > qwk(human, scale.nearest(raw.location.mean(axis=1) * (size - 1)))


def test_overconfident_logits_are_tempered():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (3000, 1, 5))
    human = (logits[:, 0] + rng.gumbel(size=(3000, 5))).argmax(axis=1)
    scale = Scale("labels", (0, 1, 2, 3, 4), tuple("abcde"))
    raw = Raw(logits=3 * logits.repeat(2, axis=1))
    assert np.abs(fit_calibration(raw, human, scale).members(raw) - softmax(logits)).mean() < 0.01


def test_the_members_disagreement_is_not_counted_twice():
    def split(doubt):
        raw, human = regression(np.random.default_rng(0), 2000, 7, doubt)
        return [
            part.mean() for part in split_uncertainty(fit_calibration(raw, human, points(7)).members(raw))
        ]

    (total, _, model), (wider_total, _, wider_model) = split(0.01), split(0.05)
    assert wider_total == pytest.approx(total, abs=0.03)
    assert wider_model > model + 0.1
