"""Pull one arm of a `Ranking` many times: in a bulk draw if possible, otherwise one at a time."""

from optimist.compiler.machine import allocate_stack_floats
from optimist.environments.arms.families import (
    MIN_BULK_PULLS,
    BulkDraw,
    FloatArray,
    normalize_reward,
)
from optimist.environments.problem import FAMILY_INDEX, HIGH, LOW, A, B
from optimist.maths import arm_stats
from optimist.maths.arm_stats import FIELD_COUNT
from optimist.simulation.engines import hooks
from optimist.simulation.engines.kernel_io import KernelInput, derive_reward_key
from optimist.simulation.engines.ranking import (
    LAST_VALID_ROUND,
    MAX_REWARD,
    MIN_REWARD,
    Ranking,
    update_score_inputs,
)

_MAX_SINGLE_DRAWS = 1 << 16
"""The most rewards to draw one at a time between two polls for a stop request."""


def pull_arm(
    inputs: KernelInput,
    ranking: Ranking,
    arm_row: FloatArray,
    reward_stream: int,
    arm: int,
    max_pulls: int,
) -> int:
    """Pull `arm` up to `max_pulls` times, and return the number of pulls made."""
    statistics, scalars = ranking.arm_statistics[arm], ranking.scalars
    data, reward_transform = inputs.recorded_data, inputs.reward_transform
    first_pull_index = int(statistics[arm_stats.PULLS])
    family_index, a, b = arm_row[FAMILY_INDEX], arm_row[A], arm_row[B]
    if (
        max_pulls >= MIN_BULK_PULLS
        and inputs.allows_bulk_draws
        and _preserves_spread(inputs, ranking, arm_row)
    ):
        key = derive_reward_key(reward_stream, arm, first_pull_index)
        request = BulkDraw(
            key, float(max_pulls), a, b, data, reward_transform, hooks.uses_variance()
        )
        if hooks.draw_rewards(family_index, statistics, request):
            update_score_inputs(ranking, arm)
            return max_pulls
    local_statistics = allocate_stack_floats(FIELD_COUNT)  # a copy that can stay in registers
    for field in range(FIELD_COUNT):
        local_statistics[field] = statistics[field]
    pull_count = 0
    while pull_count < min(max_pulls, _MAX_SINGLE_DRAWS):
        pull_index = first_pull_index + pull_count
        key = derive_reward_key(reward_stream, arm, pull_index)
        reward = hooks.draw_reward(family_index, key, pull_index, a, b, data)
        normalized_reward = normalize_reward(reward, reward_transform)
        arm_stats.add_reward(local_statistics, normalized_reward, 1.0)
        pull_count += 1
        if hooks.uses_spread() and not (
            scalars[MIN_REWARD] <= normalized_reward <= scalars[MAX_REWARD]
        ):
            scalars[MIN_REWARD] = min(scalars[MIN_REWARD], normalized_reward)
            scalars[MAX_REWARD] = max(scalars[MAX_REWARD], normalized_reward)
            scalars[LAST_VALID_ROUND] = -1.0  # a new spread changes every index
            break
    for field in range(FIELD_COUNT):
        statistics[field] = local_statistics[field]
    update_score_inputs(ranking, arm)
    return pull_count


def _preserves_spread(inputs: KernelInput, ranking: Ranking, arm_row: FloatArray) -> bool:
    """Whether no reward of this arm could change the formula's `spread` input."""
    if not hooks.uses_spread():
        return True
    low = normalize_reward(arm_row[LOW], inputs.reward_transform)
    high = normalize_reward(arm_row[HIGH], inputs.reward_transform)  # below `low` if minimizing
    min_reward, max_reward = ranking.scalars[MIN_REWARD], ranking.scalars[MAX_REWARD]
    return bool(min_reward <= min(low, high) and max(low, high) <= max_reward)
