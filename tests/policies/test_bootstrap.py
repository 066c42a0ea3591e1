"""Bootstrap sampling, compared with a Bayesian bootstrap that stores every reward."""

import random
from collections import Counter
from itertools import chain, repeat

import numpy as np
import pytest
from scipy import stats
from support.agents import AgentDriver

import optimist as op
from optimist.maths import keys

RNG = np.random.default_rng(1)
DRAW_COUNT = 3_000


def count_pulls(bandit, rewards_by_arm, round_count):
    """Play rounds, with each arm's rewards from an iterator. None is a reward that is not sent."""
    pulls = Counter()
    for _ in range(round_count):
        decision = bandit.select()
        pulls[decision.arm] += 1
        if (reward := next(rewards_by_arm[decision.arm])) is not None:
            bandit.reward(decision, reward)
    return [pulls[arm] for arm in range(len(rewards_by_arm))]


def generate_rewards(probability, value, other_value, seed):
    generator = random.Random(seed)
    while True:
        yield value if generator.random() < probability else other_value


@pytest.mark.parametrize(
    ("rewards", "pending_count"),
    [
        pytest.param([-3.0], 0, id="single"),
        pytest.param([0, 0, 1, 0, 1], 0, id="binary"),
        pytest.param(RNG.integers(0, 8, 40) ** 2, 0, id="eight-values"),
        pytest.param(RNG.normal(1e6, 1, 200), 0, id="normal"),
        pytest.param(RNG.lognormal(0, 2, 200), 0, id="skewed"),
        pytest.param(np.sort(RNG.exponential(1, 60))[::-1], 0, id="descending"),
        pytest.param(RNG.normal(0, 1, 30), 10, id="pending"),
    ],
)
def test_draws_follow_the_bayesian_bootstrap(rewards, pending_count):
    rewards = list(map(float, rewards))
    lowest, highest = min(rewards), max(rewards) + 2
    driver = AgentDriver("bootstrap", 2)
    for reward in (highest, lowest):
        driver.record_reward(1, reward)
    for reward in rewards:
        driver.record_reward(0, reward)
    for _ in range(pending_count):
        driver.record_pending(0)
    actual = [driver.compute_scores(keys.branch(1, draw), lowest)[0] for draw in range(DRAW_COUNT)]
    values = [*rewards, *[lowest] * pending_count, highest]
    expected = np.random.default_rng(2).dirichlet(np.ones(len(values)), 20_000) @ values
    assert stats.ks_2samp(actual, expected).pvalue > 0.001


def test_choices_do_not_depend_on_the_unit_or_a_shift():
    rewards = np.random.default_rng(3).lognormal([[0], [0.3], [0.2]], 1, (3, 500))
    expected, actual = (
        count_pulls(
            op.Bandit(range(3), "bootstrap", reward_range=None, seed=1),
            list(map(iter, table.tolist())),
            500,
        )
        for table in (rewards, 37.5 * rewards - 1e4)
    )
    assert actual == expected


def test_unplayed_arms_come_first_and_pending_decisions_spread_evenly():
    bandit = op.Bandit(range(5), "bootstrap", reward_range=None, seed=1)
    arms = [decision.arm for decision in bandit.select_many(50)]
    assert sorted(arms[:5]) == list(range(5)) and set(Counter(arms).values()) == {10}


def test_pending_decisions_move_traffic_away_from_the_leader():
    bandit = op.Bandit(range(2), "bootstrap", reward_range=None, seed=1)
    for arm, reward in [(0, 10), (0, 9), (1, 5), (1, 1)] * 10:
        bandit.observe(arm, reward)
    arms = [decision.arm for decision in bandit.select_many(300)]
    assert arms[0] == 0 and arms.count(1) > 30


@pytest.mark.parametrize("constant_reward", [0, 1])
@pytest.mark.parametrize("seed", range(3))
def test_equal_early_rewards_do_not_hide_the_better_arm(constant_reward, seed):
    """At 1, the constant arm's mean is the highest reward seen, which no draw can exceed."""
    rewards = [repeat(constant_reward), chain([0] * 10, generate_rewards(0.3, 20, 0, seed))]
    bandit = op.Bandit(range(2), "bootstrap", reward_range=None, seed=seed)
    assert count_pulls(bandit, rewards, 3_000)[1] > 1_500


@pytest.mark.parametrize(("minimize", "best_arm"), [(False, 1), (True, 0)])
def test_the_best_arm_wins_if_only_rewards_of_1_are_reported(minimize, best_arm):
    rewards = [generate_rewards(rate, 1, None, seed) for seed, rate in enumerate([0.1, 0.4])]
    bandit = op.Bandit(range(2), "bootstrap", minimize=minimize, seed=1)
    assert count_pulls(bandit, rewards, 2_000)[best_arm] > 1_700
