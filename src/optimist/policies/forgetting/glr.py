"""Keeps an arm's rewards, in [0, 1], until a likelihood-ratio test finds that their mean changed.

The test looks for a split of the rewards into an older and a newer part that is far more likely
than no split. Only some splits are kept, as checkpoints: an arm's n-th reward leaves one on level
j if 2^j is the largest power of two that divides n, and a level holds its last two. So checkpoints
become sparser with age, and their number is fixed.
"""

from math import inf, log, sqrt

from optimist.maths import arm_stats
from optimist.maths.arm_stats import PULLS, ArmStatistics
from optimist.maths.divergence import bernoulli_kl
from optimist.policies.algorithm import Floats, StateLayout
from optimist.policies.forgetting.strategies import (
    ForgettingStrategy,
    StatisticsByArm,
    get_remembered_time,
)

_TOTAL_WEIGHT, _TOTAL_REWARD_COUNT, _CHANGE_COUNT, _SHARED_SIZE = range(4)
"""The shared state: rewards remembered, rewards ever recorded, and changes found."""
_LEVEL_COUNT = 20
_CHECKPOINTS_SIZE = 4 * _LEVEL_COUNT
_REWARD_COUNT, _RECENT_EXCESS, _NEXT_PROBE, _PROBE_PERIOD, _ARM_SIZE = range(
    _CHECKPOINTS_SIZE, _CHECKPOINTS_SIZE + 5
)
"""An arm's row: (pulls, total) for each checkpoint; rewards ever recorded; how far the latest ones
exceed the mean; the round of its next forced pull, and the rounds between any that follow."""
_OTHER_ARMS_WEIGHT = 0.2
"""Arms often change together, so a change in one scales the weight of the others by this."""


def _get_row_start(arm: int) -> int:
    return _SHARED_SIZE + _ARM_SIZE * arm


def _add_checkpoint(statistics: ArmStatistics, state: Floats, row_start: int) -> int:
    """Add a checkpoint after an arm's latest reward, and return its level."""
    state[row_start + _REWARD_COUNT] += 1
    number, level = int(state[row_start + _REWARD_COUNT]), 0
    while level < _LEVEL_COUNT - 1 and number & 1 == 0:
        number, level = number >> 1, level + 1
    checkpoint = row_start + 4 * level + (number & 2)
    state[checkpoint], state[checkpoint + 1] = statistics[PULLS], arm_stats.get_total(statistics)
    return level


def _find_change(
    statistics: ArmStatistics, state: Floats, row_start: int, level_count: int, arm_count: int
) -> int:
    """Return the likeliest checkpoint for a change in the lowest levels, or 0 if none passes."""
    pulls, total = statistics[PULLS], arm_stats.get_total(statistics)
    mean = arm_stats.get_mean(statistics)
    best_checkpoint, threshold = 0, log(10 * arm_count * pulls * sqrt(pulls))
    for checkpoint in range(row_start, row_start + 4 * level_count, 2):
        older_pulls, older_total = state[checkpoint], state[checkpoint + 1]
        newer_pulls, excess = pulls - older_pulls, older_total - older_pulls * mean
        # The log-likelihood ratio is at most the chi-squared statistic, which is much cheaper.
        chi_squared_limit = threshold * mean * (1 - mean) * older_pulls * newer_pulls
        if older_pulls > 0 and excess * excess * pulls > chi_squared_limit > 0:
            ratio = older_pulls * bernoulli_kl(older_total / older_pulls, mean)
            ratio += newer_pulls * bernoulli_kl((total - older_total) / newer_pulls, mean)
            if ratio > threshold:
                best_checkpoint, threshold = checkpoint, ratio
    return best_checkpoint


def _forget_before(statistics: ArmStatistics, state: Floats, row_start: int, change: int) -> None:
    older_pulls, older_total = state[change], state[change + 1]
    newer_pulls = statistics[PULLS] - older_pulls
    mean = min(max((arm_stats.get_total(statistics) - older_total) / newer_pulls, 0.0), 1.0)
    arm_stats.scale_weight(statistics, 0.0)
    # A checkpoint holds no variance, so assume the maximum.
    arm_stats.add_aggregate(statistics, newer_pulls, mean, mean * (1 - mean))
    for checkpoint in range(row_start, row_start + _CHECKPOINTS_SIZE, 2):
        state[checkpoint] -= older_pulls
        state[checkpoint + 1] -= older_total


def _reduce_weight(statistics: ArmStatistics, state: Floats, row_start: int) -> None:
    if statistics[PULLS] > 1:
        factor = max(_OTHER_ARMS_WEIGHT, 1 / statistics[PULLS])
        arm_stats.scale_weight(statistics, factor)
        for index in range(row_start, row_start + _CHECKPOINTS_SIZE):
            state[index] *= factor


def _record_reward(
    statistics: StatisticsByArm, state: Floats, arm: int, reward: float, parameter: float
) -> None:
    arm_statistics, row_start, arm_count = statistics[arm], _get_row_start(arm), len(statistics)
    arm_stats.add_reward(arm_statistics, reward, 1.0)
    state[_TOTAL_WEIGHT] += 1
    state[_TOTAL_REWARD_COUNT] += 1
    # Older checkpoints are tested less often, so that a test tries ten on average at any age.
    level_count = min(_add_checkpoint(arm_statistics, state, row_start) + 4, _LEVEL_COUNT)
    change = _find_change(arm_statistics, state, row_start, level_count, arm_count)
    if change:
        _forget_before(arm_statistics, state, row_start, change)
        state[_CHANGE_COUNT] += 1
        state[_TOTAL_WEIGHT] = 0.0
        for other_arm in range(arm_count):
            if other_arm != arm:
                _reduce_weight(statistics[other_arm], state, _get_row_start(other_arm))
            state[_TOTAL_WEIGHT] += statistics[other_arm][PULLS]
    _schedule_probe(state, row_start, reward - arm_stats.get_mean(arm_statistics), arm_count)


def _schedule_probe(state: Floats, row_start: int, excess: float, arm_count: int) -> None:
    """Without forced pulls, a rise in an arm that is no longer played would go undetected."""
    state[row_start + _RECENT_EXCESS] = 0.75 * state[row_start + _RECENT_EXCESS] + excess
    # High recent rewards may be the first sign of a rise.
    period_factor = 0.5 if state[row_start + _RECENT_EXCESS] > 0.25 else 10.0
    scale = sqrt(arm_count * state[_TOTAL_REWARD_COUNT] / (1 + state[_CHANGE_COUNT]))
    period = (2 * arm_count + period_factor * scale) // 1
    state[row_start + _NEXT_PROBE] = state[_TOTAL_REWARD_COUNT] + period
    state[row_start + _PROBE_PERIOD] = period


def _get_time(state: Floats, arm: int, t: float, pending_count: float) -> float:
    """Return infinity in a round in which the arm is due a forced pull, which lifts its bound."""
    rounds_overdue = t - state[_get_row_start(arm) + _NEXT_PROBE]
    period = state[_get_row_start(arm) + _PROBE_PERIOD]
    # For one round only, or the arm would stay due for as long as its reward is pending.
    is_due = rounds_overdue >= 0 and period > 0 and int(rounds_overdue) % int(period) == 0
    return inf if is_due else get_remembered_time(state, arm, t, pending_count)


GLR_DETECTOR = ForgettingStrategy(_record_reward, _get_time, StateLayout(_SHARED_SIZE, _ARM_SIZE))
