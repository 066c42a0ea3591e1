from math import exp, log, sqrt

import numpy as np
import pytest
from scipy.stats import binom

import optimist as op


def test_known_values():
    error_probability = 2 * exp(-0.2 * 50)  # ln(2 / error_probability) / pulls = 0.2
    assert op.interval(0.5, 50, confidence=1 - error_probability)["kl"] == pytest.approx(
        (0.212911, 0.787089), abs=1e-6
    )
    intervals = op.interval(3, 1000, 0.25, reward_range="1,5")
    assert intervals["hoeffding"].upper == pytest.approx(3 + 4 * sqrt(log(40) / 2000))
    assert intervals["bernstein"].lower == pytest.approx(
        3 - sqrt(log(60) / 2000) - 12 * log(60) / 1000
    )


@pytest.mark.parametrize("method", ["sequence", "hoeffding", "bernstein", "kl"])
@pytest.mark.parametrize("pulls", [5, 200])
def test_exact_coverage_of_binary_rewards(method, pulls):
    successes = np.arange(pulls + 1)
    bounds = np.array(
        [op.interval(count / pulls, pulls, confidence=0.9)[method] for count in successes]
    )
    for rate in np.linspace(0.01, 0.99, 50):
        is_covered = (bounds[:, 0] <= rate) & (rate <= bounds[:, 1])
        assert binom.pmf(successes, pulls, rate) @ is_covered >= 0.9


def test_with_no_range_only_the_sequence_applies():
    intervals = op.interval(50, 400, 9, reward_range=None)
    assert intervals.methods == ["sequence"]
    assert 49 < intervals.lower < 50 - 1.96 * 3 / 20


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((3, 10), {}, "outside the reward_range"),
        ((0.5, 0), {}, "pulls"),
        ((0.5, 10, -1), {}, "variance"),
        ((0.5, 10), {"reward_range": None}, "variance is required"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, options, message):
    with pytest.raises(op.OptimistError, match=message):
        op.interval(*arguments, **options)
