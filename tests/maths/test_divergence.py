import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import naive

from optimist.maths import arm_stats, risk
from optimist.maths.beta_quantile import compute_beta_upper_quantile
from optimist.maths.divergence import exponential_upper, kl_lower, kl_upper, poisson_upper

EXPECTED_BOUNDS = {
    (kl_upper, 0.2): [0.37839155, 0.78708882, 0.99448949],
    (kl_upper, 0.9): [0.73471506, 0.95680989, 0.99999522],
    (poisson_upper, 0.2): [0.45052415, 1.08937622, 1.64011320],
    (poisson_upper, 0.9): [1.25279632, 2.12298519, 2.83157390],
    (exponential_upper, 0.2): [0.20274130, 1.01370648, 1.82467166],
    (exponential_upper, 0.9): [0.55908840, 2.79544198, 5.03179557],
}
budgets = st.floats(-8, 1.5).map(lambda power: 10**power)


@pytest.mark.parametrize(("bound", "budget"), EXPECTED_BOUNDS)
def test_known_upper_bounds(bound, budget):
    actual = [bound(mean, budget) for mean in (0.1, 0.5, 0.9)]
    assert actual == pytest.approx(EXPECTED_BOUNDS[bound, budget], abs=1e-8)


def test_known_lower_bound():
    assert kl_lower(0.5, 0.2) == pytest.approx(0.212911, abs=1e-6)


@given(st.floats(0, 1), budgets)
def test_kl_upper_matches_a_root_finder(mean, budget):
    assert kl_upper(mean, budget) == pytest.approx(naive.kl_upper(mean, budget), abs=1e-10)


@given(st.floats(0.5, 100), budgets)
def test_a_negated_mean_gives_the_lower_bound(mean, budget):
    q = -poisson_upper(-mean, budget)
    assert q < mean and q - mean + mean * np.log(mean / q) == pytest.approx(budget, rel=1e-5)
    q = -exponential_upper(-mean, budget)
    assert q < mean and mean / q - 1 - np.log(mean / q) == pytest.approx(budget, rel=1e-5)


@given(st.integers(0, 10**9), st.floats(0, 1), st.integers(1, 10**9))
def test_beta_quantile_matches_scipy(pulls, mean, other_pulls):
    a, b, tail = 1 + mean * pulls, 1 + (1 - mean) * pulls, 1 / (pulls + other_pulls + 1)
    assert compute_beta_upper_quantile(a, b, tail) == pytest.approx(
        stats.beta.isf(tail, a, b), abs=1e-9
    )


def compute_statistics(rewards):
    statistics = arm_stats.create_empty()
    for reward in rewards:
        arm_stats.add_reward(statistics, float(reward))
    return statistics


def test_variance_is_accurate_with_a_large_mean():
    rewards = 1e9 + np.random.default_rng(1).normal(size=10_000)
    assert arm_stats.get_variance(compute_statistics(rewards)) == pytest.approx(
        rewards.var(), rel=1e-9
    )


@given(st.permutations([0, 0, 0, 1, 1, 1, 1]))
def test_whole_rewards_in_any_order_tie_exactly(rewards):
    statistics = compute_statistics(rewards)
    assert (arm_stats.get_mean(statistics), arm_stats.get_variance(statistics)) == (4 / 7, 12 / 49)


def test_conditional_value_at_risk_is_the_mean_of_the_worst_share():
    assert risk.conditional_value_at_risk(np.arange(1.0, 101), 0.95) == pytest.approx(98)
    assert risk.conditional_value_at_risk(np.array([0.0] * 99 + [100]), 0.95) == pytest.approx(20)
