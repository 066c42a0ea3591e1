"""The compiled loop that replays a learning policy on a log whose pulls are grouped by arm.

In order, a choice takes its arm's first pull after the last round used, which rejects the rounds
in between. Shuffled, it draws one of its arm's pulls at random. A run ends at the horizon, or
when the selected arm has no pulls left.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.compiler.machine import read_shared
from optimist.maths import keys
from optimist.offline.pull_log import FloatArray, IntArray
from optimist.policies.problem_spec import RewardTransform
from optimist.simulation.engines.compiled_agent import (
    CompiledAgent,
    get_probability,
    record_reward,
    reset_agent,
    select_arm,
)
from optimist.simulation.engines.kernel_io import FINISHED, NOT_A_NUMBER, STOPPED

ROUND_COUNT, SUM_W, SUM_WX, SUM_WW, SUM_WWX, SUM_WWXX = range(6)
"""The columns of `ReplayOutput.run_sums`: the sums of 1, w, w x, w^2, w^2 x and (w x)^2, where w
is a pull's weight and x is its reward minus `LoggedPullsByArm.reward_offset`."""
RUN_SUM_COUNT = 6
_RESAMPLING_RADIUS = 10
"""In order, a reward is resampled from this many pulls of its arm on either side."""


class LoggedPullsByArm(NamedTuple):
    """A log's pulls, stably sorted by arm."""

    arm_starts: IntArray
    """The pulls of arm i have the indices `arm_starts[i]` up to `arm_starts[i + 1]`."""
    rewards: FloatArray
    round_indices: IntArray
    acceptance_ratios: FloatArray
    """Shuffled, a pull is accepted with this probability. A ratio above 1 is the pull's weight."""
    mean_weights: FloatArray
    """The mean weight of each arm's accepted pulls."""
    reward_offset: float
    """Subtracted from the rewards, so that sums of squares keep their precision."""
    in_order: bool
    horizon: int


class ReplayOptions(NamedTuple):
    reward_transform: RewardTransform
    seed: int
    first_run: int
    resample: bool
    """Draw rewards with replacement, to estimate the variation between logs like this one."""


class ReplayOutput(NamedTuple):
    run_sums: FloatArray
    """Shape (run count, RUN_SUM_COUNT)."""
    pull_counts: NDArray[np.int64]
    """By arm, summed over all runs."""
    period_sums: FloatArray
    """Shape (2, period count): the weighted reward and the weight, summed over all runs."""


def _find_next_pull(
    pulls: LoggedPullsByArm, cursors: NDArray[np.int64], arm: int, last_round: int
) -> int:
    """Return the index of the arm's first pull after `last_round`, or -1 if there is none."""
    pull_index, end = int(cursors[arm]), pulls.arm_starts[arm + 1]
    while pull_index < end and pulls.round_indices[pull_index] <= last_round:
        pull_index += 1
    cursors[arm] = pull_index
    return pull_index if pull_index < end else -1


def _draw_pull(
    pulls: LoggedPullsByArm,
    cursors: NDArray[np.int64],
    permutation: NDArray[np.int64],
    arm: int,
    key: int,
    resample: bool,
) -> int:
    """Return the index of a random pull of the arm, or -1 if it has none left.

    Rejection sampling by `acceptance_ratios` removes the bias of the logging policy.
    """
    start, end = pulls.arm_starts[arm], pulls.arm_starts[arm + 1]
    while cursors[arm] < end:
        cursor = cursors[arm]
        cursors[arm] += 1
        if resample:
            pull_index = int(start) + int(keys.uniform(key) * (end - start))
        else:  # one step of a Fisher-Yates shuffle
            swap_index = cursor + int(keys.uniform(key) * (end - cursor))
            pull_index = int(permutation[swap_index])
            permutation[swap_index], permutation[cursor] = permutation[cursor], pull_index
        if keys.uniform(keys.branch(key, 0)) < pulls.acceptance_ratios[pull_index]:
            return pull_index
        key = keys.branch(key, 1)
    return -1


def _draw_nearby_pull(pulls: LoggedPullsByArm, arm: int, pull_index: int, key: int) -> int:
    """Return the index of a random pull of the same arm from about the same time."""
    start = max(pulls.arm_starts[arm], pull_index - _RESAMPLING_RADIUS)
    end = min(pulls.arm_starts[arm + 1], pull_index + _RESAMPLING_RADIUS + 1)
    return int(start + int(keys.uniform(key) * (end - start)))


def _replay_run(
    pulls: LoggedPullsByArm,
    options: ReplayOptions,
    output: ReplayOutput,
    control_flags: NDArray[np.int64],
    run: int,
    agent: CompiledAgent,
    cursors: NDArray[np.int64],
    permutation: NDArray[np.int64],
) -> int:
    choice_stream_key = keys.derive_stream_key(options.seed, options.first_run + run, keys.CHOICES)
    reward_stream_key = keys.derive_stream_key(options.seed, options.first_run + run, keys.REWARDS)
    sums, last_round, arm_count = output.run_sums[run], -1, len(cursors)
    periods_per_round = output.period_sums.shape[1] / pulls.horizon
    reset_agent(agent)
    for arm in range(arm_count):
        cursors[arm] = pulls.arm_starts[arm]
    for t in range(pulls.horizon):
        if t * arm_count & 0xFFFF < arm_count:  # once in 65,536 score evaluations
            control_flags[1] = run * pulls.horizon + t
            if read_shared(control_flags):
                return STOPPED
        choice_key = keys.branch(choice_stream_key, t)
        arm = select_arm(agent, t, 0, choice_key)
        if arm < 0:
            return NOT_A_NUMBER
        reward_key, weight = keys.branch(reward_stream_key, t), 1.0
        if pulls.in_order:
            pull_index = _find_next_pull(pulls, cursors, arm, last_round)
        else:
            pull_index = _draw_pull(pulls, cursors, permutation, arm, reward_key, options.resample)
        if pull_index < 0:
            break
        if pulls.in_order:
            last_round = pulls.round_indices[pull_index]
            if options.resample:
                pull_index = _draw_nearby_pull(pulls, arm, pull_index, reward_key)
        else:
            weight = max(1.0, pulls.acceptance_ratios[pull_index]) / pulls.mean_weights[arm]
        reward = pulls.rewards[pull_index]
        normalized_reward = (reward - options.reward_transform.zero) / options.reward_transform.step
        record_reward(agent, arm, normalized_reward, get_probability(agent, arm), False)

        weighted_reward = weight * (reward - pulls.reward_offset)
        sums[ROUND_COUNT] += 1
        sums[SUM_W] += weight
        sums[SUM_WX] += weighted_reward
        sums[SUM_WW] += weight * weight
        sums[SUM_WWX] += weighted_reward * weight
        sums[SUM_WWXX] += weighted_reward * weighted_reward
        output.pull_counts[arm] += 1
        period = int((t + 0.5) * periods_per_round)
        output.period_sums[0, period] += weight * reward
        output.period_sums[1, period] += weight
    return FINISHED


def replay_runs(
    pulls: LoggedPullsByArm,
    options: ReplayOptions,
    output: ReplayOutput,
    control_flags: NDArray[np.int64],
    agent: CompiledAgent,
) -> int:
    """Fill `output`, with one run for each row of its `run_sums`, and return a status code.

    `control_flags[0]` requests a stop, and `control_flags[1]` receives the rounds played so far.
    """
    arm_count = len(output.pull_counts)
    cursors = np.empty(arm_count, np.int64)
    permutation = np.arange(0 if pulls.in_order else len(pulls.rewards))
    for run in range(len(output.run_sums)):
        status = _replay_run(
            pulls, options, output, control_flags, run, agent, cursors, permutation
        )
        if status != FINISHED:
            return status
    return FINISHED
