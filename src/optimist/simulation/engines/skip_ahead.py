"""The skip-ahead engine, for monotone policies.

If the leader would keep the top score for m rounds even after its worst plausible rewards, the
engine pulls it m times at once. The cost follows the number of close decisions, not the horizon.
"""

from math import inf, sqrt

import numpy as np

from optimist.compiler.machine import allocate_stack_floats
from optimist.environments import problem
from optimist.environments.arms.families import FloatArray, normalize_reward
from optimist.maths import keys
from optimist.maths.arm_stats import FIELD_COUNT
from optimist.policies.exploration import draw_tie_rank
from optimist.policies.monotone import get_min_variance, get_prior_allowance
from optimist.simulation.engines.kernel_io import (
    FINISHED,
    NOT_A_NUMBER,
    STOPPED,
    KernelInput,
    KernelOutput,
    find_optimal_mean,
    get_table_index,
    record_checkpoint,
    record_run_end,
    should_stop,
)
from optimist.simulation.engines.pulls import pull_arm
from optimist.simulation.engines.ranking import (
    LAST_VALID_ROUND,
    MEAN,
    PULLS,
    SCALAR_COUNT,
    SCORE_INPUT_COUNT,
    VARIANCE,
    Ranking,
    are_scores_below,
    compute_score,
    find_tied_position,
    find_top_score,
    get_best_mean,
    needs_refresh,
    promote_to_leader,
    refresh_upper_bounds,
    reset_ranking,
)
from optimist.simulation.engines.ties import skip_tied_rounds

_TAIL_EXPONENT = 44.4
"""In each skip, Bernstein's bound fails with probability below exp(-44.4), or 2^-64."""


def run_skip_ahead_engine(inputs: KernelInput, output: KernelOutput) -> int:
    run_count, arm_count = output.pulls.shape
    ranking = Ranking(
        arm_statistics=np.empty((arm_count, FIELD_COUNT)),
        score_inputs=np.empty((arm_count, SCORE_INPUT_COUNT)),
        order=np.empty(arm_count, np.uint32),
        upper_bounds=np.empty(arm_count),
        tied_groups=np.empty((arm_count, 2), np.int64),
        scalars=allocate_stack_floats(SCALAR_COUNT),
        parameters=inputs.parameters,
    )
    for run in range(run_count):
        status = _simulate_run(inputs, output, run, ranking)
        if status != FINISHED:
            return status
    return FINISHED


def _simulate_run(inputs: KernelInput, output: KernelOutput, run: int, ranking: Ranking) -> int:
    choice_stream = keys.derive_stream_key(inputs.seed, inputs.first_run + run, keys.CHOICES)
    reward_stream = keys.derive_stream_key(inputs.seed, inputs.first_run + run, keys.REWARDS)
    arm_table = inputs.segment_tables[get_table_index(inputs, run)]
    checkpoints = inputs.checkpoints
    optimal_mean = find_optimal_mean(inputs, arm_table)
    reset_ranking(ranking)
    t = checkpoint_index = 0
    skip_length = 1  # grows after each skip that is proved safe, and shrinks after a failed proof
    while checkpoint_index < len(checkpoints):
        if t == checkpoints[checkpoint_index]:
            record_checkpoint(
                inputs, output, run, checkpoint_index, ranking.arm_statistics, optimal_mean
            )
            checkpoint_index += 1
            continue
        if should_stop(output, run * checkpoints[-1] + t):
            return STOPPED
        if needs_refresh(ranking, float(t)):
            refresh_upper_bounds(ranking, float(t))
        end_round = min(checkpoints[checkpoint_index], int(ranking.scalars[LAST_VALID_ROUND]) + 1)
        max_rounds = end_round - t
        pull_count = min(skip_length, max_rounds)
        if skip_length > 1:
            if not _is_skip_safe(inputs, ranking, arm_table[ranking.order[0]], pull_count, t):
                skip_length = pull_count // 2 if pull_count > 8 else 1
                continue
            skip_length = max(skip_length, pull_count + pull_count // 5 + 2)
        else:
            top = find_top_score(ranking, float(t))
            if top.group_count == 0:
                return NOT_A_NUMBER
            position = ranking.tied_groups[0, 0]
            if top.arm_count > 1:
                choice_key = keys.branch(choice_stream, t)
                skipped_count = skip_tied_rounds(
                    inputs, ranking, arm_table, reward_stream, choice_key, top, t, max_rounds
                )
                if skipped_count:
                    t += skipped_count
                    continue
                tie_rank = draw_tie_rank(choice_key, top.arm_count)
                position = find_tied_position(ranking, top.group_count, tie_rank)
            if position > 0:
                promote_to_leader(ranking, position, float(t))
            pull_count = 1
            skip_length = 3 if position == 0 and top.arm_count == 1 else 1
        leader = ranking.order[0]
        t += pull_arm(inputs, ranking, arm_table[leader], reward_stream, leader, pull_count)
    record_run_end(output, run, ranking.arm_statistics)
    return FINISHED


def _is_skip_safe(
    inputs: KernelInput, ranking: Ranking, leader_row: FloatArray, round_count: int, t: int
) -> bool:
    """Whether, for `round_count` rounds, the leader's lowest score beats every rival's highest."""
    leader, extra_pulls = ranking.order[0], round_count - 1.0
    pulls = ranking.score_inputs[leader, PULLS]
    final_pulls = pulls + extra_pulls
    min_mean = _compute_min_mean(
        inputs, leader_row, ranking.score_inputs[leader, MEAN], pulls, extra_pulls
    )
    min_best_mean = get_best_mean(ranking, min_mean)
    if inputs.has_unit_rewards:
        min_mean = max(0.0, min_mean - get_prior_allowance(pulls, final_pulls))
    min_variance = get_min_variance(ranking.score_inputs[leader, VARIANCE], pulls, final_pulls)
    min_score = compute_score(
        ranking, min_mean, final_pulls, min_variance, float(t), get_best_mean(ranking, min_mean)
    )
    return are_scores_below(
        ranking, 1, len(ranking.order), min_score, t + extra_pulls, min_best_mean
    )


def _compute_min_mean(
    inputs: KernelInput, arm_row: FloatArray, mean: float, pulls: float, extra_pulls: float
) -> float:
    """Return a lower bound on an arm's normalized mean after 0 to `extra_pulls` more pulls."""
    transform, final_weight = inputs.reward_transform, 1 / (pulls + extra_pulls)
    worst_column = problem.LOW if transform.step > 0 else problem.HIGH
    worst_reward = normalize_reward(arm_row[worst_column], transform)
    worst_case_bound = (
        mean + (worst_reward - mean) * extra_pulls * final_weight if worst_reward > -inf else -inf
    )
    # Bernstein's maximal inequality, which holds for all the partial sums at once.
    max_deviation = (
        sqrt(2 * _TAIL_EXPONENT * extra_pulls * arm_row[problem.VARIANCE])
        + _TAIL_EXPONENT * arm_row[problem.BERNSTEIN_SCALE]
    )
    max_deviation /= abs(transform.step)
    drift = (normalize_reward(arm_row[problem.MEAN], transform) - mean) * extra_pulls
    bernstein_bound = mean + min(-max_deviation / pulls, (drift - max_deviation) * final_weight)
    return float(min(mean, max(worst_case_bound, bernstein_bound)))
