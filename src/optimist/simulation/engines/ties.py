"""Skip ahead through ties that rewards cannot break: constant arms, or a formula with no inputs.

If a pull leaves the index unchanged, every round picks uniformly among the tied arms, so their
pull counts are multinomial. If a pull lowers the index, the tied arms are pulled round-robin.
"""

from math import inf

from optimist.environments.arms.families import FloatArray, normalize_reward
from optimist.environments.problem import LOW, is_constant
from optimist.maths import arm_stats, draws, keys
from optimist.simulation.engines import hooks
from optimist.simulation.engines.kernel_io import KernelInput
from optimist.simulation.engines.pulls import pull_arm
from optimist.simulation.engines.ranking import (
    LAST_VALID_ROUND,
    MEAN,
    PULLS,
    Ranking,
    TopScore,
    are_scores_below,
    compute_arm_score,
    compute_score,
    get_best_mean,
    get_current_best_mean,
    have_equal_statistics,
    update_score_inputs,
)

_MAX_ROUNDS_WITHOUT_POLL = 1 << 24
"""The most rounds between two polls for a stop request, when rewards may be drawn one at a time."""


def skip_tied_rounds(
    inputs: KernelInput,
    ranking: Ranking,
    arm_table: FloatArray,
    reward_stream: int,
    choice_key: int,
    top: TopScore,
    t: int,
    max_rounds: int,
) -> int:
    """Distribute up to `max_rounds` rounds among the tied arms. Return how many; 0 if unsafe."""
    first_arm = ranking.order[ranking.tied_groups[0, 0]]
    if not inputs.allows_bulk_draws:
        return 0
    if not (hooks.has_no_inputs() or is_constant(arm_table[first_arm])):
        return 0
    # A shorter skip would save less than the refresh of all upper bounds that follows it.
    min_pulls_per_arm = 4 + len(arm_table) // top.arm_count
    if max_rounds < min_pulls_per_arm * top.arm_count:
        return 0
    if hooks.has_no_inputs():
        round_count, is_multinomial = min(max_rounds, _MAX_ROUNDS_WITHOUT_POLL), True
    else:
        is_multinomial = _compute_score_after(ranking, first_arm, float(max_rounds), t) == top.score
        pulls_per_arm, candidate = 0, min_pulls_per_arm
        while candidate * top.arm_count <= max_rounds and _does_tie_persist(
            ranking, top, t, candidate, is_multinomial
        ):
            pulls_per_arm, candidate = candidate, 2 * candidate
        round_count = pulls_per_arm * top.arm_count
        if round_count == 0 or not _are_tied_arms_constant(ranking, arm_table, top):
            return 0
    _distribute_rounds(
        inputs, ranking, arm_table, reward_stream, choice_key, top, round_count, is_multinomial
    )
    return round_count


def skip_no_rounds(*arguments: object) -> int:
    """Replaces `skip_tied_rounds` where it cannot apply, which saves compiling it."""
    return 0


def _are_tied_arms_constant(ranking: Ranking, arm_table: FloatArray, top: TopScore) -> bool:
    for group in range(top.group_count):
        for position in range(ranking.tied_groups[group, 0], ranking.tied_groups[group, 1]):
            if not is_constant(arm_table[ranking.order[position]]):
                return False
    return True


def _compute_score_after(ranking: Ranking, arm: int, extra_pulls: float, t: int) -> float:
    """Return the score in round `t` of a constant arm after `extra_pulls` more pulls."""
    mean, pulls = ranking.score_inputs[arm, MEAN], ranking.score_inputs[arm, PULLS]
    if pulls == 0:
        return -inf  # before the first pull, `mean` is not the arm's constant reward
    best_mean = get_best_mean(ranking, mean)
    return compute_score(ranking, mean, pulls + extra_pulls, 0.0, float(t), best_mean)


def _does_tie_persist(
    ranking: Ranking, top: TopScore, t: int, pulls_per_arm: int, is_multinomial: bool
) -> bool:
    """Whether the tied arms keep their pattern, above all other arms, for `pulls_per_arm` each."""
    order, tied_groups = ranking.order, ranking.tied_groups
    round_count = pulls_per_arm * top.arm_count
    first_arm, min_score = order[tied_groups[0, 0]], top.score
    if not is_multinomial:
        min_score = _compute_score_after(ranking, first_arm, pulls_per_arm - 1.0, t)
        if not _compute_score_after(ranking, first_arm, 2.0 * pulls_per_arm, t) < min_score:
            return False
    for group in range(top.group_count):
        for position in range(tied_groups[group, 0], tied_groups[group, 1]):
            arm = order[position]
            if is_multinomial:
                stays_tied = (
                    _compute_score_after(ranking, arm, float(round_count), t)
                    == top.score
                    == _compute_score_after(ranking, arm, 0.0, t + round_count)
                )
            else:
                stays_tied = have_equal_statistics(ranking, arm, first_arm)
            if not stays_tied:
                return False

    # The other arms are the leader, unless it is tied, and the ranges between the tied groups.
    best_mean, last_round = get_current_best_mean(ranking), t + round_count - 1.0
    if tied_groups[0, 0] > 0 and not (
        compute_arm_score(ranking, order[0], last_round, best_mean) < min_score
    ):
        return False
    start = 1
    for group in range(top.group_count + 1):
        end = tied_groups[group, 0] if group < top.group_count else len(order)
        if not are_scores_below(ranking, start, end, min_score, last_round, best_mean):
            return False
        start = tied_groups[min(group, top.group_count - 1), 1]
    return True


def _distribute_rounds(
    inputs: KernelInput,
    ranking: Ranking,
    arm_table: FloatArray,
    reward_stream: int,
    choice_key: int,
    top: TopScore,
    round_count: int,
    is_multinomial: bool,
) -> None:
    remaining_rounds, remaining_arms = round_count, top.arm_count
    for group in range(top.group_count):
        for position in range(ranking.tied_groups[group, 0], ranking.tied_groups[group, 1]):
            arm, pulls = ranking.order[position], remaining_rounds // remaining_arms
            if is_multinomial:  # drawn as a chain of binomials
                key = keys.branch(choice_key, arm)
                pulls = int(draws.binomial(key, float(remaining_rounds), 1 / remaining_arms))
            remaining_rounds, remaining_arms = remaining_rounds - pulls, remaining_arms - 1
            if hooks.has_no_inputs():
                while pulls:
                    pulls -= pull_arm(inputs, ranking, arm_table[arm], reward_stream, arm, pulls)
            else:
                normalized_reward = normalize_reward(arm_table[arm, LOW], inputs.reward_transform)
                arm_stats.add_reward(ranking.arm_statistics[arm], normalized_reward, float(pulls))
                update_score_inputs(ranking, arm)
    ranking.scalars[LAST_VALID_ROUND] = -1.0  # pulling rivals has made their upper bounds stale
