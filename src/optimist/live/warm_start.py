"""Past rewards, known only by their totals, as a new bandit's first statistics."""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import Any

from optimist import checks
from optimist.errors import OptimistError
from optimist.live.settings import MAX_REWARD, Settings
from optimist.live.state import State
from optimist.maths import arm_stats
from optimist.maths.arm_stats import Totals

type WarmStart = Mapping[Any, Sequence[float | None]]
"""For each arm, its `Totals`, or (pulls, mean), or (pulls, mean, variance)."""


def apply_warm_start(state: State, warm_start: WarmStart) -> None:
    if not isinstance(warm_start, Mapping):
        raise OptimistError("warm_start must map each arm to its (pulls, mean, variance).")
    if state.bound_policy.needs_reward_order:
        raise OptimistError(
            f"{state.policy.spec} needs each reward, in order, which the totals of a warm_start do "
            "not give. Report them one at a time instead."
        )
    transform = state.reward_transform
    for arm_name, values in warm_start.items():
        arm = state.get_arm_index(arm_name, "arm in warm_start")
        totals = _parse_totals(f"warm_start of {arm_name!r}", values, state.settings)
        if totals is None:
            continue
        mean, variance = transform.normalize(totals.mean), totals.variance / transform.step**2
        for statistics in (state.statistics[arm], state.final_statistics[arm]):
            arm_stats.add_aggregate(statistics, totals.pulls, mean, variance)
        extremes = [transform.normalize(end) for end in totals[3:] if end is not None]
        state.min_reward = min(state.min_reward, *extremes)
        state.max_reward = max(state.max_reward, *extremes)
        state.warm_start_pulls += int(totals.pulls)


def _parse_totals(name: str, values: object, settings: Settings) -> Totals | None:
    """Validate `values`, and estimate those that are missing. Return None if there are no pulls."""
    if not isinstance(values, tuple | list) or not 2 <= len(values) <= len(Totals._fields):
        raise OptimistError(f"The {name} must be (pulls, mean, variance), not {values!r}.")
    padded_values: list[Any] = [*values, None, None, None]
    pulls, mean, variance, lowest, highest = padded_values[:5]
    pulls = checks.parse_count(f"pulls in the {name}", pulls, 0)
    if not pulls:
        return None
    low, high = settings.reward_range
    for reward in (mean, *(end for end in (lowest, highest) if end is not None)):
        value = checks.parse_number(f"A reward in the {name}", reward, -MAX_REWARD, MAX_REWARD)
        if not low <= value <= high:
            raise OptimistError(
                f"The {name} has {reward}, outside the reward_range {low:g} to {high:g}."
            )
    mean = float(mean)
    if variance is None:
        if not settings.get_problem_spec(1).is_bounded:
            raise OptimistError(f"The {name} needs a variance, as there is no reward_range.")
        variance = (mean - low) * (high - mean)  # the maximum; exact for rewards at the two ends
    variance = checks.parse_number(f"variance in the {name}", variance, 0, MAX_REWARD**2)
    lowest = max(low, mean - sqrt(variance)) if lowest is None else float(lowest)
    highest = min(high, mean + sqrt(variance)) if highest is None else float(highest)
    tolerance = 1e-9 * abs(mean)
    if not lowest - tolerance <= mean <= highest + tolerance:
        raise OptimistError(f"The mean in the {name} must lie between its lowest and highest.")
    return Totals(pulls, mean, variance, lowest, highest)
