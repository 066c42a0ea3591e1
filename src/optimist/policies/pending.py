"""How a decision counts while its reward is pending, in simulation and in live use.

It counts as a pull that earned the worst reward until the real one arrives. That spreads traffic
while nothing is known, and it is the truth for users who report only conversions.
"""

from math import inf

from optimist.maths import arm_stats


def get_imputed_reward(worst_reward: float, min_reward: float) -> float:
    """Return the worst possible reward, or if there is none, the lowest so far."""
    return worst_reward if worst_reward > -inf else min_reward if min_reward < inf else 0.0


def compute_moments(
    statistics: arm_stats.ArmStatistics, pending_count: float, imputed_reward: float
) -> tuple[float, float, float]:
    """Return the mean, pulls and variance, with `pending_count` more pulls of `imputed_reward`."""
    rewarded_count = statistics[arm_stats.PULLS]
    mean, variance = arm_stats.get_mean(statistics), arm_stats.get_variance(statistics)
    if pending_count == 0:
        return mean, rewarded_count, variance
    pulls = rewarded_count + pending_count
    share, gap = rewarded_count / pulls, mean - imputed_reward
    combined_mean = (arm_stats.get_total(statistics) + pending_count * imputed_reward) / pulls
    return combined_mean, pulls, share * (variance + (1 - share) * gap * gap)
