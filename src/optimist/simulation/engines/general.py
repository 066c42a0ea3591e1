"""The general engine scores every arm in every round: the reference that other engines must match.

It runs the agent, so it alone handles delayed rewards, changing arms, reward tables, a floor,
forgetting, and algorithms that are not an index.
"""

from math import inf

import numpy as np
from numpy.typing import NDArray

from optimist.environments.arms.families import FloatArray, normalize_reward
from optimist.environments.problem import (
    A_SLOPE,
    ARM_INDEX,
    B_SLOPE,
    FAMILY_INDEX,
    MEAN,
    MEAN_SLOPE,
    START_ROUND,
    A,
    B,
)
from optimist.maths import keys
from optimist.policies.recommendation import recommend_arm
from optimist.simulation.engines import hooks
from optimist.simulation.engines.compiled_agent import (
    CompiledAgent,
    get_probability,
    record_pending,
    record_reward,
    reset_agent,
    select_arm,
)
from optimist.simulation.engines.kernel_io import (
    BEST_PLAYS,
    FINISHED,
    NOT_A_NUMBER,
    REALISED_REGRET,
    REGRET,
    STOPPED,
    KernelInput,
    KernelOutput,
    derive_reward_key,
    get_table_index,
    should_stop,
)


def run_general_engine(inputs: KernelInput, output: KernelOutput, agent: CompiledAgent) -> int:
    run_count, arm_count = output.pulls.shape
    pending_rewards = np.empty((inputs.delay + inputs.batch_size, 3))
    active_segments = np.empty(arm_count, np.uint64)  # unsigned, so indexing needs no sign test
    for run in range(run_count):
        status = _simulate_run(inputs, output, run, agent, pending_rewards, active_segments)
        if status != FINISHED:
            return status
    return FINISHED


def _simulate_run(
    inputs: KernelInput,
    output: KernelOutput,
    run: int,
    agent: CompiledAgent,
    pending_rewards: FloatArray,
    active_segments: NDArray[np.uint64],
) -> int:
    """Simulate one run, and return its status code. The last three arguments are scratch space.

    Args:
        pending_rewards: A ring buffer of undelivered (arm, normalized reward, probability) rows.
        active_segments: For each arm, the index of its current row in the segment table.
    """
    choice_stream = keys.derive_stream_key(inputs.seed, inputs.first_run + run, keys.CHOICES)
    reward_stream = keys.derive_stream_key(inputs.seed, inputs.first_run + run, keys.REWARDS)
    segments, pulls = inputs.segment_tables[get_table_index(inputs, run)], output.pulls[run]
    sign, horizon = (1.0 if inputs.reward_transform.step > 0 else -1.0), inputs.checkpoints[-1]
    best_column = _find_best_column(segments, sign) if hooks.has_reward_table() else 0
    reset_agent(agent)
    next_segment = checkpoint_index = delivered_count = 0
    optimal_mean, optimal_mean_is_stale = 0.0, True
    regret = realised_regret = best_plays = 0.0
    for t in range(horizon):
        # Poll once in every 65,536 scores.
        if t * len(pulls) & 0xFFFF < len(pulls) and should_stop(output, run * horizon + t):
            return STOPPED
        while next_segment < len(segments) and segments[next_segment, START_ROUND] == t:
            active_segments[int(segments[next_segment, ARM_INDEX])] = next_segment
            next_segment, optimal_mean_is_stale = next_segment + 1, True
        if optimal_mean_is_stale:
            optimal_mean, optimal_mean_is_stale = _find_optimal_mean_at(
                segments, active_segments, t, sign
            )

        choice_key = keys.branch(choice_stream, t)
        arm = select_arm(agent, t, t - delivered_count, choice_key)
        if arm < 0:
            return NOT_A_NUMBER
        row = segments[active_segments[arm]]
        pull_index = t if hooks.has_reward_table() else pulls[arm]
        elapsed = t - row[START_ROUND]
        a, b = row[A] + elapsed * row[A_SLOPE], row[B] + elapsed * row[B_SLOPE]
        reward_key = derive_reward_key(reward_stream, arm, pull_index)
        reward = hooks.draw_reward(
            row[FAMILY_INDEX], reward_key, pull_index, a, b, inputs.recorded_data
        )
        normalized_reward = normalize_reward(reward, inputs.reward_transform)
        probability = get_probability(agent, arm)
        pulls[arm] += 1

        if len(pending_rewards) == 1:  # no delay and no batching
            record_reward(agent, arm, normalized_reward, probability, False)
            delivered_count += 1
        else:
            slot = t % len(pending_rewards)
            pending_rewards[slot, 0], pending_rewards[slot, 1] = arm, normalized_reward
            pending_rewards[slot, 2] = probability
            record_pending(agent, arm)
            due_count = (
                horizon
                if t + 1 == horizon
                else (t + 1) // inputs.batch_size * inputs.batch_size - inputs.delay
            )
            while delivered_count < due_count:
                slot = delivered_count % len(pending_rewards)
                due_arm, due_reward = int(pending_rewards[slot, 0]), pending_rewards[slot, 1]
                record_reward(agent, due_arm, due_reward, pending_rewards[slot, 2], True)
                delivered_count += 1

        gap = abs(optimal_mean - (row[MEAN] + elapsed * row[MEAN_SLOPE]))
        if hooks.has_reward_table():
            regret += sign * (inputs.recorded_data[t * len(pulls) + best_column] - reward)
            realised_regret = regret
        else:
            regret += gap
            realised_regret += sign * (optimal_mean - reward)
        best_plays += gap == 0
        if t + 1 == inputs.checkpoints[checkpoint_index]:
            output.curves[REGRET, run, checkpoint_index] = regret
            output.curves[REALISED_REGRET, run, checkpoint_index] = realised_regret
            output.curves[BEST_PLAYS, run, checkpoint_index] = best_plays
            checkpoint_index += 1
    output.recommended_arms[run] = recommend_arm(agent.state.statistics)
    return FINISHED


def _find_best_column(segments: FloatArray, sign: float) -> int:
    """Return the best single arm of a reward table in hindsight; the first, if several tie."""
    best_column = 0
    for column in range(len(segments)):
        if sign * segments[column, MEAN] > sign * segments[best_column, MEAN]:
            best_column = column
    return best_column


def _find_optimal_mean_at(
    segments: FloatArray, active_segments: NDArray[np.uint64], t: int, sign: float
) -> tuple[float, bool]:
    """Return the best true mean in round `t`, and whether any arm's mean is drifting."""
    best, is_drifting = -inf, False
    for arm in range(len(active_segments)):
        row = segments[active_segments[arm]]
        best = max(best, sign * (row[MEAN] + (t - row[START_ROUND]) * row[MEAN_SLOPE]))
        is_drifting |= row[MEAN_SLOPE] != 0
    return sign * best, is_drifting
