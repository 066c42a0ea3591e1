"""Simultaneous confidence intervals for the arms, with the winner and the arms to drop."""

from collections.abc import Sequence
from math import inf, log, sqrt
from typing import NamedTuple

from optimist import checks
from optimist.inference.confidence_sequences import (
    compute_betting_lower_bound,
    compute_student_radius,
)
from optimist.inference.verdicts import find_droppable_arms, find_winner
from optimist.maths import arm_stats
from optimist.maths.arm_stats import PULLS, ArmStatistics

_RARE_REWARD_PROBABILITY = 0.01
"""Without a reward range, an arm with constant rewards has no finite bound until it has enough
pulls that a different reward with this probability would have occurred."""
_MIN_RARE_REWARD_COUNT = 50
"""With fewer rare rewards than this, their estimated size is inflated."""


class Evidence(NamedTuple):
    """Intervals that hold for all arms and all times simultaneously, and what they imply."""

    lower: list[float]
    upper: list[float]
    winner: int | None
    """The arm whose interval lies above every other. None if no arm's does, or with one arm."""
    droppable: list[int]
    """The arms whose interval lies below some other arm's."""


class _Moments(NamedTuple):
    pulls: float
    mean: float
    variance: float


def assess_evidence(
    statistics: Sequence[ArmStatistics], low: float, high: float, confidence: float = 0.95
) -> Evidence:
    """Compare arms whose rewards lie between `low` and `high`, where higher is better.

    With a finite `low` the lower bounds are proved for any distribution, and with a finite `high`
    the upper bounds. On an unbounded side no such proof exists: those bounds are proved for normal
    rewards, and widened heuristically for other distributions.
    """
    error_probability = 1 - checks.parse_probability("confidence", confidence)
    samples = [_get_moments(arm_statistics) for arm_statistics in statistics]
    level = log(max(len(samples), 1) / error_probability)
    lower = _compute_lower_bounds(samples, low, high, level)
    negated_samples = [_Moments(pulls, -mean, variance) for pulls, mean, variance in samples]
    upper = [0.0 - bound for bound in _compute_lower_bounds(negated_samples, -high, -low, level)]
    return Evidence(lower, upper, find_winner(lower, upper), find_droppable_arms(lower, upper))


def _get_moments(arm_statistics: ArmStatistics) -> _Moments:
    return _Moments(
        float(arm_statistics[PULLS]),
        float(arm_stats.get_mean(arm_statistics)),
        float(arm_stats.get_variance(arm_statistics)),
    )


def _compute_lower_bounds(
    samples: list[_Moments], low: float, high: float, level: float
) -> list[float]:
    """Return each arm's lower bound. `level` is two-sided: it also covers the upper bound."""
    if low == -inf:
        return _compute_heuristic_lower_bounds(samples, high, level)
    one_sided_level = level + log(2)
    return [
        low + compute_betting_lower_bound(pulls, mean - low, variance, one_sided_level)
        if pulls > 0
        else low
        for pulls, mean, variance in samples
    ]


def _compute_heuristic_lower_bounds(
    samples: list[_Moments], high: float, level: float
) -> list[float]:
    """Return each arm's lower bound for rewards that are unbounded below.

    The sample variance is too low until an arm's rare rewards occur. So each arm's variance is
    raised to at least the pooled variance, and skewed rewards get a margin for more rare values.
    """
    pulled_samples = [sample for sample in samples if sample.pulls > 0]
    pooled = _pool_moments(pulled_samples) if pulled_samples else None
    if pooled is None or pooled.variance == 0:
        return [-inf] * len(samples)
    max_reward = 0.0 if high == inf and _is_zero_inflated(pulled_samples, pooled) else high
    pooled_deviation = _compute_rare_deviation(pooled, max_reward)
    rare_count = pooled.pulls * pooled.variance / (pooled.variance + pooled_deviation**2)
    inflation = max(1.0, _MIN_RARE_REWARD_COUNT / rare_count) if pooled_deviation else 1.0

    def compute_bound(sample: _Moments) -> float:
        pulls, mean, variance = sample
        if pulls <= 0 or (_is_constant(sample) and pulls * _RARE_REWARD_PROBABILITY < level):
            return -inf
        radius = compute_student_radius(pulls, level) * sqrt(max(variance, pooled.variance))
        deviation = max(_compute_rare_deviation(sample, max_reward), pooled_deviation)
        return mean - radius - 2 * inflation * deviation * level / pulls

    return [compute_bound(sample) for sample in samples]


def _pool_moments(samples: list[_Moments]) -> _Moments:
    """Combine the arms. The variance is within arms, or between arms if every arm is constant."""
    pulls = sum(sample.pulls for sample in samples)
    mean = sum(sample.pulls * sample.mean for sample in samples) / pulls
    if all(map(_is_constant, samples)):
        sum_of_squared_deviations = sum(
            sample.pulls * (sample.mean - samples[0].mean) ** 2 for sample in samples
        )
    else:
        sum_of_squared_deviations = sum(sample.pulls * sample.variance for sample in samples)
    return _Moments(pulls, mean, sum_of_squared_deviations / pulls)


def _is_constant(sample: _Moments) -> bool:
    """Return whether the rewards differ by no more than rounding error."""
    return sqrt(sample.variance) <= 1e-14 * abs(sample.mean)


def _is_zero_inflated(samples: list[_Moments], pooled: _Moments) -> bool:
    """Return whether the moments are those of rewards that are mostly 0 and otherwise negative."""
    return pooled.variance > 4 * pooled.mean**2 and all(
        mean <= 0 and variance <= pulls * mean**2 for pulls, mean, variance in samples
    )


def _compute_rare_deviation(sample: _Moments, max_reward: float) -> float:
    """Return how far below the mean some reward must lie, if none exceeds `max_reward`."""
    return sample.variance / (max_reward - sample.mean) if max_reward > sample.mean else 0.0
