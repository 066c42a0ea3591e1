"""Policies that forget: their regret when rewards change and when they do not, and their speed.

Run it on an idle machine. `speed` or `regret` as an argument runs only that part.
"""

import random
import sys
import timeit
from functools import partial

import optimist as op

GLR = "glr-kl-ucb"
POLICIES = [GLR, "kl-ucb", "kl-ucb:window=500", "kl-ucb:discount=0.998"]
# The first two problems, and their published regrets, are from chapter 6 of Besson's thesis.
JUMPS = [(0.3, 0.5, 0.9), (0.3, 0.2, 0.9), (0.3, 0.2, 0.1), (0.7, 0.2, 0.1), (0.7, 0.5, 0.1)]
STEPS = [(0.4, 0.5, 0.9), (0.5, 0.4, 0.7), (0.6, 0.3, 0.5), (0.7, 0.2, 0.3), (0.8, 0.1, 0.1)]
TEN_LOW_MEANS = [0.1, 0.05, 0.05, 0.05, 0.02, 0.02, 0.02, 0.01, 0.01, 0.01]


def make_switching_arms(phases, phase_length):
    return [
        op.Switching({index * phase_length: mean for index, mean in enumerate(means)})
        for means in zip(*phases, strict=True)
    ]


PROBLEMS = [
    ("one arm jumps at a time", make_switching_arms(JUMPS, 1_000), 5_000, 74),
    ("all arms step together", make_switching_arms(STEPS, 1_000), 5_000, 113),
    ("a poor arm rises", make_switching_arms([(0.6, 0.1), (0.6, 0.95)], 5_000), 10_000, None),
    (
        "two arms drift across",
        [op.Drifting({0: p, 10_000: 1 - p}) for p in (0.2, 0.8)],
        10_000,
        None,
    ),
    ("no change: 0.9, 0.8", [0.9, 0.8], 10_000, None),
    ("no change: ten low arms", TEN_LOW_MEANS, 10_000, None),
]


def print_regret():
    print(f"{'Mean regret':26}" + "".join(f"{name:>23}" for name in [*POLICIES, "published GLR"]))
    for name, arms, horizon, published_regret in PROBLEMS:
        result = op.simulate(arms, POLICIES, horizon, 200, seed=2, workers=1)
        cells = [
            f"{outcome.regret_mean:.0f} +/- {outcome.regret_se:.1f}" for outcome in result.values()
        ]
        print(f"{name:26}" + "".join(f"{cell:>23}" for cell in [*cells, published_regret or ""]))


def time_simulated_round(policy, arms):
    """Return the seconds per round. With changing `arms`, KL-UCB cannot skip ahead either."""
    run_simulation = partial(op.simulate, arms, policy, 5_000, 50, seed=1, workers=1)
    return min(timeit.repeat(run_simulation, number=1, repeat=3)) / 250_000


def time_live_decision(policy):
    """Return the seconds for one decision and its reward."""
    bandit, means = op.Bandit(range(3), policy, seed=1), JUMPS[0]

    def select_and_reward():
        decision = bandit.select()
        bandit.reward(decision.id, random.random() < means[decision.arm])

    return min(timeit.repeat(select_and_reward, number=5_000, repeat=3)) / 5_000


def print_speed():
    for name, measure_seconds, target in [
        (
            "a simulated round",
            partial(time_simulated_round, arms=make_switching_arms(JUMPS, 1_000)),
            " (target 10x)",
        ),
        ("a live decision and reward", time_live_decision, ""),
    ]:
        glr_seconds, kl_ucb_seconds = measure_seconds(GLR), measure_seconds("kl-ucb")
        print(
            f"{name}: {glr_seconds * 1e6:.3g} us, "
            f"{glr_seconds / kl_ucb_seconds:.1f}x KL-UCB's{target}"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["regret", "speed"]:
        {"regret": print_regret, "speed": print_speed}[part]()
