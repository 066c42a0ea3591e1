"""The SIMD engine steps 64 runs together, one per lane, so that every loop over lanes vectorises.

A cell holds the state of one arm in one run, at index arm * LANE_COUNT + lane. Each round scores
every cell, gathers each lane's selected cell into contiguous arrays, draws and records the rewards
there, and scatters the cells back.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from optimist.compiler.machine import (
    allocate_stack_floats,
    allocate_stack_integers,
    count_bits,
    find_lowest_bit,
)
from optimist.environments.arms.families import FloatArray, normalize_reward
from optimist.environments.problem import FAMILY_INDEX, A, B
from optimist.maths import arm_stats, keys
from optimist.maths.arm_stats import FIELD_COUNT, ORIGIN, PULLS, SUM, SUM_OF_SQUARES
from optimist.policies.exploration import draw_tie_rank
from optimist.simulation.engines import hooks
from optimist.simulation.engines.kernel_io import (
    FINISHED,
    NOT_A_NUMBER,
    STOPPED,
    IntArray,
    KernelInput,
    KernelOutput,
    derive_reward_key,
    find_optimal_mean,
    get_table_index,
    record_checkpoint,
    record_run_end,
    should_stop,
)

LANE_COUNT = 64
MAX_ARMS = 32
_CELL_COUNT = MAX_ARMS * LANE_COUNT + 72
"""Padded, since otherwise the same cell of every array would map to one cache set."""


class Cells(NamedTuple):
    """The state of arms in runs, as a structure of arrays indexed by cell."""

    pulls: FloatArray
    origin: FloatArray
    sum: FloatArray
    sum_of_squares: FloatArray
    mean: FloatArray
    variance: FloatArray
    error: FloatArray
    """The formula input `error`: 1 / sqrt(pulls)."""
    family_index: FloatArray
    a: FloatArray
    b: FloatArray


class Lanes(NamedTuple):
    """The state of runs, as a structure of arrays indexed by lane."""

    choice_stream: IntArray
    reward_stream: IntArray
    choice_key: IntArray
    selected_arm: IntArray
    min_reward: FloatArray
    max_reward: FloatArray


def run_simd_engine(inputs: KernelInput, output: KernelOutput) -> int:
    run_count, arm_count = output.pulls.shape
    arm_statistics = np.empty((arm_count, FIELD_COUNT))
    for block_start in range(0, run_count, LANE_COUNT):
        status = _simulate_block(inputs, output, block_start, arm_statistics)
        if status != FINISHED:
            return status
    return FINISHED


def _simulate_block(
    inputs: KernelInput, output: KernelOutput, block_start: int, arm_statistics: FloatArray
) -> int:
    """Simulate up to LANE_COUNT runs from `block_start`. `arm_statistics` is scratch space."""
    # Separate stack arrays cannot alias, which vectorisation needs. They must be allocated here,
    # since they last only until the allocating function returns.
    cells = Cells(
        pulls=allocate_stack_floats(_CELL_COUNT),
        origin=allocate_stack_floats(_CELL_COUNT),
        sum=allocate_stack_floats(_CELL_COUNT),
        sum_of_squares=allocate_stack_floats(_CELL_COUNT),
        mean=allocate_stack_floats(_CELL_COUNT),
        variance=allocate_stack_floats(_CELL_COUNT),
        error=allocate_stack_floats(_CELL_COUNT),
        family_index=allocate_stack_floats(_CELL_COUNT),
        a=allocate_stack_floats(_CELL_COUNT),
        b=allocate_stack_floats(_CELL_COUNT),
    )
    selected = Cells(
        pulls=allocate_stack_floats(LANE_COUNT),
        origin=allocate_stack_floats(LANE_COUNT),
        sum=allocate_stack_floats(LANE_COUNT),
        sum_of_squares=allocate_stack_floats(LANE_COUNT),
        mean=allocate_stack_floats(LANE_COUNT),
        variance=allocate_stack_floats(LANE_COUNT),
        error=allocate_stack_floats(LANE_COUNT),
        family_index=allocate_stack_floats(LANE_COUNT),
        a=allocate_stack_floats(LANE_COUNT),
        b=allocate_stack_floats(LANE_COUNT),
    )
    lanes = Lanes(
        choice_stream=allocate_stack_integers(LANE_COUNT),
        reward_stream=allocate_stack_integers(LANE_COUNT),
        choice_key=allocate_stack_integers(LANE_COUNT),
        selected_arm=allocate_stack_integers(LANE_COUNT),
        min_reward=allocate_stack_floats(LANE_COUNT),
        max_reward=allocate_stack_floats(LANE_COUNT),
    )
    optimal_means = allocate_stack_floats(LANE_COUNT)
    arm_count, run_count = len(arm_statistics), min(LANE_COUNT, len(output.pulls) - block_start)
    for lane in range(LANE_COUNT):
        run = block_start + min(lane, run_count - 1)  # unused lanes repeat the last run
        _initialize_lane(inputs, run, cells, lanes, lane)
        arm_table = inputs.segment_tables[get_table_index(inputs, run)]
        optimal_means[lane] = find_optimal_mean(inputs, arm_table)

    t, horizon = 0, inputs.checkpoints[-1]
    for checkpoint_index in range(len(inputs.checkpoints)):
        while t < inputs.checkpoints[checkpoint_index]:
            if t & 63 == 0 and should_stop(output, block_start * horizon + t * run_count):
                return STOPPED
            if not _select_arms(inputs, cells, lanes, arm_count, t):
                return NOT_A_NUMBER
            _pull_selected_arms(inputs, cells, selected, lanes)
            t += 1
        for lane in range(run_count):
            for arm in range(arm_count):
                _load_statistics(arm_statistics[arm], cells, _get_cell_index(arm, lane))
            run = block_start + lane
            record_checkpoint(
                inputs, output, run, checkpoint_index, arm_statistics, optimal_means[lane]
            )
            if t == horizon:
                record_run_end(output, run, arm_statistics)
    return FINISHED


def _get_cell_index(arm: int, lane: int) -> int:
    # The mask proves to the compiler that the index is not negative.
    return (arm & (MAX_ARMS - 1)) * LANE_COUNT + lane


def _load_statistics(statistics: arm_stats.ArmStatistics, cells: Cells, cell: int) -> None:
    statistics[PULLS], statistics[ORIGIN] = cells.pulls[cell], cells.origin[cell]
    statistics[SUM], statistics[SUM_OF_SQUARES] = cells.sum[cell], cells.sum_of_squares[cell]


def _initialize_lane(inputs: KernelInput, run: int, cells: Cells, lanes: Lanes, lane: int) -> None:
    run_number = inputs.first_run + run
    lanes.choice_stream[lane] = keys.derive_stream_key(inputs.seed, run_number, keys.CHOICES)
    lanes.reward_stream[lane] = keys.derive_stream_key(inputs.seed, run_number, keys.REWARDS)
    lanes.min_reward[lane], lanes.max_reward[lane] = inf, -inf
    arm_table = inputs.segment_tables[get_table_index(inputs, run)]
    for arm in range(len(arm_table)):
        cell = _get_cell_index(arm, lane)
        cells.pulls[cell] = cells.origin[cell] = cells.sum[cell] = cells.sum_of_squares[cell] = 0.0
        cells.mean[cell], cells.variance[cell], cells.error[cell] = 0.0, 0.0, inf
        cells.family_index[cell] = arm_table[arm, FAMILY_INDEX]
        cells.a[cell], cells.b[cell] = arm_table[arm, A], arm_table[arm, B]


def _select_arms(inputs: KernelInput, cells: Cells, lanes: Lanes, arm_count: int, t: int) -> bool:
    """Set `lanes.selected_arm` for round `t`. Return False if a score is NaN."""
    top_scores = allocate_stack_floats(LANE_COUNT)
    best_means = allocate_stack_floats(LANE_COUNT)
    spreads = allocate_stack_floats(LANE_COUNT)
    scores = allocate_stack_floats(_CELL_COUNT)
    score_sums = allocate_stack_floats(LANE_COUNT)  # a sum is the cheapest way to detect a NaN
    tie_masks = allocate_stack_integers(LANE_COUNT)  # bit i is set if arm i has the top score
    tie_ranks = allocate_stack_integers(LANE_COUNT)
    for lane in range(LANE_COUNT):
        lanes.choice_key[lane] = keys.branch(lanes.choice_stream[lane], t)
        top_scores[lane], tie_masks[lane], score_sums[lane] = -inf, 0, 0.0
        if hooks.uses_best_mean():
            best_means[lane] = -inf
        if hooks.uses_spread():
            spreads[lane] = max(0.0, lanes.max_reward[lane] - lanes.min_reward[lane])
    if hooks.uses_best_mean():
        for arm in range(arm_count):
            for lane in range(LANE_COUNT):
                cell = _get_cell_index(arm, lane)
                best_means[lane] = max(
                    best_means[lane], cells.mean[cell] if cells.pulls[cell] > 0 else -inf
                )

    for arm in range(arm_count):
        for lane in range(LANE_COUNT):
            cell = _get_cell_index(arm, lane)
            arm_inputs = cells.mean[cell], cells.pulls[cell], cells.variance[cell]
            round_inputs = float(t), best_means[lane], spreads[lane], lanes.choice_key[lane]
            score = hooks.quick_score(
                cells.error[cell], *arm_inputs, *round_inputs, arm, inputs.parameters
            )
            _update_top_score(top_scores, tie_masks, lane, arm, score)
            score_sums[lane] += score
            if hooks.is_random():
                scores[cell] = score

    # `quick_score` returns NaN where a sampler needs its rare path, so rescore those cells.
    nan_lane_count = 0
    for lane in range(LANE_COUNT):
        nan_lane_count += score_sums[lane] != score_sums[lane]
    if nan_lane_count:
        for lane in range(LANE_COUNT):
            if score_sums[lane] == score_sums[lane]:
                continue
            for arm in range(arm_count):
                cell = _get_cell_index(arm, lane)
                if not hooks.is_random() or scores[cell] != scores[cell]:
                    arm_inputs = cells.mean[cell], cells.pulls[cell], cells.variance[cell]
                    round_inputs = float(t), best_means[lane], spreads[lane], lanes.choice_key[lane]
                    score = hooks.score(*arm_inputs, *round_inputs, arm, inputs.parameters)
                    if score != score:
                        return False
                    _update_top_score(top_scores, tie_masks, lane, arm, score)

    # Break ties: clear the lowest `tie_ranks[lane]` set bits, and select the next one.
    max_rank = 0
    for lane in range(LANE_COUNT):
        tie_ranks[lane] = draw_tie_rank(lanes.choice_key[lane], count_bits(tie_masks[lane]))
        max_rank = max(max_rank, tie_ranks[lane])
    for cleared_count in range(max_rank):
        for lane in range(LANE_COUNT):
            # Subtracting the comparison avoids a branch, so that the loop vectorises.
            tie_masks[lane] &= tie_masks[lane] - (cleared_count < tie_ranks[lane])
    for lane in range(LANE_COUNT):
        lanes.selected_arm[lane] = find_lowest_bit(tie_masks[lane])
    return True


def _update_top_score(
    top_scores: FloatArray, tie_masks: IntArray, lane: int, arm: int, score: float
) -> None:
    top = top_scores[lane]
    tie_masks[lane] = (0 if score > top else tie_masks[lane]) | (1 << arm if score >= top else 0)
    top_scores[lane] = score if score > top else top


def _pull_selected_arms(inputs: KernelInput, cells: Cells, selected: Cells, lanes: Lanes) -> None:
    """Draw and record one reward in each lane. `selected` is scratch space, indexed by lane."""
    for lane in range(LANE_COUNT):
        cell = _get_cell_index(lanes.selected_arm[lane], lane)
        _copy_sums(cells, cell, selected, lane)
        selected.origin[lane] = cells.origin[cell]
        selected.family_index[lane] = cells.family_index[cell]
        selected.a[lane], selected.b[lane] = cells.a[cell], cells.b[cell]

    statistics, first_pull_count = allocate_stack_floats(FIELD_COUNT), 0
    for lane in range(LANE_COUNT):
        _load_statistics(statistics, selected, lane)
        pull_index = int(statistics[PULLS])
        first_pull_count += pull_index == 0
        key = derive_reward_key(lanes.reward_stream[lane], lanes.selected_arm[lane], pull_index)
        family_index, a, b = selected.family_index[lane], selected.a[lane], selected.b[lane]
        reward = hooks.draw_reward(family_index, key, pull_index, a, b, inputs.recorded_data)
        normalized_reward = normalize_reward(reward, inputs.reward_transform)
        arm_stats.add_reward(statistics, normalized_reward, 1.0)
        selected.pulls[lane], selected.origin[lane] = statistics[PULLS], statistics[ORIGIN]
        selected.sum[lane] = statistics[SUM]
        selected.sum_of_squares[lane] = statistics[SUM_OF_SQUARES]
        selected.mean[lane] = arm_stats.get_mean(statistics)
        selected.variance[lane] = arm_stats.get_variance(statistics)
        selected.error[lane] = 1 / sqrt(statistics[PULLS])
        if hooks.uses_spread():
            lanes.min_reward[lane] = min(lanes.min_reward[lane], normalized_reward)
            lanes.max_reward[lane] = max(lanes.max_reward[lane], normalized_reward)

    for lane in range(LANE_COUNT):
        cell = _get_cell_index(lanes.selected_arm[lane], lane)
        _copy_sums(selected, lane, cells, cell)
        cells.mean[cell] = selected.mean[lane]
        if hooks.uses_variance():
            cells.variance[cell] = selected.variance[lane]
        if hooks.uses_error():
            cells.error[cell] = selected.error[lane]
    if first_pull_count:  # only an arm's first pull changes its origin
        for lane in range(LANE_COUNT):
            cells.origin[_get_cell_index(lanes.selected_arm[lane], lane)] = selected.origin[lane]


def _copy_sums(source: Cells, source_index: int, target: Cells, target_index: int) -> None:
    """Copy the statistics that change with every pull."""
    target.pulls[target_index] = source.pulls[source_index]
    target.sum[target_index] = source.sum[source_index]
    if hooks.uses_variance():
        target.sum_of_squares[target_index] = source.sum_of_squares[source_index]
