"""Nanoseconds per pull for every policy on every arm family, with 2 to 10,000 arms, on one thread.

The first run compiles about 200 kernels. Pass policy names as arguments to time only those.
"""

import sys
import time
from math import log, sqrt

import numpy as np

import optimist as op
from optimist.policies.catalogue import CATALOGUE

FAMILIES = {
    "bernoulli": op.Bernoulli,
    "normal": op.Normal,
    "beta": lambda mean: op.Beta(4 * mean, 4 - 4 * mean),
    "uniform": lambda mean: op.Uniform(mean / 2, (1 + mean) / 2),
    "poisson": lambda mean: op.Poisson(5 * mean),
    "exponential": op.Exponential,
    "empirical": lambda mean: op.Empirical([0, 0.5, 1], [1 - mean, 0.5, mean]),
}
UNBOUNDED_FAMILIES = ("normal", "poisson", "exponential")
SIZES = [(2, 10**4), (10, 10**4), (100, 10**4), (1000, 30_000), (10_000, 30_000), (2, 10**7)]
"""Pairs of arm count and horizon."""


def custom_index(mean, pulls, t):
    return mean + sqrt(log(t) / pulls)


POLICIES = {
    **CATALOGUE,
    "custom": op.policy(custom_index),
    "custom-monotone": op.policy(monotone=True)(custom_index),
}


def configure_policy(name, family):
    """Return the policy `name` configured for `family`, or None if it does not support it."""
    policy = POLICIES[name]
    if family not in UNBOUNDED_FAMILIES:
        return policy
    if name in ("kl-ucb", "thompson"):
        return policy(family=family if name == "kl-ucb" else "normal")
    if name in ("imed", "bayes-ucb", "glr-kl-ucb", "ids", "exp3", "tsallis-inf"):
        return None
    return policy if name in ("auto", "ucb1-normal", "bootstrap") else policy(scale=1)


def measure_nanoseconds_per_pull(policy, family, arm_count, horizon):
    arms = [FAMILIES[family](mean) for mean in np.linspace(0.1, 0.9, arm_count)]
    run_count = 64 if arm_count * horizon <= 10**5 else 8 if arm_count == 100 else 1
    durations = []
    for _ in range(2):  # the first call may compile
        start = time.process_time()
        op.simulate(arms, policy, horizon, run_count, seed=1, workers=1, progress=False)
        durations.append(time.process_time() - start)
    return min(durations) / horizon / run_count * 1e9


if __name__ == "__main__":
    print(
        f"{'arms, horizon':33}",
        *(f"{f'{arm_count}, {horizon:.0e}':>13}" for arm_count, horizon in SIZES),
    )
    for name in sys.argv[1:] or POLICIES:
        for family in FAMILIES:
            if policy := configure_policy(name, family):
                durations = (measure_nanoseconds_per_pull(policy, family, *size) for size in SIZES)
                print(
                    f"{name:21}{family:12}",
                    *(f"{duration:13,.1f}" for duration in durations),
                    flush=True,
                )
