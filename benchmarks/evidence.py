"""How often the arms' intervals miss a true mean or name a false winner, under adaptive sampling.

Nine batches in ten go to the leading arm, and the evidence is assessed after every batch.
"""

import time
from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from optimist.inference.evidence import assess_evidence
from optimist.maths import arm_stats

PATH_COUNT, PULLS_PER_PATH = 1000, 20_000


class Arm(NamedTuple):
    mean: float
    draw_rewards: Callable[[np.random.Generator, int], np.ndarray]


def make_binary_arm(p, reward=1.0):
    return Arm(p * reward, lambda rng, n: reward * (rng.random(n) < p))


def make_normal_arm(mean, sd):
    return Arm(mean, lambda rng, n: rng.normal(mean, sd, n))


def make_revenue_arm(p, sigma):
    return Arm(
        p * np.exp(sigma**2 / 2), lambda rng, n: (rng.random(n) < p) * rng.lognormal(0, sigma, n)
    )


RATING_ARM = Arm(4.2, lambda rng, n: rng.choice([3.0, 4.0, 5.0], n, p=[0.05, 0.7, 0.25]))
STEADY_ARM = make_normal_arm(1, 0.1)
CASES = {
    "Bernoulli 0.5": ([make_binary_arm(0.5)] * 2, 0, 1),
    "Bernoulli 0.02": ([make_binary_arm(0.02)] * 2, 0, 1),
    "ratings, 1 to 5": ([RATING_ARM] * 2, 1, 5),
    "no range: normal": ([make_normal_arm(0, 1)] * 2, -inf, inf),
    "no range: 0 or 10, mostly 10": ([make_binary_arm(0.9, 10)] * 2, -inf, inf),
    "no range: 2% buy, lognormal(0, 1)": ([make_revenue_arm(0.02, 1)] * 2, -inf, inf),
    "no range: 2% buy, lognormal(0, 2)": ([make_revenue_arm(0.02, 2)] * 2, -inf, inf),
    "no range: 30% buy, lognormal(0, 1)": ([make_revenue_arm(0.3, 1)] * 2, -inf, inf),
    "0 and up: 2% buy, lognormal(0, 2)": ([make_revenue_arm(0.02, 2)] * 2, 0, inf),
    "no range: steady 1, or 100 at 2%": ([STEADY_ARM, make_binary_arm(0.02, 100)], -inf, inf),
    "no range: steady 1, or 2,000 at 0.1%": ([STEADY_ARM, make_binary_arm(0.001, 2000)], -inf, inf),
}


def simulate_path(arms, low, high, rng):
    """Return whether an interval ever missed its mean, and whether a false winner was named."""
    means, statistics = [arm.mean for arm in arms], [arm_stats.create_empty() for _ in arms]
    t, has_miss, has_false_winner = 0, False, False
    while t < PULLS_PER_PATH:
        leader = max(range(len(arms)), key=lambda arm: arm_stats.get_mean(statistics[arm]))
        arm = leader if rng.random() < 0.8 else rng.integers(len(arms))
        rewards = arms[arm].draw_rewards(rng, 1 + t // 40)
        arm_stats.add_aggregate(
            statistics[arm], len(rewards), float(rewards.mean()), float(rewards.var())
        )
        t += len(rewards)
        lower_bounds, upper_bounds, winner, _ = assess_evidence(statistics, low, high)
        has_miss |= any(
            not lower <= mean <= upper
            for lower, mean, upper in zip(lower_bounds, means, upper_bounds, strict=True)
        )
        has_false_winner |= winner is not None and means[winner] <= means[1 - winner]
    return has_miss, has_false_winner


def main():
    print(f"{'Two arms':40} {'missed':>7} {'false winner':>13}   (target: at most 5%)")
    for name, case in CASES.items():
        rng = np.random.default_rng(1)
        paths = [simulate_path(*case, rng) for _ in range(PATH_COUNT)]
        miss_rate, false_winner_rate = np.mean(paths, axis=0)
        print(f"{name:40} {miss_rate:7.1%} {false_winner_rate:13.1%}", flush=True)
    success_counts = rng.integers(0, 1000, 100_000).tolist()
    statistics = [[1000.0, 0.0, count, count] for count in success_counts]
    start = time.process_time()
    assess_evidence(statistics, 0, 1)
    print(f"100,000 arms: {time.process_time() - start:.2f} s (target: about 1)")


if __name__ == "__main__":
    main()
