"""Change detection by Page's CUSUM test, which resets the statistics of the arm that changed.

`policy_state[0]` counts the pulls of all arms. Three fields per arm follow: the cumulative sums
that detect a rise and a fall of the mean, and the total pull count at the arm's last reset.
"""

from math import sqrt

from optimist.maths import arm_stats
from optimist.policies.algorithm import Floats, StateLayout
from optimist.policies.forgetting.strategies import ForgettingStrategy, StatisticsByArm

_TOTAL_PULLS = 0
_UPPER_SUM, _LOWER_SUM, _RESET_TIME = 1, 2, 3
_FIELDS_PER_ARM = 3
_SLACK, _MAX_Z_SCORE, _ALARM_THRESHOLD = 0.75, 3.0, 9.0
"""In standard deviations. Z-scores are clipped so that a few outliers, such as lost packets, do
not raise an alarm."""


def _record_reward(
    statistics: StatisticsByArm,
    policy_state: Floats,
    arm: int,
    normalized_reward: float,
    unused_parameter: float,
) -> None:
    """Add a reward to the statistics of `arm`, after resetting them if the test raises an alarm."""
    arm_statistics, offset = statistics[arm], _FIELDS_PER_ARM * arm
    policy_state[_TOTAL_PULLS] += 1
    if arm_statistics[arm_stats.PULLS] > 0:
        mean, pulls = arm_stats.get_mean(arm_statistics), arm_statistics[arm_stats.PULLS]
        variance = arm_stats.get_variance(arm_statistics)
        deviation = sqrt(variance + mean * mean / (pulls * pulls)) + 1e-300
        z_score = max(-_MAX_Z_SCORE, min(_MAX_Z_SCORE, (normalized_reward - mean) / deviation))
        upper_sum = max(0.0, policy_state[offset + _UPPER_SUM] + z_score - _SLACK)
        lower_sum = max(0.0, policy_state[offset + _LOWER_SUM] - z_score - _SLACK)
        if max(upper_sum, lower_sum) > _ALARM_THRESHOLD:
            arm_stats.scale_weight(arm_statistics, 0.0)
            upper_sum = lower_sum = 0.0
            policy_state[offset + _RESET_TIME] = policy_state[_TOTAL_PULLS]
        policy_state[offset + _UPPER_SUM] = upper_sum
        policy_state[offset + _LOWER_SUM] = lower_sum
    arm_stats.add_reward(arm_statistics, normalized_reward, 1.0)


def _get_effective_time(policy_state: Floats, arm: int, t: float, pending_count: float) -> float:
    """Return `t`, or the squared time since the last reset of `arm` if it has had one.

    A change is often temporary, and the faster clock makes the policy explore that arm sooner.
    """
    reset_time: float = policy_state[_FIELDS_PER_ARM * arm + _RESET_TIME]
    return (t - reset_time + 1) * (t - reset_time + 1) if reset_time else t


CUSUM_DETECTOR = ForgettingStrategy(
    _record_reward, _get_effective_time, StateLayout(1, _FIELDS_PER_ARM)
)
