"""Exp3 and Tsallis-INF, compared with their formulas."""

import random

import numpy as np
import pytest
from scipy import optimize, special
from support.agents import AgentDriver

import optimist as op

SPECS = ["exp3", "tsallis-inf"]
MEANS = [0.3, 0.8, 0.5, 0.75]


def compute_naive_probabilities(spec, losses, t, horizon=None):
    arm_count, gaps = len(losses), losses - losses.min()
    if spec == "exp3":
        rate = np.sqrt(np.log(arm_count) / ((t + 1) * arm_count))
        if horizon is not None and t < horizon:
            rate = np.sqrt(2 * np.log(arm_count) / (horizon * arm_count))
        return special.softmax(-rate * gaps)
    rate = 2 / np.sqrt(t + 1)
    x = optimize.brentq(lambda x: (4 / (rate * (gaps - x)) ** 2).sum() - 1, -1e9, -1e-9)
    return 4 / (rate * (gaps - x)) ** 2


def get_probabilities(bandit):
    return [arm.index for arm in bandit.status().arms.values()]


def play_rounds(bandit, round_count):
    generator = random.Random(1)
    for _ in range(round_count):
        decision = bandit.select()
        bandit.reward(decision, generator.random() < MEANS[decision.arm])


@pytest.mark.parametrize(
    ("horizon", "delay", "floor"), [(None, 0, 0), (200, 0, 0), (None, 25, 0), (400, 5, 0.1)]
)
@pytest.mark.parametrize("spec", SPECS)
def test_logged_probabilities_match_the_formula(spec, horizon, delay, floor):
    bandit = op.Bandit(range(4), spec, horizon=horizon, floor=floor, reward_range=(0, 10), seed=1)
    generator, losses, pending = random.Random(1), np.zeros(4), []
    for t in range(300):
        expected = floor + (1 - 4 * floor) * compute_naive_probabilities(spec, losses, t, horizon)
        pending.append(decision := bandit.select())
        assert decision.probability == pytest.approx(expected[decision.arm], rel=1e-8)
        if len(pending) > delay:
            decision = pending.pop(generator.randrange(len(pending)))
            reward = generator.uniform(0, 10 * MEANS[decision.arm])
            bandit.reward(decision, reward)
            losses[decision.arm] += (1 - reward / 10) / decision.probability


@pytest.mark.parametrize("arm_count", [1, 2, 50, 1_500])
@pytest.mark.parametrize("min_probability", [0.5, 1e-3, 1e-15])
@pytest.mark.parametrize("spec", SPECS)
def test_losses_of_any_magnitude_match_the_formula(spec, arm_count, min_probability):
    driver, probabilities = (
        AgentDriver(spec, arm_count),
        np.geomspace(1, min_probability, arm_count),
    )
    for arm, probability in enumerate(probabilities.tolist()):
        driver.record_reward(arm, 0.0, probability)
    expected = compute_naive_probabilities(spec, 1 / probabilities, arm_count)
    assert driver.compute_scores() == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("spec", SPECS)
def test_a_subnormal_probability_does_not_overflow_the_loss(spec):
    driver = AgentDriver(spec, 2)
    for arm in range(2):
        driver.record_reward(arm, 0.0, 5e-324)
    assert driver.compute_scores() == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("spec", SPECS)
def test_a_new_arm_starts_level_with_the_leader(spec):
    bandit = op.Bandit(range(3), spec, seed=1)
    play_rounds(bandit, 1_000)
    bandit.add_arm("x")
    bandit.add_arm("y")
    _, leader, _, first, second = get_probabilities(bandit)
    assert first == second == pytest.approx(leader, rel=0.05)


@pytest.mark.parametrize("spec", SPECS)
def test_a_retired_arm_does_not_give_a_new_arm_all_the_traffic(spec):
    bandit = op.Bandit(range(3), spec, seed=1)
    play_rounds(bandit, 200)
    bandit.retire_arm(0)
    play_rounds(bandit, 3_000)
    bandit.add_arm("x")
    _, leader, _, new = get_probabilities(bandit)
    assert new == pytest.approx(leader, rel=0.05)


@pytest.mark.parametrize("spec", SPECS)
def test_an_observation_is_rejected(spec):
    with pytest.raises(op.OptimistError, match="probability of its decision"):
        op.Bandit(range(2), spec).observe(0, 1)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [("exp3", np.sqrt(6_000 * np.log(3))), ("tsallis-inf", 4 * 3_000**0.5 + 1)],
)
def test_regret_is_below_the_bound(spec, expected):
    bounds = op.bounds(MEANS[:3], [spec, f"{spec}:scale=2"], horizon=1_000)
    assert [row["upper_bound"] for row in bounds.results] == pytest.approx([expected, 2 * expected])
    assert op.simulate(MEANS[:3], spec, 1_000, 200, seed=1)[spec].regret_mean < expected
