"""One round of combinatorial UCB: bound each link's cost, select the cheapest path, and learn.

Each link is an arm and each traversal is a pull, so the running time depends on the link count, not
on the path count (Chen, Wang and Yuan 2013; Kveton, Wen, Ashkan and Szepesvari 2015).
Time `t` is the number of costs observed on all links.
"""

from math import exp, inf, log
from typing import NamedTuple

from optimist.maths import arm_stats
from optimist.policies.algorithm import Floats
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.forgetting.cusum import CUSUM_DETECTOR
from optimist.policies.forgetting.strategies import StatisticsByArm
from optimist.policies.problem_spec import RewardTransform
from optimist.routing.array_types import FloatBuffer
from optimist.routing.search import SearchWorkspace, find_cheapest_path
from optimist.simulation.engines import hooks

NAN_SCORE = -2
"""The result of `select_path` if the policy's formula returns NaN."""
_COST_COUNT, _MIN_COST, _MAX_COST = range(3)
"""Indices into `LinkState.cost_summary`."""
_MEAN_TIE_BREAK, _HOP_TIE_BREAK = 1e-8, 1e-13
"""Among paths whose bounds are all zero, the lowest mean cost wins, and then the fewest hops."""
_MAX_CLOCK_DRIFT = 1 / 16
"""The fraction by which a link's effective time may grow before its weight is recomputed."""


class LinkState(NamedTuple):
    """The learned state of all links, and the policy's constants."""

    statistics: StatisticsByArm
    policy_state: Floats
    cost_summary: FloatBuffer
    """The count, minimum and maximum of the costs observed on all links."""
    pending_counts: FloatBuffer
    """The number of times that each link was selected since its last observed cost."""
    outage_penalties: FloatBuffer
    """Infinity for a link that is marked as down, and otherwise zero."""
    search_weights: FloatBuffer
    """Each link's weight in the latest search."""
    refresh_times: FloatBuffer
    """The time at which each search weight becomes stale."""
    can_cache_weights: bool
    """True if a link's bound changes only with that link's costs and, slowly, with time."""
    parameters: tuple[float, ...]
    reward_transform: RewardTransform
    forgetting_parameter: float


def create_link_state(bound_policy: BoundPolicy, link_count: int) -> LinkState:
    """Return the state before any observation, with lists as buffers."""
    forgets_per_link = not bound_policy.forgets or bound_policy.forgetting is CUSUM_DETECTOR
    return LinkState(
        statistics=[arm_stats.create_empty() for _ in range(link_count)],
        policy_state=[0.0] * bound_policy.state_layout.get_size(link_count),
        cost_summary=[0.0, 0.0, 0.0],
        pending_counts=[0.0] * link_count,
        outage_penalties=[0.0] * link_count,
        search_weights=[0.0] * link_count,
        refresh_times=[0.0] * link_count,
        can_cache_weights=not bound_policy.is_random and forgets_per_link,
        parameters=bound_policy.parameters,
        reward_transform=bound_policy.reward_transform,
        forgetting_parameter=bound_policy.forgetting.parameter,
    )


def refresh_stale_weights(state: LinkState, key: int) -> bool:
    """Set each stale search weight to its link's lower cost bound. Return False if one is NaN."""
    t, refresh_times = state.cost_summary[_COST_COUNT], state.refresh_times
    for link_index in range(len(refresh_times)):
        if refresh_times[link_index] <= t and not _refresh_weight(state, link_index, t, key):
            return False
    return True


def _refresh_weight(state: LinkState, link_index: int, t: float, key: int) -> bool:
    link_statistics, pending_count = state.statistics[link_index], state.pending_counts[link_index]
    zero, step = state.reward_transform
    min_cost, max_cost = state.cost_summary[_MIN_COST], state.cost_summary[_MAX_COST]
    cost_scale = max_cost if max_cost > 0 else 1.0
    effective_time = hooks.get_time(state.policy_state, link_index, t, 0.0)
    if link_statistics[arm_stats.PULLS] > 0:
        mean = arm_stats.get_mean(link_statistics)
        pulls = link_statistics[arm_stats.PULLS] + pending_count
        variance, spread = arm_stats.get_variance(link_statistics), (min_cost - max_cost) / step
        score = hooks.score(
            mean, pulls, variance, effective_time, -inf, spread, key, link_index, state.parameters
        )
        if score != score:  # NaN
            return False
        weight = max(zero + score * step, _MEAN_TIE_BREAK * abs(zero + mean * step))
    elif pending_count:
        # Each selection without an observed cost raises the weight, which spreads traffic and
        # avoids a link that drops every packet. The weight decays with t, so the link is retried.
        weight = cost_scale * pending_count * exp(-log(t + 2) / pending_count)
    else:
        weight = 0.0
    state.search_weights[link_index] = (
        weight + _HOP_TIE_BREAK * cost_scale + state.outage_penalties[link_index]
    )

    lifetime = t * _MAX_CLOCK_DRIFT / 2 if state.can_cache_weights else 0.0
    max_time = effective_time * (1 + _MAX_CLOCK_DRIFT)
    while (
        lifetime > 1
        and hooks.get_time(state.policy_state, link_index, t + lifetime, 0.0) > max_time
    ):
        lifetime /= 2
    state.refresh_times[link_index] = t + lifetime
    return True


def select_path(
    state: LinkState, workspace: SearchWorkspace, source: int, target: int, key: int
) -> int:
    """Run `find_cheapest_path` on the lower cost bounds. Return its result, or `NAN_SCORE`."""
    if not refresh_stale_weights(state, key):
        return NAN_SCORE
    return find_cheapest_path(workspace, state.search_weights, source, target)


def record_pending(state: LinkState, link_index: int) -> None:
    """Count a traversal whose cost has not been observed yet."""
    state.pending_counts[link_index] += 1
    state.refresh_times[link_index] = 0.0


def set_outage_penalty(state: LinkState, link_index: int, penalty: float) -> None:
    state.outage_penalties[link_index] = penalty
    state.refresh_times[link_index] = 0.0


def record_cost(state: LinkState, link_index: int, cost: float) -> None:
    """Update `state` with the `cost` of one traversal of a link."""
    zero, step = state.reward_transform
    normalized_reward = (cost - zero) / step
    hooks.record_with_forgetting(
        state.statistics,
        state.policy_state,
        link_index,
        normalized_reward,
        state.forgetting_parameter,
    )
    summary = state.cost_summary
    summary[_MIN_COST] = min(summary[_MIN_COST], cost) if summary[_COST_COUNT] else cost
    summary[_MAX_COST] = max(summary[_MAX_COST], cost)
    summary[_COST_COUNT] += 1
    state.pending_counts[link_index] = state.refresh_times[link_index] = 0.0


def compute_mean_costs(state: LinkState) -> list[float]:
    """Return each link's mean cost, or infinity for a link that has no observations."""
    return [
        max(0.0, state.reward_transform.denormalize(arm_stats.get_mean(link_statistics)))
        if link_statistics[arm_stats.PULLS]
        else inf
        for link_statistics in state.statistics
    ]
