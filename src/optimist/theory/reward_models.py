"""One-parameter reward families, for divergence-based bounds and stopping rules.

Means are of normalised rewards, so Poisson and exponential means are negative under `minimize`.
"""

from collections.abc import Callable
from math import log, log1p, sqrt
from typing import NamedTuple

from optimist.maths.divergence import bernoulli_kl, exponential_kl, poisson_kl
from optimist.policies.problem_spec import RewardKind

_PEELING_RATIO = 1.1
"""Peeling splits the pull counts into geometric slices with this ratio."""


class RewardModel(NamedTuple):
    reward_kind: RewardKind
    divergence: Callable[[float, float], float]
    variance: Callable[[float], float]
    """Maps a mean to the variance of a reward with that mean."""
    threshold: Callable[[float, float, float], float]
    """Maps two arms' pull counts and a level to a stopping threshold. Under any sampling rule, the
    sum over both arms of pulls * divergence(sample mean, true mean), counting deviations in a given
    direction, ever exceeds the threshold with probability at most exp(-level)."""


def _compute_beta_threshold(first_pulls: float, second_pulls: float, level: float) -> float:
    """Use Beta(1/2, 1/2) mixtures (Garivier and Kaufmann 2016).

    After N pulls, the maximum likelihood is at most 2 sqrt(N) times the mixture's likelihood.
    """
    return level + log(4 * sqrt(first_pulls * second_pulls))


def _compute_normal_threshold(first_pulls: float, second_pulls: float, level: float) -> float:
    """Use normal mixtures, whose log-likelihood ratio is N/(N + 1) N d - ln(N + 1)/2."""
    penalty = log((first_pulls + 1) * (second_pulls + 1)) / 2
    return (level + penalty) * (1 + 1 / min(first_pulls, second_pulls))


def _compute_slice_penalty(pulls: float) -> float:
    """Return ln(1 / the share of the error probability) of the slice that contains `pulls`."""
    slice_index = int(log(pulls) / log(_PEELING_RATIO))
    return log((slice_index + 60) * (slice_index + 61) / 60)


def _compute_peeling_threshold(first_pulls: float, second_pulls: float, level: float) -> float:
    """Use peeling, which holds for any exponential family.

    Within a slice, N d / _PEELING_RATIO has a tail of at most exp(-x). The sum of two such terms
    has the tail (1 + x) exp(-x), and the result is an upper bound on the inverse of that tail.
    """
    total_level = level + _compute_slice_penalty(first_pulls) + _compute_slice_penalty(second_pulls)
    return _PEELING_RATIO * (total_level + log1p(total_level + sqrt(2 * total_level)))


BERNOULLI = RewardModel(
    "unit", bernoulli_kl, lambda mean: mean * (1 - mean), _compute_beta_threshold
)
"""Valid for any rewards in [0, 1]."""
NORMAL = RewardModel(
    "known-sd", lambda p, q: (p - q) ** 2 / 2, lambda mean: 1.0, _compute_normal_threshold
)
POISSON = RewardModel(
    "non-negative",
    lambda p, q: poisson_kl(abs(p), abs(q)),
    lambda mean: abs(mean),
    _compute_peeling_threshold,
)
EXPONENTIAL = RewardModel(
    "non-negative", exponential_kl, lambda mean: mean * mean, _compute_peeling_threshold
)
