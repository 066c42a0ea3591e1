from math import inf, sqrt

from optimist.maths import draws
from optimist.maths.keys import branch
from optimist.policies.algorithm import Candidates, Floats, Round, StateLayout
from optimist.policies.decorators import algorithm
from optimist.policies.formula import get_forced_index

_HAS_REWARD, _MAX_REWARD, _SHARED_SIZE = 0, 1, 2
_COUNT, _MEAN, _SQUARED_DEVIATIONS, _BIN_SIZE = 0, 1, 2, 3
_MAX_BINS = 8
_ARM_SIZE = _BIN_SIZE * (_MAX_BINS + 1)
"""An arm's histogram: bins in order of their means, then at least one empty bin."""

_MIN_HEADROOM = 1 / 16
"""The share of the spread by which the pseudo-reward must exceed the best mean to be of use."""
_PSEUDO_REWARD_BRANCH, _PENDING_BRANCH = _MAX_BINS, _MAX_BINS + 1
"""Branches of an arm's key, after those of its bins."""
_NOISE_BRANCH = 3
"""A branch of a bin's key that `draws.gamma` does not use."""


def _get_bins(arm: int) -> range:
    """Return the offsets of the bins that `arm` can fill. The range stops at its spare bin."""
    start = _SHARED_SIZE + _ARM_SIZE * arm
    return range(start, start + _BIN_SIZE * _MAX_BINS, _BIN_SIZE)


def _compute_merge_cost(policy_state: Floats, left: int) -> float:
    """Return the squared deviations that merging the bin at `left` with the next one would add."""
    right = left + _BIN_SIZE
    left_count, right_count = policy_state[left + _COUNT], policy_state[right + _COUNT]
    distance = policy_state[right + _MEAN] - policy_state[left + _MEAN]
    cost: float = left_count * right_count / (left_count + right_count) * distance * distance
    return cost


def _merge_nearest_bins(policy_state: Floats, bins: range) -> None:
    """Empty the spare bin by Ward's criterion, which preserves the mean and the variance."""
    left, min_cost = bins.start, inf
    for offset in bins:
        cost = _compute_merge_cost(policy_state, offset)
        if cost < min_cost:
            left, min_cost = offset, cost
    right = left + _BIN_SIZE
    policy_state[left + _COUNT] += policy_state[right + _COUNT]
    share = policy_state[right + _COUNT] / policy_state[left + _COUNT]
    policy_state[left + _MEAN] += share * (policy_state[right + _MEAN] - policy_state[left + _MEAN])
    policy_state[left + _SQUARED_DEVIATIONS] += policy_state[right + _SQUARED_DEVIATIONS] + min_cost
    for index in range(right, bins.stop):
        policy_state[index] = policy_state[index + _BIN_SIZE]
    policy_state[bins.stop + _COUNT] = 0.0


def _add_to_histogram(
    policy_state: Floats, arm: int, reward: float, probability: float, parameters: tuple[float, ...]
) -> None:
    if not policy_state[_HAS_REWARD] or reward > policy_state[_MAX_REWARD]:
        policy_state[_HAS_REWARD], policy_state[_MAX_REWARD] = 1.0, reward
    bins = _get_bins(arm)
    offset = bins.start
    while offset < bins.stop and policy_state[offset + _COUNT]:
        if policy_state[offset + _MEAN] == reward:
            policy_state[offset + _COUNT] += 1
            return
        if policy_state[offset + _MEAN] > reward:
            break
        offset += _BIN_SIZE
    for index in range(bins.stop - 1, offset - 1, -1):
        policy_state[index + _BIN_SIZE] = policy_state[index]
    policy_state[offset + _COUNT], policy_state[offset + _MEAN] = 1.0, reward
    policy_state[offset + _SQUARED_DEVIATIONS] = 0.0
    if policy_state[bins.stop + _COUNT]:
        _merge_nearest_bins(policy_state, bins)


def _get_pending(candidates: Candidates, policy_state: Floats, index: int) -> tuple[float, float]:
    """Return a candidate's number of pending decisions, and their imputed reward if it has any.

    They are the part of its `pulls` and `means` that is not in its histogram.
    """
    mean, pending_count, deviation = candidates.means[index], candidates.pulls[index], 0.0
    for offset in _get_bins(candidates.arms[index]):
        pending_count -= policy_state[offset + _COUNT]
        deviation += policy_state[offset + _COUNT] * (policy_state[offset + _MEAN] - mean)
    return pending_count, mean - deviation / max(pending_count, 1.0)


def _draw_mean(
    candidates: Candidates, policy_state: Floats, index: int, pseudo_reward: float, key: int
) -> float:
    """Draw a Dirichlet-weighted mean of a candidate's rewards and `pseudo_reward`."""
    total_weight, weighted_sum = draws.exponential(branch(key, _PSEUDO_REWARD_BRANCH)), 0.0
    bins = _get_bins(candidates.arms[index])
    for offset in bins:
        count, squares = policy_state[offset + _COUNT], policy_state[offset + _SQUARED_DEVIATIONS]
        if not count:
            break
        bin_key = branch(key, (offset - bins.start) // _BIN_SIZE)
        weight, value = draws.gamma(bin_key, count), policy_state[offset + _MEAN] - pseudo_reward
        if squares:  # the weighted mean within a merged bin: normal, with the exact variance
            value += sqrt(squares / (count * (count + 1))) * draws.normal(
                branch(bin_key, _NOISE_BRANCH)
            )
        total_weight, weighted_sum = total_weight + weight, weighted_sum + weight * value
    pending_count, imputed_reward = _get_pending(candidates, policy_state, index)
    if pending_count > 0:
        weight, value = draws.gamma(branch(key, _PENDING_BRANCH), pending_count), imputed_reward
        total_weight += weight
        weighted_sum += weight * (value - pseudo_reward)
    return pseudo_reward + weighted_sum / total_weight


@algorithm(
    state_layout=StateLayout(_SHARED_SIZE, _ARM_SIZE),
    update_state=_add_to_histogram,
    inputs=frozenset({"random", "spread"}),
)
def bootstrap(
    candidates: Candidates, policy_state: Floats, round: Round, parameters: tuple[float, ...]
) -> None:
    """a randomly weighted mean of the arm's rewards and the highest reward seen on any arm

    Riou and Honda's non-parametric Thompson sampling (2020), which is a Bayesian bootstrap with
    one optimistic pseudo-reward. The highest reward seen replaces their known upper bound. An arm's
    rewards are kept in a histogram of 8 bins, so the draw is exact for up to 8 distinct rewards.
    """
    pulls, count = candidates.pulls, len(candidates.arms)
    pseudo_reward = policy_state[_MAX_REWARD] if policy_state[_HAS_REWARD] else -inf
    best_mean = -inf
    for index in range(count):
        if pulls[index] > 0:
            best_mean = max(best_mean, candidates.means[index])
            pending_count, imputed_reward = _get_pending(candidates, policy_state, index)
            if pending_count > 0:  # where only failures are reported, this is the highest reward
                pseudo_reward = max(pseudo_reward, imputed_reward)
    # No draw exceeds the pseudo-reward. If one arm's mean is about that high, the others would
    # never again be played, although they may have rewards beyond any seen so far.
    min_pulls = 1.0
    if round.spread == 0:
        min_pulls = inf
    elif pseudo_reward - best_mean < _MIN_HEADROOM * round.spread:
        min_pulls = max(1.0, sqrt(round.t) / count)
    for index in range(count):
        if pulls[index] < min_pulls:
            candidates.scores[index] = get_forced_index(pulls[index])
        else:
            key = branch(round.key, candidates.arms[index])
            candidates.scores[index] = _draw_mean(
                candidates, policy_state, index, pseudo_reward, key
            )
