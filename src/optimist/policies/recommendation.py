"""The arm to keep, as opposed to the arm to play next."""

from math import inf

from optimist.maths import arm_stats
from optimist.policies.forgetting.strategies import StatisticsByArm


def recommend_arm(statistics: StatisticsByArm) -> int:
    """Return the arm to keep if this is the last round: the highest mean, then the most pulls."""
    best_arm, best_mean, best_pulls = 0, -inf, 0.0
    for arm in range(len(statistics)):
        mean, pulls = arm_stats.get_mean(statistics[arm]), statistics[arm][arm_stats.PULLS]
        if pulls > 0 and (mean > best_mean or (mean == best_mean and pulls > best_pulls)):
            best_arm, best_mean, best_pulls = arm, mean, pulls
    return best_arm
