"""A simulated network: noisy costs, packet loss, interference bursts and link failures."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist import checks
from optimist.errors import OptimistError
from optimist.maths import draws
from optimist.maths.keys import branch, uniform
from optimist.routing.array_types import FloatArray, IntArray
from optimist.routing.costs import MAX_COST, parse_link_attribute
from optimist.routing.network import Network

_LOSS_ATTRIBUTE = "loss"
"""This attribute is a probability: a traversal costs either its whole weight or nothing."""
BURST, FAILURE = 0, 1
"""The kinds of disturbance, as column indices of the arrays of shape (links, 2)."""


@dataclass(frozen=True)
class DisturbanceOptions:
    """The unvalidated arguments of `route` that describe noise, bursts and failures."""

    noise: float | str
    bursts: float | str
    failures: float | str
    duration: float | str
    burst_factor: float | str
    timeout: float | str | None


class NetworkConditions(NamedTuple):
    """The validated parameters of the simulated network, which all runs share."""

    base_costs: FloatArray
    """Each link's mean cost, excluding packet loss."""
    loss_probabilities: FloatArray
    loss_weight: float
    noise: float
    disturbed_fractions: FloatArray
    """Shape (links, 2): the fraction of time that each disturbance is active."""
    mean_duration: float
    burst_factor: float
    timeout: float


class NetworkState(NamedTuple):
    """The true state of the links in one run."""

    conditions: NetworkConditions
    mean_costs: FloatArray
    is_disturbed: NDArray[np.bool_]
    """Shape (links, 2): whether each disturbance is active."""
    period_end_times: FloatArray
    """Shape (links, 2): the time at which each flag in `is_disturbed` is next drawn or toggled."""
    period_counts: IntArray
    """Shape (links, 2): the number of active and inactive periods that have been drawn."""


def parse_conditions(
    network: Network, cost_weights: dict[str, float], options: DisturbanceOptions
) -> NetworkConditions:
    base_costs, loss_probabilities = np.zeros(network.link_count), np.zeros(network.link_count)
    loss_weight = 0.0
    for name, weight in cost_weights.items():
        if name.lower() == _LOSS_ATTRIBUTE:
            loss_probabilities = np.array(parse_link_attribute(network, name, 1))
            loss_weight = weight
        else:
            base_costs += weight * np.array(parse_link_attribute(network, name, MAX_COST))
    max_cost = checks.parse_number("A link's cost", base_costs.max() + loss_weight, 0, MAX_COST)
    burst_factor = checks.parse_number("burst_factor", options.burst_factor, 1, 1e6)
    timeout = 2 * burst_factor * max_cost if options.timeout is None else options.timeout
    burst_fractions = _parse_time_fractions(network, "bursts", options.bursts)
    failure_fractions = _parse_time_fractions(network, "failures", options.failures)
    return NetworkConditions(
        base_costs=base_costs,
        loss_probabilities=loss_probabilities,
        loss_weight=loss_weight,
        noise=checks.parse_number("noise", options.noise, 0, 1),
        disturbed_fractions=np.column_stack((burst_fractions, failure_fractions)),
        mean_duration=checks.parse_number("duration", options.duration, 1),
        burst_factor=burst_factor,
        timeout=checks.parse_number("timeout", timeout, 0, 1e7 * MAX_COST),
    )


def _parse_time_fractions(network: Network, option_name: str, value: float | str) -> list[float]:
    """Return a fraction per link. `value` is one number for all, or a link attribute's name."""
    try:
        checks.parse_number(option_name, value)
    except OptimistError:
        return parse_link_attribute(network, str(value), 1, default=0)
    return [checks.parse_number(option_name, value, 0, 1)] * network.link_count


def compute_undisturbed_costs(conditions: NetworkConditions) -> FloatArray:
    """Return each link's mean cost outside bursts and failures."""
    return conditions.base_costs + conditions.loss_weight * conditions.loss_probabilities


def compute_max_costs(conditions: NetworkConditions) -> FloatArray:
    """Return the maximum cost of one traversal of each link."""
    has_bursts, has_failures = (conditions.disturbed_fractions > 0).T
    loss_costs = np.where(conditions.loss_probabilities > 0, conditions.loss_weight, 0)
    undisturbed_max_costs = conditions.base_costs * (1 + conditions.noise) + loss_costs
    max_costs: FloatArray = np.maximum(
        undisturbed_max_costs * np.where(has_bursts, conditions.burst_factor, 1),
        np.where(has_failures, conditions.timeout, 0),
    )
    return max_costs


def create_network_state(conditions: NetworkConditions) -> NetworkState:
    shape = conditions.disturbed_fractions.shape
    return NetworkState(
        conditions=conditions,
        mean_costs=compute_undisturbed_costs(conditions),
        is_disturbed=np.zeros(shape, bool),
        period_end_times=np.where(conditions.disturbed_fractions > 0, 0.0, inf),
        period_counts=np.zeros(shape, np.int64),
    )


def advance_disturbances(state: NetworkState, key: int, t: int) -> float:
    """Apply every transition up to round `t`, and return the time of the next one.

    Active and inactive periods alternate, with exponential durations that depend only on `key`, so
    every policy sees the same disturbances.
    """
    conditions, next_transition_time = state.conditions, inf
    for link_index in range(len(state.mean_costs)):
        for kind in range(2):
            while state.period_end_times[link_index, kind] <= t:
                fraction = conditions.disturbed_fractions[link_index, kind]
                period_index = int(state.period_counts[link_index, kind])
                period_key = branch(branch(key, 2 * link_index + kind), period_index)
                if period_index == 0:
                    is_active = uniform(branch(period_key, 0)) < fraction
                else:
                    is_active = not state.is_disturbed[link_index, kind]
                relative_duration = 1.0 if is_active else (1 - fraction) / fraction
                mean_duration = conditions.mean_duration * relative_duration
                duration = mean_duration * draws.exponential(period_key) if fraction < 1 else inf
                state.period_end_times[link_index, kind] += duration
                state.is_disturbed[link_index, kind] = is_active
                state.period_counts[link_index, kind] = period_index + 1
                mean_loss_cost = conditions.loss_weight * conditions.loss_probabilities[link_index]
                state.mean_costs[link_index] = _apply_disturbances(
                    state, link_index, conditions.base_costs[link_index] + mean_loss_cost
                )
            next_transition_time = min(
                next_transition_time, state.period_end_times[link_index, kind]
            )
    return next_transition_time


def draw_link_cost(state: NetworkState, link_index: int, round_key: int) -> float:
    """Return the random cost of one traversal of a link."""
    conditions, link_key = state.conditions, branch(round_key, link_index)
    cost = conditions.base_costs[link_index] * (1 + conditions.noise * (2 * uniform(link_key) - 1))
    if (
        conditions.loss_weight > 0
        and uniform(branch(link_key, 0)) < conditions.loss_probabilities[link_index]
    ):
        cost += conditions.loss_weight
    return _apply_disturbances(state, link_index, cost)


def _apply_disturbances(state: NetworkState, link_index: int, cost: float) -> float:
    if state.is_disturbed[link_index, FAILURE]:
        return state.conditions.timeout
    return cost * state.conditions.burst_factor if state.is_disturbed[link_index, BURST] else cost
