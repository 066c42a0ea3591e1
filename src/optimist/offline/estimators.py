"""`Estimate`, its confidence interval, and the importance-weighted estimators of fixed policies."""

from collections.abc import Mapping
from math import inf, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from optimist.offline.pull_log import FloatArray, PullLog


class Estimate(NamedTuple):
    """The estimated value of one policy on a log."""

    policy: str
    value: float
    """The mean reward per round."""
    lower: float
    upper: float
    method: str
    """"snips" for a fixed policy; "exact", "rejection" or "weighted" for a learning policy."""
    rounds: int
    """The number of rounds on which the policy was evaluated."""
    effective_sample_size: float
    ips: float | None
    snips: float | None
    shares: Mapping[str, float]
    """The fraction of the policy's pulls that went to each arm."""


def compute_interval(
    log: PullLog, mean: float, variance: float, effective_size: float, confidence: float
) -> tuple[float, float]:
    """Return a confidence interval around `mean`, an estimator whose variance is `variance`.

    For binary rewards it is Korn and Graubard's: the exact binomial interval for the number of
    trials that would give this variance. Unlike Student's, it holds when successes are rare.
    """
    tail_probability = (1 - confidence) / 2
    if log.is_binary:
        trials = effective_size
        if variance > 0 and 0 < mean < 1:
            trials = min(effective_size, mean * (1 - mean) / variance)
        successes, failures = mean * trials, (1 - mean) * trials
        lower = betaincinv(successes, failures + 1, tail_probability) if successes > 0 else 0.0
        upper = betaincinv(successes + 1, failures, 1 - tail_probability) if failures > 0 else 1.0
        return float(lower), float(upper)
    radius = inf
    if effective_size > 1:
        t_quantile = float(stdtrit(effective_size - 1, 1 - tail_probability))
        radius = t_quantile * sqrt(variance * effective_size / (effective_size - 1))
    low, high = log.table_summary.reward_range or (-inf, inf)
    return max(low, mean - radius), min(high, mean + radius)


def estimate_fixed_policy(
    label: str, log: PullLog, shares: FloatArray, confidence: float
) -> Estimate:
    """Estimate a policy that selects arm i with probability `shares[i]` in every round."""
    weights = shares[log.arms] / log.propensities
    return _estimate_from_weights(label, log, weights, shares, confidence)


def estimate_logging_policy(log: PullLog, confidence: float) -> Estimate:
    """Estimate the policy that produced `log`, for which every importance weight is 1."""
    shares = np.array([totals.pulls for totals in log.table_summary.arms.values()]) / len(log.arms)
    return _estimate_from_weights("the log", log, np.ones(len(log.arms)), shares, confidence)


def _estimate_from_weights(
    label: str, log: PullLog, weights: FloatArray, shares: FloatArray, confidence: float
) -> Estimate:
    """Compute IPS and SNIPS. A pull's weight is its probability under the policy / propensity."""
    weight_sum, weighted_reward_sum = float(weights.sum()), float(weights @ log.rewards)
    snips = weighted_reward_sum / weight_sum
    residuals = log.rewards - snips
    residuals *= weights
    if log.round_count < len(residuals):  # the cells of one round are correlated, so sum them
        residuals = np.bincount(log.round_indices, residuals)
    variance = float(residuals @ residuals) / weight_sum**2
    effective_size = weight_sum**2 / float(weights @ weights)
    interval_size = effective_size if log.is_binary else min(effective_size, log.round_count)
    lower, upper = compute_interval(log, snips, variance, interval_size, confidence)
    return Estimate(
        policy=label,
        value=snips,
        lower=lower,
        upper=upper,
        method="snips",
        rounds=log.round_count,
        effective_sample_size=effective_size,
        ips=weighted_reward_sum / len(weights),
        snips=snips,
        shares=dict(zip(log.table_summary.arms, shares.tolist(), strict=True)),
    )
