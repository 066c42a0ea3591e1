"""Reward sampling for the compiled identification kernels."""

from optimist.compiler.machine import read_shared
from optimist.environments.arms.families import MIN_BULK_PULLS, BulkDraw, normalize_reward
from optimist.environments.problem import FAMILY_INDEX, A, B
from optimist.maths import arm_stats, keys
from optimist.simulation.engines import hooks
from optimist.simulation.engines.kernel_io import derive_reward_key
from optimist.studies.best_arm.method import IdentificationInput

_STOP_CHECK_MASK = 0xFFFF
"""The stop request is read once in every 65,536 single draws."""


def pull_arm(inputs: IdentificationInput, run: int, arm: int, pull_count: int) -> None:
    """Add `pull_count` rewards to the statistics of `arm`, in one draw if its family supports it.

    Returns early on a stop request.
    """
    row = inputs.table[run if len(inputs.table) > 1 else 0, arm]
    arm_statistics, kind, a, b = inputs.statistics[run, arm], row[FAMILY_INDEX], row[A], row[B]
    reward_stream_key = keys.derive_stream_key(inputs.seed, inputs.first_run + run, keys.REWARDS)
    first_pull = int(arm_statistics[arm_stats.PULLS])
    data, reward_transform = inputs.data, inputs.reward_transform
    bulk_key = derive_reward_key(reward_stream_key, arm, first_pull)
    bulk_draw = BulkDraw(bulk_key, float(pull_count), a, b, data, reward_transform, False)
    if pull_count >= MIN_BULK_PULLS and hooks.draw_rewards(kind, arm_statistics, bulk_draw):
        return
    for pull_index in range(first_pull, first_pull + pull_count):
        if pull_index & _STOP_CHECK_MASK == _STOP_CHECK_MASK and read_shared(inputs.control_flags):
            return
        key = derive_reward_key(reward_stream_key, arm, pull_index)
        reward = hooks.draw_reward(kind, key, pull_index, a, b, data)
        arm_stats.add_reward(arm_statistics, normalize_reward(reward, reward_transform), 1.0)
