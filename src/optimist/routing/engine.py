"""The kernel templates that simulate one run, with an arm per link or an arm per path."""

from typing import NamedTuple

from optimist.compiler.machine import read_shared
from optimist.maths import keys
from optimist.policies.problem_spec import RewardTransform
from optimist.routing.array_types import FloatArray, IndexBuffer, IntArray
from optimist.routing.combinatorial_ucb import LinkState, record_cost, select_path
from optimist.routing.network_state import NetworkState, advance_disturbances, draw_link_cost
from optimist.routing.search import SearchWorkspace, find_cheapest_path
from optimist.simulation.engines.compiled_agent import (
    CompiledAgent,
    record_reward,
    reset_agent,
    select_arm,
)
from optimist.simulation.engines.kernel_io import FINISHED, NOT_A_NUMBER, STOPPED

REGRET_CURVE, OPTIMAL_ROUNDS_CURVE = 0, 1
"""Row indices of `RunState.curves`."""
_NEXT_TRANSITION_TIME, _OPTIMAL_COST, _REGRET, _OPTIMAL_ROUND_COUNT, _CHECKPOINT_INDEX = range(5)
"""Indices into `RunState.scalars`."""
SCALAR_COUNT = 5


class RunState(NamedTuple):
    """The inputs of one run, and the buffers that the kernel writes."""

    network_state: NetworkState
    workspace: SearchWorkspace
    source: int
    target: int
    choice_key: int
    cost_key: int
    disturbance_key: int
    checkpoints: IntArray
    curves: FloatArray
    """Shape (2, checkpoints): cumulative regret, and the count of rounds on a cheapest path."""
    traversal_counts: IntArray
    """The number of rounds that used each link."""
    scalars: FloatArray
    """`SCALAR_COUNT` mutable values that persist between rounds, initially zero."""
    control_flags: IntArray
    """The stop request and the progress counter of `workers.Task`."""


class PathBandit(NamedTuple):
    """A bandit with one arm per path."""

    path_offsets: IntArray
    """Path p is `path_links[path_offsets[p]:path_offsets[p + 1]]`."""
    path_links: IntArray
    agent: CompiledAgent
    reward_transform: RewardTransform


def _begin_round(run: RunState, t: int) -> bool:
    """Advance the network state to round `t`. Return False if a stop was requested."""
    if t >= run.scalars[_NEXT_TRANSITION_TIME]:
        run.scalars[_NEXT_TRANSITION_TIME] = advance_disturbances(
            run.network_state, run.disturbance_key, t
        )
        mean_costs = run.network_state.mean_costs
        hop_count = find_cheapest_path(run.workspace, mean_costs, run.source, run.target)
        run.scalars[_OPTIMAL_COST] = 0.0
        for hop in range(hop_count):
            run.scalars[_OPTIMAL_COST] += mean_costs[run.workspace.path_links[hop]]
    run.control_flags[1] += 1
    return read_shared(run.control_flags) == 0


def _end_round(run: RunState, t: int, path_links: IndexBuffer, start: int, stop: int) -> None:
    """Record the regret and the traversals of round `t`, which used `path_links[start:stop]`."""
    scalars, expected_cost = run.scalars, 0.0
    for hop in range(start, stop):
        expected_cost += run.network_state.mean_costs[path_links[hop]]
        run.traversal_counts[path_links[hop]] += 1
    if expected_cost <= scalars[_OPTIMAL_COST] * (1 + 1e-12):  # equal sums may round differently
        scalars[_OPTIMAL_ROUND_COUNT] += 1
    else:
        scalars[_REGRET] += expected_cost - scalars[_OPTIMAL_COST]
    checkpoint_index = int(scalars[_CHECKPOINT_INDEX])
    if t + 1 == run.checkpoints[checkpoint_index]:
        run.curves[REGRET_CURVE, checkpoint_index] = scalars[_REGRET]
        run.curves[OPTIMAL_ROUNDS_CURVE, checkpoint_index] = scalars[_OPTIMAL_ROUND_COUNT]
        scalars[_CHECKPOINT_INDEX] += 1


def simulate_per_link(run: RunState, link_state: LinkState) -> int:
    """Learn the cost of each link, as `Router` does. Return a `kernel_io` status."""
    path_links = run.workspace.path_links
    for t in range(run.checkpoints[-1]):
        if not _begin_round(run, t):
            return STOPPED
        choice_key = keys.branch(run.choice_key, t)
        hop_count = select_path(link_state, run.workspace, run.source, run.target, choice_key)
        if hop_count < 0:
            return NOT_A_NUMBER
        cost_key = keys.branch(run.cost_key, t)
        for hop in range(hop_count):
            cost = draw_link_cost(run.network_state, path_links[hop], cost_key)
            record_cost(link_state, path_links[hop], cost)
        _end_round(run, t, path_links, 0, hop_count)
    return FINISHED


def simulate_per_path(run: RunState, bandit: PathBandit) -> int:
    """Learn the total cost of each path, ignoring shared links. Return a `kernel_io` status."""
    zero, step = bandit.reward_transform
    reset_agent(bandit.agent)
    for t in range(run.checkpoints[-1]):
        if not _begin_round(run, t):
            return STOPPED
        choice_key = keys.branch(run.choice_key, t)
        arm = select_arm(bandit.agent, t, 0, choice_key)
        start, stop = bandit.path_offsets[arm], bandit.path_offsets[arm + 1]
        cost_key, cost = keys.branch(run.cost_key, t), 0.0
        for hop in range(start, stop):
            cost += draw_link_cost(run.network_state, bandit.path_links[hop], cost_key)
        record_reward(bandit.agent, arm, (cost - zero) / step, 1.0, False)
        _end_round(run, t, bandit.path_links, start, stop)
    return FINISHED
