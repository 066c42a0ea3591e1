import json
import random
from collections import Counter
from math import log

import numpy as np
import pytest
from support import naive
from support.shared import SHARED, needs_shared

import optimist as op
from optimist.maths import arm_stats
from optimist.policies.forgetting.glr import GLR_DETECTOR

GLR = "glr-kl-ucb"


def simulate_mean_regret(phases, phase_length, runs=64, **options):
    arms = [
        op.Switching({phase_index * phase_length: mean for phase_index, mean in enumerate(means)})
        for means in zip(*phases, strict=True)
    ]
    result = op.simulate(arms, GLR, len(phases) * phase_length, runs, seed=1, workers=1, **options)
    return result[GLR].regret_mean


def iterate_statistics(history, arm_count=2):
    """Yield the statistics of all arms after each (arm, normalized reward) in `history`."""
    statistics = [arm_stats.create_empty() for _ in range(arm_count)]
    policy_state = [0.0] * GLR_DETECTOR.state_layout.get_size(arm_count)
    for arm, reward in history:
        GLR_DETECTOR.record_reward(statistics, policy_state, arm, reward, GLR_DETECTOR.parameter)
        yield statistics


def compute_split_margins(rewards):
    """Return the log-likelihood ratio of every split, minus the threshold for two arms."""
    n, split_sizes = len(rewards), np.arange(1, len(rewards))
    prefix_sums, mean = np.cumsum(rewards)[:-1], np.mean(rewards)
    before, after = prefix_sums / split_sizes, (sum(rewards) - prefix_sums) / (n - split_sizes)
    ratios = split_sizes * naive.kl(before, mean) + (n - split_sizes) * naive.kl(after, mean)
    return ratios - log(20 * n**1.5)


@pytest.mark.parametrize(("before", "after"), [(0.9, 0.1), (0.3, 0.6), (0.02, 0.2), (0.5, 0.28)])
def test_detection_is_never_earlier_than_an_exhaustive_test_nor_much_later(before, after):
    delay_ratios = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        rewards = 1.0 * (rng.random(2_500) < np.repeat([before, after], [700, 1_800]))
        for n, statistics in enumerate(iterate_statistics((0, reward) for reward in rewards), 1):
            retained_count = int(statistics[0][arm_stats.PULLS])
            if retained_count < n:
                break
        assert compute_split_margins(rewards[:n])[n - retained_count - 1] > 0
        assert arm_stats.get_mean(statistics[0]) == pytest.approx(
            rewards[n - retained_count : n].mean()
        )
        earliest_detection = next(
            m for m in range(701, n + 1) if compute_split_margins(rewards[:m]).max() > 0
        )
        delay_ratios.append((n - 700) / (earliest_detection - 700))
    assert np.median(delay_ratios) < 1.5


def test_a_change_drops_earlier_rewards_and_downweights_other_arms():
    history = [(1, 0.5)] * 100 + [(0, reward) for reward in (0.9, 0.1, 0.7) for _ in range(256)]
    *_, (changed, other) = iterate_statistics(history)
    assert arm_stats.get_mean(changed) == pytest.approx(0.7, abs=0.01)
    assert changed[arm_stats.PULLS] == pytest.approx(256, abs=8)
    assert (other[arm_stats.PULLS], arm_stats.get_mean(other)) == pytest.approx((100 * 0.2**2, 0.5))


@pytest.mark.parametrize(
    ("phases", "published_regret"),
    [
        ([(0.3, 0.5, 0.9), (0.3, 0.2, 0.9), (0.3, 0.2, 0.1), (0.7, 0.2, 0.1), (0.7, 0.5, 0.1)], 74),
        (
            [(0.4, 0.5, 0.9), (0.5, 0.4, 0.7), (0.6, 0.3, 0.5), (0.7, 0.2, 0.3), (0.8, 0.1, 0.1)],
            113,
        ),
    ],
)
def test_regret_is_lower_than_in_bessons_thesis(phases, published_regret):
    assert simulate_mean_regret(phases, 1_000) < published_regret


def test_a_rise_in_an_abandoned_arm_is_detected():
    assert simulate_mean_regret([(0.6, 0.1), (0.6, 0.95)], 10_000) < 0.15 * 10_000 * 0.35


def test_stationary_regret_is_below_the_lai_robbins_rate():
    lai_robbins = 0.1 / naive.kl(0.8, 0.9) * log(10_000)
    assert simulate_mean_regret([(0.9, 0.8)], 10_000) < lai_robbins


def test_forced_exploration_is_one_pull_even_with_delayed_rewards():
    assert simulate_mean_regret([(0.9, 0.1)], 20_000, delay=200) < 300


def run_rounds(bandit, rng, rates, round_count, conversions_only=False):
    chosen_arms = []
    for _ in range(round_count):
        decision = bandit.select()
        chosen_arms.append(decision.arm)
        converted = rng.random() < rates[decision.arm]
        if converted or not conversions_only:
            bandit.reward(decision.id, float(converted))
    return chosen_arms


@pytest.mark.parametrize("spec", [GLR, "kl-ucb:window=200", "auto:discount=0.99"])
def test_a_stored_bandit_tracks_a_change_across_a_restart(spec, tmp_path):
    def get_choices(store):
        rng, bandit = random.Random(1), op.Bandit(["a", "b"], spec, seed=1, store=store)
        with bandit.batch():
            chosen_arms = run_rounds(bandit, rng, {"a": 0.9, "b": 0.5}, 500)
            chosen_arms += run_rounds(bandit, rng, {"a": 0.1, "b": 0.5}, 3)
        if store:
            bandit.close()
            bandit = op.Bandit(store=store)
        with bandit, bandit.batch():
            return chosen_arms + run_rounds(bandit, rng, {"a": 0.1, "b": 0.5}, 400)

    chosen_arms = get_choices(tmp_path / "live.db")
    assert chosen_arms == get_choices(None)
    assert chosen_arms[300:500].count("a") > 150 and chosen_arms[-200:].count("b") > 150


def test_live_state_does_not_grow_and_accepts_new_arms():
    rng, bandit = random.Random(1), op.Bandit(["a", "b"], GLR, seed=1)

    def get_state_size():
        return len(json.loads(bandit.export_state())["state"]["recall"]["notes"])

    run_rounds(bandit, rng, {"a": 0.5, "b": 0.2}, 10)
    initial_size = get_state_size()
    run_rounds(bandit, rng, {"a": 0.5, "b": 0.2}, 2_000)
    assert get_state_size() == initial_size
    bandit.add_arm("c")
    assert run_rounds(bandit, rng, {"a": 0.5, "b": 0.2, "c": 0.9}, 200).count("c") > 180


def test_conversions_alone_find_the_better_arm():
    bandit, rates = op.Bandit(["a", "b"], GLR, seed=1), {"a": 0.06, "b": 0.02}
    assert (
        Counter(run_rounds(bandit, random.Random(1), rates, 5_000, conversions_only=True))["a"]
        > 4_000
    )


@needs_shared
def test_on_a_real_trace_the_reward_exceeds_that_of_the_better_link():
    path = SHARED / "data" / "wifi_vs_cellular_scenario3a.csv"
    assert op.replay(path, GLR, seed=1, workers=1)[GLR].value > 3.56
