"""Arms ranked by an upper bound on their index, for the skip-ahead engine.

A monotone index cannot fall while its arm is not pulled, so its value at a later round bounds it
until then. Only arms whose upper bound reaches the leader's index need a score.

The leader is at position 0, whatever its bound, and its rivals follow by descending bound. Rivals
that must have equal scores form a group: they are adjacent, in arm order, and are scored once.
"""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.compiler.machine import move_items
from optimist.environments.arms.families import FloatArray
from optimist.maths import arm_stats
from optimist.policies.formula import is_forced
from optimist.simulation.engines import hooks
from optimist.simulation.engines.kernel_io import IntArray

# The columns of `Ranking.score_inputs`.
MEAN, PULLS, VARIANCE = 0, 1, 2
AT_BOUND = 3
"""1 for a rival whose index already equals its upper bound, and otherwise 0."""
SCORE_INPUT_COUNT = 4

# The items of `Ranking.scalars`.
LAST_VALID_ROUND, BOUND_DURATION = 0, 1
"""The last round in which the upper bounds hold, and how many rounds they were computed for."""
MIN_BEST_MEAN, BEST_MEAN_SLACK = 2, 3
"""The lowest `best_mean` for which the bounds hold, and how far that was below the best mean."""
WASTED_SCORE_COUNT, REFRESH_COST = 4, 5
"""The scores that tighter bounds would have saved, and the last refresh's cost in scores."""
BEST_RIVAL_MEAN = 6
"""The highest mean of any arm but the leader."""
MIN_REWARD, MAX_REWARD = 7, 8
"""The extremes of the normalized rewards observed."""
SCALAR_COUNT = 9

_WINDOW_SIZE = 32
"""Upper bounds are compared this many at a time, in vector instructions."""


class Ranking(NamedTuple):
    arm_statistics: FloatArray
    """Shape (arms, FIELD_COUNT)."""
    score_inputs: FloatArray
    """Shape (arms, SCORE_INPUT_COUNT)."""
    order: NDArray[np.uint32]
    """The arm at each position."""
    upper_bounds: FloatArray
    """The index upper bound at each position."""
    tied_groups: IntArray
    """Shape (arms, 2): the start and end position of each group that has the top score."""
    scalars: FloatArray
    """Mutable scalar state, which a tuple cannot hold directly."""
    parameters: tuple[float, ...]


class TopScore(NamedTuple):
    score: float
    group_count: int
    """How many rows of `Ranking.tied_groups` have this score; 0 if a score is NaN."""
    arm_count: int
    """How many arms those groups contain."""


def reset_ranking(ranking: Ranking) -> None:
    for arm in range(len(ranking.order)):
        ranking.order[arm] = arm
        for field in range(arm_stats.FIELD_COUNT):
            ranking.arm_statistics[arm, field] = 0.0
        for column in range(SCORE_INPUT_COUNT):
            ranking.score_inputs[arm, column] = 0.0
    scalars = ranking.scalars
    scalars[LAST_VALID_ROUND], scalars[BOUND_DURATION] = -1.0, 1.0
    scalars[MIN_BEST_MEAN], scalars[BEST_MEAN_SLACK] = -inf, 0.01
    scalars[WASTED_SCORE_COUNT], scalars[REFRESH_COST] = 0.0, 1.0
    scalars[BEST_RIVAL_MEAN], scalars[MIN_REWARD], scalars[MAX_REWARD] = -inf, inf, -inf


def update_score_inputs(ranking: Ranking, arm: int) -> None:
    """Recompute the score inputs of `arm` after a change to its statistics."""
    statistics = ranking.arm_statistics[arm]
    mean, pulls = arm_stats.get_mean(statistics), statistics[arm_stats.PULLS]
    ranking.score_inputs[arm, MEAN], ranking.score_inputs[arm, PULLS] = mean, pulls
    if hooks.uses_variance():
        ranking.score_inputs[arm, VARIANCE] = arm_stats.get_variance(statistics)


def compute_score(
    ranking: Ranking, mean: float, pulls: float, variance: float, t: float, best_mean: float
) -> float:
    spread = max(0.0, ranking.scalars[MAX_REWARD] - ranking.scalars[MIN_REWARD])
    score: float = hooks.score(
        mean, pulls, variance, t, best_mean, spread, 0, 0, ranking.parameters
    )
    return score


def compute_arm_score(ranking: Ranking, arm: int, t: float, best_mean: float) -> float:
    inputs = ranking.score_inputs
    return compute_score(
        ranking, inputs[arm, MEAN], inputs[arm, PULLS], inputs[arm, VARIANCE], t, best_mean
    )


def _compute_upper_bound(ranking: Ranking, arm: int, t: float) -> float:
    """Return the index upper bound of `arm`, and set its AT_BOUND flag."""
    best_mean = max(ranking.scalars[MIN_BEST_MEAN], ranking.score_inputs[arm, MEAN])
    bound = compute_arm_score(ranking, arm, ranking.scalars[LAST_VALID_ROUND], best_mean)
    # Thousands of arms with different statistics may tie, if they are forced or capped at 1.
    may_be_at_bound = (bound == 1 or is_forced(bound)) and not hooks.uses_best_mean()
    is_at_bound = may_be_at_bound and compute_arm_score(ranking, arm, t, best_mean) == bound
    ranking.score_inputs[arm, AT_BOUND] = 1.0 if is_at_bound or hooks.has_no_inputs() else 0.0
    return bound if bound == bound else inf  # so that `find_top_score` reaches the NaN


def have_equal_statistics(ranking: Ranking, arm: int, other_arm: int) -> bool:
    left, right = ranking.score_inputs[arm], ranking.score_inputs[other_arm]
    are_equal: bool = (left[MEAN] == right[MEAN]) & (left[PULLS] == right[PULLS])
    return are_equal and (not hooks.uses_variance() or left[VARIANCE] == right[VARIANCE])


def _are_in_same_group(ranking: Ranking, arm: int, other_arm: int) -> bool:
    """Whether two arms with equal upper bounds must have equal scores."""
    left, right = ranking.score_inputs[arm, AT_BOUND], ranking.score_inputs[other_arm, AT_BOUND]
    return bool(left == right and (left != 0 or have_equal_statistics(ranking, arm, other_arm)))


def _sorts_before(ranking: Ranking, position: int, bound: float, arm: int) -> bool:
    """Whether the arm at `position` sorts before `arm`, whose upper bound is `bound`."""
    if ranking.upper_bounds[position] != bound:
        return bool(ranking.upper_bounds[position] > bound)
    ranked_arm = ranking.order[position]
    left, right = ranking.score_inputs[ranked_arm], ranking.score_inputs[arm]
    if left[AT_BOUND] != right[AT_BOUND]:
        return bool(left[AT_BOUND] > right[AT_BOUND])
    if not left[AT_BOUND]:
        for column in range(AT_BOUND):  # MEAN, PULLS and VARIANCE
            if left[column] != right[column]:
                return bool(left[column] < right[column])
    return bool(ranked_arm < arm)


def _insert_arm(ranking: Ranking, arm: int, bound: float, vacancy: int, end: int) -> None:
    """Insert `arm` into the sorted positions [1, end), of which position `vacancy` is free."""
    goes_before = vacancy > 1 and not _sorts_before(ranking, vacancy - 1, bound, arm)
    low, high = (1, vacancy - 1) if goes_before else (vacancy + 1, end)
    while low < high:
        middle = (low + high) >> 1
        is_before = _sorts_before(ranking, middle, bound, arm)
        low, high = (middle + 1 if is_before else low), (high if is_before else middle)
    position = low if goes_before else low - 1
    if position != vacancy:
        source, target = (position, position + 1) if goes_before else (vacancy + 1, vacancy)
        move_items(ranking.order, source, target, abs(position - vacancy))
        move_items(ranking.upper_bounds, source, target, abs(position - vacancy))
    ranking.order[position], ranking.upper_bounds[position] = arm, bound


def _bounds_hold_for(ranking: Ranking, best_mean: float) -> bool:
    return not hooks.uses_best_mean() or bool(best_mean >= ranking.scalars[MIN_BEST_MEAN])


def needs_refresh(ranking: Ranking, t: float) -> bool:
    """Whether the upper bounds are invalid in round `t`, or are too loose to be worth keeping."""
    are_too_loose = ranking.scalars[WASTED_SCORE_COUNT] > 4 * ranking.scalars[REFRESH_COST]
    return bool(
        t > ranking.scalars[LAST_VALID_ROUND]
        or are_too_loose
        or not _bounds_hold_for(ranking, get_current_best_mean(ranking))
    )


def refresh_upper_bounds(ranking: Ranking, t: float) -> None:
    """Recompute the upper bounds, and sort the rivals by them.

    BOUND_DURATION adapts so that a refresh costs about as much as the scores that loose bounds
    waste between refreshes.
    """
    scalars, order = ranking.scalars, ranking.order
    were_tight = scalars[WASTED_SCORE_COUNT] < scalars[REFRESH_COST]
    if were_tight:
        scalars[BOUND_DURATION] = min(2 * scalars[BOUND_DURATION], max(1.0, t))
    else:
        scalars[BOUND_DURATION] = max(1.0, scalars[BOUND_DURATION] // 2)
    scalars[LAST_VALID_ROUND], scalars[WASTED_SCORE_COUNT] = t + scalars[BOUND_DURATION], 0.0
    if not _bounds_hold_for(ranking, get_current_best_mean(ranking)):
        scalars[BEST_MEAN_SLACK] *= 2
    elif not were_tight:
        scalars[BEST_MEAN_SLACK] = max(1e-12, scalars[BEST_MEAN_SLACK] / 2)
    scalars[MIN_BEST_MEAN] = get_current_best_mean(ranking) - scalars[BEST_MEAN_SLACK]
    scalars[REFRESH_COST] = 8 + len(order) / 8
    previous_arm, bound = -1, 0.0
    for position in range(1, len(order)):
        arm = order[position]
        if previous_arm < 0 or not have_equal_statistics(ranking, arm, previous_arm):
            bound = _compute_upper_bound(ranking, arm, t)
            scalars[REFRESH_COST] += 1
        else:
            ranking.score_inputs[arm, AT_BOUND] = ranking.score_inputs[previous_arm, AT_BOUND]
        _insert_arm(ranking, arm, bound, position, position + 1)
        previous_arm = arm


def _find_group_end(ranking: Ranking, start: int) -> int:
    """Return the first position after `start` that is outside the group at `start`."""
    order, upper_bounds, end = ranking.order, ranking.upper_bounds, start + 1
    if end == len(order) or upper_bounds[end] != upper_bounds[start]:
        return end
    equal_count = _WINDOW_SIZE
    while equal_count == _WINDOW_SIZE:
        window, equal_count = upper_bounds[end : end + _WINDOW_SIZE], 0
        for offset in range(len(window)):
            equal_count += window[offset] == upper_bounds[start]
        end += equal_count
    if _are_in_same_group(ranking, order[start], order[end - 1]):
        return end
    last = start
    while end - last > 1:  # several groups have this upper bound, so bisect
        middle = (last + end) >> 1
        is_in_group = _are_in_same_group(ranking, order[start], order[middle])
        last, end = (middle, end) if is_in_group else (last, middle)
    return end


def get_best_mean(ranking: Ranking, leader_mean: float) -> float:
    """Return the highest mean of any arm, if the leader's mean is `leader_mean`."""
    return float(max(ranking.scalars[BEST_RIVAL_MEAN], leader_mean))


def get_current_best_mean(ranking: Ranking) -> float:
    leader_inputs = ranking.score_inputs[ranking.order[0]]
    return get_best_mean(ranking, leader_inputs[MEAN] if leader_inputs[PULLS] else -inf)


def find_top_score(ranking: Ranking, t: float) -> TopScore:
    """Find the top score in round `t`, and write the groups that have it to `tied_groups`."""
    tied_groups, best_mean = ranking.tied_groups, get_current_best_mean(ranking)
    top_score, group_count, arm_count, start, end = -inf, 0, 0, 0, 1
    while True:
        score = compute_arm_score(ranking, ranking.order[start], t, best_mean)
        if score != score:
            return TopScore(score, 0, 0)
        # Ties among many groups count as waste too, since a refresh may merge those groups.
        ranking.scalars[WASTED_SCORE_COUNT] += score < top_score or group_count > 2
        if score >= top_score:
            group_count, arm_count = (0, 0) if score > top_score else (group_count, arm_count)
            tied_groups[group_count, 0], tied_groups[group_count, 1] = start, end
            top_score, group_count, arm_count = score, group_count + 1, arm_count + end - start
        if end == len(ranking.order) or ranking.upper_bounds[end] < top_score:
            return TopScore(top_score, group_count, arm_count)
        start, end = end, _find_group_end(ranking, end)


def are_scores_below(
    ranking: Ranking, start: int, end: int, threshold: float, t: float, best_mean: float
) -> bool:
    """Whether every arm at positions [start, end) scores below `threshold` in round `t`."""
    if not _bounds_hold_for(ranking, best_mean):
        return False
    while start < end and not ranking.upper_bounds[start] < threshold:
        if not compute_arm_score(ranking, ranking.order[start], t, best_mean) < threshold:
            return False
        ranking.scalars[WASTED_SCORE_COUNT] += 1
        start = _find_group_end(ranking, start)
    return True


def _bisect_group(ranking: Ranking, group: int, arm: int) -> int:
    """Return the first position in the tied `group` whose arm index is at least `arm`."""
    low, high = ranking.tied_groups[group, 0], ranking.tied_groups[group, 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ranking.order[middle] < arm else (low, middle)
    return int(low)


def find_tied_position(ranking: Ranking, group_count: int, tie_rank: int) -> int:
    """Return the position of the tied arm that has `tie_rank` tied arms of lower index."""
    tied_groups, order = ranking.tied_groups, ranking.order
    if group_count == 1:
        return int(tied_groups[0, 0] + tie_rank)
    low, high = 0, len(order) - 1  # bisect on the arm index
    while low < high:
        middle, lower_count = (low + high + 1) >> 1, 0
        for group in range(group_count):
            lower_count += _bisect_group(ranking, group, middle) - tied_groups[group, 0]
        low, high = (middle, high) if lower_count <= tie_rank else (low, middle - 1)
    position = 0
    for group in range(group_count):
        position = _bisect_group(ranking, group, low)
        if position < tied_groups[group, 1] and order[position] == low:
            break
    return position


def promote_to_leader(ranking: Ranking, position: int, t: float) -> None:
    """Make the arm at `position` the leader, and insert the old leader among the rivals."""
    order = ranking.order
    old_leader, order[0] = order[0], order[position]
    bound = _compute_upper_bound(ranking, old_leader, t)
    _insert_arm(ranking, old_leader, bound, position, len(order))
    if hooks.uses_best_mean():
        best_rival_mean = ranking.scalars[BEST_RIVAL_MEAN]
        start, end = int(old_leader), int(old_leader) + 1
        if ranking.score_inputs[order[0], MEAN] == best_rival_mean:
            # The new leader had the best rival mean, so every rival must be scanned again.
            best_rival_mean, start, end = -inf, 0, len(order)
        for arm in range(start, end):
            if arm != order[0] and ranking.score_inputs[arm, PULLS] > 0:
                best_rival_mean = max(best_rival_mean, ranking.score_inputs[arm, MEAN])
        ranking.scalars[BEST_RIVAL_MEAN] = best_rival_mean
