"""The input and output of an engine, and the functions that engines share to access them."""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.compiler.machine import read_shared
from optimist.environments.arms.families import FloatArray
from optimist.environments.problem import MEAN
from optimist.maths import arm_stats
from optimist.maths.keys import branch
from optimist.policies.problem_spec import RewardTransform
from optimist.policies.recommendation import recommend_arm

type IntArray = NDArray[np.int64]

FINISHED, STOPPED, NOT_A_NUMBER = 0, 1, 2
"""The status codes that an engine returns."""
REGRET, REALISED_REGRET, BEST_PLAYS = 0, 1, 2
"""The indices of the curves in `KernelOutput.curves`."""


class KernelInput(NamedTuple):
    seed: int
    first_run: int
    segment_tables: FloatArray
    """`Problem.get_segment_tables` for these runs. If no arm changes, row i of a table is arm i."""
    recorded_data: FloatArray
    """`Problem.data`."""
    checkpoints: IntArray
    """The ascending round counts at which curves are recorded; the last is the horizon."""
    parameters: tuple[float, ...]
    reward_transform: RewardTransform
    has_unit_rewards: bool
    """Whether the policy assumes that normalized rewards lie in [0, 1]."""
    allows_bulk_draws: bool
    """Whether the skip-ahead engine may draw many rewards at once."""
    delay: int
    batch_size: int


class KernelOutput(NamedTuple):
    pulls: IntArray
    """Shape (runs, arms)."""
    recommended_arms: NDArray[np.int32]
    """The arm that each run recommends at the horizon."""
    curves: FloatArray
    """Shape (3, runs, checkpoints)."""
    control_flags: IntArray
    """Two integers shared with the caller: a stop request, and the count of rounds completed."""


def should_stop(output: KernelOutput, completed_rounds: int) -> bool:
    """Publish `completed_rounds` as progress, and return whether a stop was requested."""
    output.control_flags[1] = completed_rounds
    return read_shared(output.control_flags) != 0


def get_table_index(inputs: KernelInput, run: int) -> int:
    """Return the index of `run` in `segment_tables`. An inner function cannot return the view."""
    return run if len(inputs.segment_tables) > 1 else 0


def derive_reward_key(reward_stream: int, arm: int, pull_index: int) -> int:
    """Key a reward by arm and pull, so that every policy and engine draws the same rewards."""
    return branch(branch(reward_stream, arm), pull_index)


def find_optimal_mean(inputs: KernelInput, arm_table: FloatArray) -> float:
    """Return the best true mean among fixed arms, in the user's units."""
    sign, best = (1.0 if inputs.reward_transform.step > 0 else -1.0), -inf
    for arm in range(len(arm_table)):
        best = max(best, sign * arm_table[arm, MEAN])
    return sign * best


def record_checkpoint(
    inputs: KernelInput,
    output: KernelOutput,
    run: int,
    checkpoint_index: int,
    arm_statistics: FloatArray,
    optimal_mean: float,
) -> None:
    """Compute one point of each curve from a run's statistics. The arms must be fixed."""
    arm_table = inputs.segment_tables[get_table_index(inputs, run)]
    transform = inputs.reward_transform
    regret = total_reward = best_plays = 0.0
    for arm in range(len(arm_table)):
        pulls, gap = arm_statistics[arm, arm_stats.PULLS], abs(optimal_mean - arm_table[arm, MEAN])
        regret += pulls * gap
        best_plays += pulls if gap == 0 else 0.0
        total_reward += arm_stats.get_total(arm_statistics[arm])
    round_count = inputs.checkpoints[checkpoint_index]
    optimal_total = round_count * (optimal_mean - transform.zero) / transform.step
    realised_regret = (optimal_total - total_reward) * abs(transform.step)
    output.curves[REGRET, run, checkpoint_index] = regret
    output.curves[REALISED_REGRET, run, checkpoint_index] = realised_regret
    output.curves[BEST_PLAYS, run, checkpoint_index] = best_plays


def record_run_end(output: KernelOutput, run: int, arm_statistics: FloatArray) -> None:
    """Record a run's final pull counts and its recommended arm."""
    for arm in range(len(arm_statistics)):
        output.pulls[run, arm] = arm_statistics[arm, arm_stats.PULLS]
    output.recommended_arms[run] = recommend_arm(arm_statistics)
