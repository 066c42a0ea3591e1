"""Discounts and sliding windows, compared with statistics recomputed from the whole history."""

import random
from fractions import Fraction

import numpy as np
import pytest
from support import engines

import optimist as op
from optimist.maths import arm_stats
from optimist.policies.catalogue import CATALOGUE, resolve_policy
from optimist.policies.problem_spec import ProblemSpec


def iterate_statistics(spec, history, arm_count=3):
    """Yield the statistics of all arms and the effective t after each (arm, normalized reward)."""
    strategy = resolve_policy(spec).bind(ProblemSpec(arm_count, None, 0, 1)).forgetting
    statistics = [arm_stats.create_empty() for _ in range(arm_count)]
    policy_state = [0.0] * strategy.state_layout.get_size(arm_count)
    for t, (arm, reward) in enumerate(history, 1):
        strategy.record_reward(statistics, policy_state, arm, reward, strategy.parameter)
        yield statistics, strategy.get_time(policy_state, arm, t, 0)


def get_moments(arm_statistics):
    return (
        arm_statistics[arm_stats.PULLS],
        arm_stats.get_mean(arm_statistics),
        arm_stats.get_variance(arm_statistics),
    )


def compute_exact_moments(weighted_rewards):
    """Return the pulls, mean and variance of (weight, reward) pairs, in exact arithmetic."""
    pairs = [(Fraction(weight), Fraction(reward)) for weight, reward in weighted_rewards]
    pulls = sum(weight for weight, _ in pairs)
    mean = sum(weight * reward for weight, reward in pairs) / (pulls or 1)
    variance = sum(weight * (reward - mean) ** 2 for weight, reward in pairs) / (pulls or 1)
    return float(pulls), float(mean), float(variance)


def generate_history(kind, length):
    rng = random.Random(1)
    reward_generators = {
        "fractions": lambda t: rng.random(),
        "few values": lambda t: rng.choices([0.0, 0.3, 1.0], [8, 1, 1])[0],
        "far from zero": lambda t: 1e6 + rng.random(),
        "outliers": lambda t: rng.random() * (1e12 if t % 97 == 0 else 1),
        "collapse": lambda t: rng.random() + (1e9 if t < 20 else 0),
        "shrinking": lambda t: rng.random() * 1e9 * 0.9 ** min(t, 300),
    }
    return [
        (rng.choices(range(3), [12, 5, 1])[0], reward_generators[kind](t)) for t in range(length)
    ]


HISTORY_KINDS = ["fractions", "few values", "far from zero", "outliers", "collapse", "shrinking"]


@pytest.mark.parametrize("window", [2, 15])
@pytest.mark.parametrize("kind", HISTORY_KINDS)
def test_a_window_holds_the_latest_rewards(kind, window):
    history = generate_history(kind, 400)
    for t, (statistics, effective_t) in enumerate(
        iterate_statistics(f"ucb1:window={window}", history), 1
    ):
        window_contents = history[max(0, t - window) : t]
        assert effective_t == len(window_contents)
        for arm, arm_statistics in enumerate(statistics):
            expected = compute_exact_moments(
                (1, reward) for pulled_arm, reward in window_contents if pulled_arm == arm
            )
            assert get_moments(arm_statistics) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("kind", HISTORY_KINDS)
def test_a_discount_weighs_rewards_by_their_age(kind):
    history = generate_history(kind, 400)
    *_, (statistics, effective_t) = iterate_statistics("ucb1:discount=0.75", history)
    assert effective_t == pytest.approx(4)
    for arm, arm_statistics in enumerate(statistics):
        history_by_age = enumerate(reversed(history))
        expected = compute_exact_moments(
            (0.75**age, reward) for age, (pulled_arm, reward) in history_by_age if pulled_arm == arm
        )
        assert get_moments(arm_statistics) == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_discount_applies_to_every_arm():
    *_, (statistics, _) = iterate_statistics("ucb1:discount=0.5", [(0, 1.0), (1, 1.0), (1, 1.0)])
    assert [arm_statistics[arm_stats.PULLS] for arm_statistics in statistics] == [0.25, 1.5, 0]


@pytest.mark.parametrize("option", ["window=50", "discount=0.5"])
def test_a_long_run_accumulates_no_rounding_error(option):
    history = generate_history("fractions", 30_000) + [(0, 0.0)] * 2_000
    *_, (statistics, _) = iterate_statistics(f"ucb1:{option}", history)
    assert get_moments(statistics[0])[1:] == (0, 0) and get_moments(statistics[1]) == (0, 0, 0)


@pytest.mark.parametrize("option", ["window=60", "discount=0.98"])
@pytest.mark.parametrize(
    "name",
    [
        name
        for name, policy in CATALOGUE.items()
        if name != "uniform" and not policy.bind(ProblemSpec(2, 600, 0, 1)).needs_reward_order
    ],
)
def test_any_index_can_track_a_change(name, option):
    arms = [op.Switching({0: 0.95, 200: 0.05}), op.Switching({0: 0.05, 200: 0.95})]
    chunk = engines.run_engine(
        "general", arms, f"{name}:{option}", 600, compiled=False, every_round=True
    )
    assert (
        chunk.regret_paths[0, -1] - chunk.regret_paths[0, 300] <= 0.9 * 160 and chunk.kept[0] == 1
    )


@pytest.mark.parametrize("spec", ["ucb-v:window=30", "ucb-v:discount=0.97"])
def test_compiled_and_interpreted_runs_match(spec):
    arms = [op.Drifting({0: op.Uniform(0.5, 1), 300: op.Uniform(0, 0.3)}), op.Uniform(0.3, 0.6)]
    compiled_chunk, interpreted_chunk = (
        engines.run_engine("general", arms, spec, 400, compiled=is_compiled)
        for is_compiled in (True, False)
    )
    assert np.array_equal(compiled_chunk.pulls, interpreted_chunk.pulls)
    assert compiled_chunk.regret_paths == pytest.approx(interpreted_chunk.regret_paths)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ucb1:window=10,discount=0.9", "not both"),
        ("glr-kl-ucb:window=10", "its own record"),
        ("ucb1:window=1", "at least 2"),
        ("ucb1:window=1e7", "at most 1,000,000"),
        ("ucb1:discount=1", "strictly between"),
    ],
)
def test_the_error_for_an_invalid_option_names_the_cause(spec, message):
    with pytest.raises(op.OptimistError, match=message):
        op.simulate([0.5, 0.4], spec)
