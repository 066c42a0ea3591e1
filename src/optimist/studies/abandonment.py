"""The fraction of runs in which a policy almost stops pulling the best arm."""

import numpy as np
from numpy.typing import NDArray

from optimist.environments.problem import MEAN, Problem
from optimist.maths import risk
from optimist.studies.objectives import Estimate


def compute_abandonment_threshold(arm_count: int) -> float:
    """Return the fraction of a run's pulls below which the best arms count as abandoned."""
    return min(0.05, 0.5 / arm_count)


def compute_best_arm_mask(
    problem: Problem, seed: int, run_count: int, minimize: bool
) -> NDArray[np.bool_] | None:
    """Return which arms are best, or None if the best arm may change from round to round.

    The mask has a row for each run if the arms are random, and otherwise a single row.
    """
    if problem.changing or problem.reward_table:
        return None
    row_count = run_count if problem.random else 1
    chunk_size = 1 + 2**16 // len(problem.arms)
    masks = []
    for start in range(0, row_count, chunk_size):
        runs = range(start, min(start + chunk_size, row_count))
        means = problem.get_segment_tables(seed, runs)[:, :, MEAN]
        masks.append(means == (np.min if minimize else np.max)(means, axis=1, keepdims=True))
    return np.concatenate(masks)


def estimate_abandoned_rate(
    pulls: NDArray[np.integer], best_arm_mask: NDArray[np.bool_]
) -> Estimate:
    """Return the fraction of runs that abandoned the best arms. `pulls` has shape (runs, arms)."""
    min_pulls = compute_abandonment_threshold(pulls.shape[1]) * pulls.sum(axis=1)
    is_abandoned = pulls.sum(axis=1, where=best_arm_mask) < min_pulls
    return Estimate(float(is_abandoned.mean()), risk.standard_error(is_abandoned))
