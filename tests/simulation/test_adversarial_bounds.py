"""The regret bounds of the adversarial policies hold on reward tables that are hard to play."""

from math import log, sqrt

import numpy as np
import pytest

import optimist as op

HORIZON = 10_000


def make_table_against_ucb1():
    """Return rewards of 0 for the arm that UCB1 is about to play, and of 1 for the other arm."""
    # Whichever arm it tries first, UCB1 has the same totals after two rounds, and then never ties.
    totals, pulls = np.array([0.51, 0.43]), np.ones(2)
    rewards = np.ones((HORIZON, 2))
    rewards[:2] = totals
    for t in range(2, HORIZON):
        arm = np.argmax(totals / pulls + np.sqrt(2 * log(t) / pulls))
        rewards[t, arm] = 0
        pulls[arm] += 1
    return op.RewardTable(rewards)


def make_switching_table():
    """Return a table whose best arm pays nothing in the first quarter of the rounds."""
    return op.RewardTable([[1, 0]] * (HORIZON // 4) + [[0, 1]] * (3 * HORIZON // 4))


def make_close_arms_table():
    means = [0.55] + [0.5] * 4
    return op.RewardTable(np.random.default_rng(1).random((HORIZON, len(means))) < means)


def test_a_table_can_give_ucb1_linear_regret():
    outcome = op.simulate(make_table_against_ucb1(), "ucb1", runs=4, seed=1)["ucb1"]
    assert outcome.regret.min() >= HORIZON / 2 - 2


@pytest.mark.parametrize(
    "make_table", [make_table_against_ucb1, make_switching_table, make_close_arms_table]
)
def test_mean_regret_is_within_the_adversarial_bounds(make_table):
    table = make_table()
    arm_count = len(table.names)
    result = op.simulate(table, ["exp3", "tsallis-inf"], runs=200, seed=1)
    assert result["exp3"].regret_mean <= sqrt(2 * HORIZON * arm_count * log(arm_count))
    assert result["tsallis-inf"].regret_mean <= 4 * sqrt(arm_count * HORIZON) + 1
