"""Hoeffding LUCB (Kalyanakrishnan et al. 2012), the baseline for `identify`."""

import numpy as np


def simulate_lucb_pulls(means, run_count, seed, error_probability=0.05):
    """Return the pull count at which each run stops.

    The runs advance in lockstep, and a step adds 0.2% to a run's pull count.
    """
    rng, means, rows = np.random.default_rng(seed), np.array(means), np.arange(run_count)
    pulls = np.ones((run_count, len(means)), int)
    successes, is_running = rng.binomial(pulls, means), np.ones(run_count, bool)
    while is_running.any():
        t = pulls.sum(axis=1)
        radius = np.sqrt(
            np.log(1.25 * len(means) / error_probability * t**4.0)[:, None] / (2 * pulls)
        )
        upper, leader = successes / pulls + radius, (successes / pulls).argmax(axis=1)
        upper[rows, leader] = -np.inf
        is_running &= (successes / pulls - radius)[rows, leader] < upper.max(axis=1)
        batch_size = is_running * (1 + t // 1000)
        for arm in (leader, upper.argmax(axis=1)):
            pulls[rows, arm] += batch_size
            successes[rows, arm] += rng.binomial(batch_size, means[arm])
    return pulls.sum(axis=1)
