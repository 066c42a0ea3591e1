"""Compare `auto` with Thompson sampling on Bernoulli problems that were not used to tune it.

It takes about three minutes. Give a seed for another suite; it was tuned on seeds 1 and 2.
"""

import random
import sys
import timeit

import numpy as np
from scipy.stats import gmean

import optimist as op

HORIZONS = (10**3, 10**4, 10**5, 10**6)
ARM_COUNTS = (2, 2, 2, 2, 3, 3, 5, 5, 5, 10, 10, 10, 20, 30, 50, 100)
TARGET_RATIOS = {"auto": 0.7, "auto:anytime=true": 0.8}
MIN_RUNS_FOR_PERCENTILE = 128


def generate_problems(seed):
    """Yield (means, horizon). The best rate is uniform in log-odds; gaps are in log-odds too."""
    rng = np.random.default_rng(seed)
    for horizon in HORIZONS:
        for arm_count in ARM_COUNTS:
            best_mean = float(np.clip(1 / (1 + np.exp(-rng.uniform(-5, 5))), 0.008, 0.99))
            gap = np.exp(rng.uniform(np.log(0.03), np.log(3)))
            gap_pattern = rng.integers(4)
            gap_multiples = [
                np.ones(arm_count - 1),
                np.linspace(1, 4, arm_count - 1),
                np.r_[1, np.full(arm_count - 2, 8.0)],  # one small gap, the rest large
                rng.uniform(0.2, 5, arm_count - 1),
            ][gap_pattern]
            odds = best_mean / (1 - best_mean) * np.exp(-gap * gap_multiples)
            yield [best_mean, *np.maximum(odds / (1 + odds), 0.005).round(5).tolist()], horizon


def get_run_count(policy, arm_count, horizon):
    """Return how many runs take about a second. Only `auto` can skip ahead on a long horizon."""
    if policy != "thompson":
        return min(2048, max(15, int(4e7 / (min(horizon, 20_000) * arm_count))))
    run_count = int(min(2048, max(2, (1e8 if horizon < 10**6 else 2.6e8) / (horizon * arm_count))))
    return max(64, run_count // 64 * 64) if run_count >= 40 else min(run_count, 15)


def simulate_regrets(policy, seed):
    for means, horizon in generate_problems(seed):
        run_count = get_run_count(policy, len(means), horizon)
        yield op.simulate(means, policy, horizon, run_count, seed=seed, workers=1)[policy].regret


def print_regret_ratios(policy, policy_regrets, thompson_regrets):
    pairs = list(zip(policy_regrets, thompson_regrets, strict=True))
    ratios = np.array([regret.mean() / baseline.mean() for regret, baseline in pairs])
    percentile_ratios = [
        np.quantile(regret, 0.99) / np.quantile(baseline, 0.99)
        for regret, baseline in pairs
        if min(len(regret), len(baseline)) >= MIN_RUNS_FOR_PERCENTILE
    ]
    by_horizon = gmean(ratios.reshape(len(HORIZONS), -1), axis=1).round(2)
    print(f"{policy}, as a ratio to Thompson sampling's regret")
    print(f"  geometric mean   {gmean(ratios):.2f}  (target {TARGET_RATIOS[policy]})")
    print(f"    by horizon     {by_horizon}")
    print(f"  worst problem    {ratios.max():.2f}  (target 1.2)")
    print(
        f"  99th percentile  {gmean(percentile_ratios):.2f}  (target 1), "
        f"over {len(percentile_ratios)} problems"
    )


def time_live_decision(policy, arm_count, **options):
    """Return the microseconds for one decision and its reward."""
    bandit = op.Bandit(range(arm_count), policy, seed=1, **options)

    def select_and_reward():
        decision = bandit.select()
        bandit.reward(decision.id, random.random() < (decision.arm + 1) / (arm_count + 1))

    return min(timeit.repeat(select_and_reward, number=10_000, repeat=3)) * 100


def print_speed():
    for arm_count in (2, 10, 1_000):
        ucb1_us = time_live_decision("ucb1", arm_count)
        auto_us = time_live_decision("auto", arm_count)
        unbounded_us = time_live_decision("auto", arm_count, reward_range=None)
        print(
            f"Live, {arm_count} arms: {auto_us:.1f} us, {auto_us / ucb1_us:.1f}x UCB1's; "
            f"{unbounded_us / ucb1_us:.1f}x without a range (target 3x)"
        )


def main(seed=3):
    thompson_regrets = list(simulate_regrets("thompson", seed))
    for policy in TARGET_RATIOS:
        print_regret_ratios(policy, simulate_regrets(policy, seed), thompson_regrets)
    for policy in (*TARGET_RATIOS, "thompson"):
        delayed = op.simulate([0.6, 0.4], policy, 10_000, 1_000, seed=seed, delay=100)[policy]
        print(
            f"{policy}, arms 0.6 and 0.4, delay 100: regret {delayed.regret_mean:.1f} (target 35)"
        )
    print_speed()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
