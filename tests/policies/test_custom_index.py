import math
from math import log, sqrt

import numpy as np
import pytest
from scipy import stats

import optimist as op
from optimist.maths import draws


def test_custom_index_matches_the_equivalent_builtin():
    @op.policy(rewards="bounded")
    def custom(mean, pulls, t, c=1.0):
        return mean + math.sqrt(c * np.log(t) / pulls)

    result = op.simulate([0.6, 0.5], [custom(c=2), custom, "ucb1"], 1000, 64, seed=1)
    assert np.array_equal(result[custom(c=2)].pulls, result["ucb1"].pulls)
    assert result["custom"].regret_mean < result["ucb1"].regret_mean


def test_compile_error_names_the_file_and_cause():
    table = {"bonus": 1.0}

    def index_with_dictionary(mean):
        return mean + table["bonus"]

    with pytest.raises(op.OptimistError, match=r"(?s)cannot be compiled.*test_custom_index.*table"):
        op.simulate([0.6, 0.5], index_with_dictionary, 100, 1)


def test_nan_index_is_rejected():
    def negative_root(mean, pulls):
        return sqrt(mean - pulls)

    with pytest.raises(op.OptimistError, match=r"negative-root.*NaN"):
        op.simulate([0.6, 0.5], negative_root, 100, 1)


def test_misspelt_input_gets_a_suggestion():
    with pytest.raises(op.OptimistError, match="Did you mean 'pulls'"):
        op.policy(lambda mean, puls: mean / puls)


def test_false_monotone_declaration_is_rejected():
    @op.policy(monotone=True)
    def decreasing_in_t(mean, pulls, t):
        return mean + 1 / (pulls * log(t))

    with pytest.raises(op.OptimistError, match=r"\bt\b.*(rises|increases)"):
        op.simulate([0.6, 0.5], decreasing_in_t)


def test_policy_may_draw_binomials_and_betas_of_small_shape():
    """Arm 1 is played when its draw exceeds arm 0's, so the plays count a known event."""

    def binomial_index(mean, random):
        return 100.5 * (1 - mean) + mean * draws.binomial(random, 200, 0.5)

    def beta_index(mean, random):
        return 0.1 * (1 - mean) + mean * draws.beta(random, 0.3, 2.0)

    result = op.simulate([0, 1], [binomial_index, beta_index], 2000, 16, seed=1)
    assert result["binomial-index"].best_share == pytest.approx(
        stats.binom.sf(100, 200, 0.5), abs=0.01
    )
    assert result["beta-index"].best_share == pytest.approx(stats.beta.sf(0.1, 0.3, 2), abs=0.01)


def test_clipped_draw_keeps_its_distribution():
    """`max` would hide the NaN with which a vectorised sampler asks for its rare path."""

    def clipped(mean, random):
        return 0.1 * (1 - mean) + mean * max(0.0, draws.beta(random, 0.3, 2.0))

    outcome = op.simulate([0, 1], clipped, 2000, 16, seed=1)["clipped"]
    assert outcome.best_share == pytest.approx(stats.beta.sf(0.1, 0.3, 2), abs=0.01)


@pytest.mark.parametrize(
    "use_policy",
    [
        lambda policy: op.simulate([0.6, 0.5], policy, 100, 1),
        lambda policy: op.advise({"a": [0, 1], "b": [1, 1]}, policy),
        lambda policy: op.Bandit(["a", "b"], policy),
    ],
    ids=["simulate", "advise", "Bandit"],
)
def test_policy_that_uses_numpy_random_is_rejected(use_policy):
    def noisy(mean):
        return mean + np.random.normal()

    with pytest.raises(op.OptimistError, match=r"noisy .*numpy\.random.*draws\.normal"):
        use_policy(noisy)
