"""How rewards enter the statistics: kept for ever, discounted, or within a sliding window.

A strategy works with any policy that has no state of its own. Its state is `policy_state`, a flat
sequence of floats that starts as zeros, so a live bandit can store it and an engine can compile it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from optimist.errors import OptimistError
from optimist.maths import arm_stats
from optimist.maths.arm_stats import PULLS, ArmStatistics
from optimist.policies.algorithm import NO_STATE, Floats, StateLayout

MAX_WINDOW = 1_000_000

type StatisticsByArm = Any
"""A list of `ArmStatistics`, or an array with a row for each arm."""


class ForgettingStrategy(NamedTuple):
    record_reward: Callable[[StatisticsByArm, Floats, int, float, float], None]
    """(statistics, policy_state, arm, reward, parameter). Any arm's statistics may change."""
    get_time: Callable[[Floats, int, float, float], float]
    """(policy_state, arm, t, pending_count): the `t` that the arm's formula sees."""
    state_layout: StateLayout = NO_STATE
    parameter: float = 0.0
    reward_slice: slice = slice(0)
    """The items of `policy_state` that are rewards, and so change with the reward transform."""


def _keep_reward(
    statistics: StatisticsByArm, policy_state: Floats, arm: int, reward: float, parameter: float
) -> None:
    arm_stats.add_reward(statistics[arm], reward, 1.0)


def _get_total_time(policy_state: Floats, arm: int, t: float, pending_count: float) -> float:
    return t


NO_FORGETTING = ForgettingStrategy(_keep_reward, _get_total_time)

_TOTAL_WEIGHT, _CURSOR, _RING_BUFFER = range(3)
"""Indices in `policy_state`. A window's ring buffer holds (arm, reward) pairs."""


def get_remembered_time(policy_state: Floats, arm: int, t: float, pending_count: float) -> float:
    """Return the time under a strategy whose first item is the weight of all that it remembers."""
    total_weight: float = policy_state[_TOTAL_WEIGHT]
    return max(1.0, total_weight + pending_count)


def _record_discounted(
    statistics: StatisticsByArm, policy_state: Floats, arm: int, reward: float, discount: float
) -> None:
    for other_arm in range(len(statistics)):
        # A weight this small has no effect, and its square would underflow.
        is_negligible = statistics[other_arm][PULLS] * discount <= 1e-100
        arm_stats.scale_weight(statistics[other_arm], 0.0 if is_negligible else discount)
    # The new reward becomes the origin: sums taken from a long-forgotten one would cancel.
    row = statistics[arm]
    pulls, mean, variance = row[PULLS], arm_stats.get_mean(row), arm_stats.get_variance(row)
    arm_stats.scale_weight(row, 0.0)
    arm_stats.add_reward(row, reward, 1.0)
    arm_stats.add_aggregate(row, pulls, mean, variance)
    policy_state[_TOTAL_WEIGHT] = policy_state[_TOTAL_WEIGHT] * discount + 1


def _record_in_window(
    statistics: StatisticsByArm, policy_state: Floats, arm: int, reward: float, window: float
) -> None:
    cursor = policy_state[_CURSOR]
    slot = _RING_BUFFER + 2 * int(cursor)
    is_precise = policy_state[_TOTAL_WEIGHT] < window or _remove_reward(
        statistics[int(policy_state[slot])], policy_state[slot + 1]
    )
    arm_stats.add_reward(statistics[arm], reward, 1.0)
    policy_state[slot], policy_state[slot + 1] = arm, reward
    policy_state[_CURSOR] = cursor + 1 if cursor + 1 < window else 0.0
    policy_state[_TOTAL_WEIGHT] = min(window, policy_state[_TOTAL_WEIGHT] + 1)
    # Also at each wraparound, so that rounding errors never accumulate.
    if not is_precise or policy_state[_CURSOR] == 0:
        _recompute_statistics(statistics, policy_state, int(window))


def _remove_reward(row: ArmStatistics, reward: float) -> bool:
    """Remove `reward`. Return False if the remaining variance may be only rounding error."""
    if row[PULLS] == 1:
        arm_stats.scale_weight(row, 0.0)
        return True
    sum_of_squares = row[arm_stats.SUM_OF_SQUARES]
    arm_stats.add_reward(row, reward, -1.0)
    return bool(arm_stats.get_variance(row) * row[PULLS] >= 1e-8 * sum_of_squares)


def _recompute_statistics(statistics: StatisticsByArm, policy_state: Floats, window: int) -> None:
    for slot in range(_RING_BUFFER, _RING_BUFFER + 2 * window, 2):
        arm_stats.scale_weight(statistics[int(policy_state[slot])], 0.0)
    for slot in range(_RING_BUFFER, _RING_BUFFER + 2 * window, 2):
        arm_stats.add_reward(statistics[int(policy_state[slot])], policy_state[slot + 1], 1.0)


def choose_forgetting(
    policy_name: str, discount: float | None, window: int | None
) -> ForgettingStrategy | None:
    """Return the strategy that `discount` or `window` selects, if either is given."""
    if discount and window:
        raise OptimistError(f"Give {policy_name} either discount or window, not both.")
    if discount:
        return ForgettingStrategy(_record_discounted, get_remembered_time, StateLayout(1), discount)
    if window:
        layout, rewards = StateLayout(_RING_BUFFER + 2 * window), slice(_RING_BUFFER + 1, None, 2)
        return ForgettingStrategy(
            _record_in_window, get_remembered_time, layout, float(window), rewards
        )
    return None
