"""`route`: simulate routing policies on a network, and compare them with baselines."""

from contextlib import closing
from functools import partial
from itertools import batched
from math import ceil

import numpy as np

from optimist import checks
from optimist.errors import OptimistError
from optimist.policies.catalogue import Policies, resolve_policies
from optimist.routing.costs import CostLike, resolve_cost_weights
from optimist.routing.link_policy import bind_link_policy
from optimist.routing.network import Node
from optimist.routing.network_state import (
    BURST,
    FAILURE,
    DisturbanceOptions,
    compute_max_costs,
    compute_undisturbed_costs,
    parse_conditions,
)
from optimist.routing.paths import list_simple_paths
from optimist.routing.problem import RoutingProblem
from optimist.routing.reading import GraphLike, read_network
from optimist.routing.result import FEWEST_HOPS, PER_PATH, RouteOutcome, RoutingResult
from optimist.routing.strategies import PerLinkStrategy, PerPathStrategy, RoutingStrategy
from optimist.simulation.workers import Task, run_tasks

MAX_RUNS = 100_000
_MAX_CHUNKS_PER_STRATEGY = 32


def route(
    graph: GraphLike,
    source: Node,
    target: Node,
    cost: CostLike | None = None,
    policies: Policies = "auto",
    horizon: int | float | str = 10_000,
    runs: int | float | str | None = None,
    *,
    seed: int | str | None = None,
    directed: bool | None = None,
    noise: float | str = 0.5,
    bursts: float | str = 0,
    failures: float | str = 0,
    duration: float | str = 500,
    burst_factor: float | str = 5,
    timeout: float | str | None = None,
    baselines: bool = True,
    workers: int | None = None,
    progress: bool | None = None,
) -> RoutingResult:
    """Simulate `horizon` packets from `source` to `target`, learning from noisy link costs.

    Args:
        graph: A GML, GraphML or edge-list CSV file, a NetworkX graph, or a list of links.
        cost: The link attribute that holds mean costs, or weights such as "delay=1,loss=50".
        policies: The policies that bound link costs: one, a list, or a mapping from labels.
        runs: 100 by default, and fewer on networks of more than 200 links.
        directed: Whether links are directed; by default, inferred from `graph`.
        noise: The maximum deviation of a link's cost from its mean, as a fraction of the mean.
        bursts: The fraction of time that a link has interference, or an attribute that holds it.
        failures: The fraction of time that a link is down, or an attribute that holds it.
        duration: The mean duration of a burst or a failure, in rounds.
        burst_factor: The multiplier of a link's cost during a burst.
        timeout: The cost of using a failed link; by default, twice the highest link cost in a
            burst.
        baselines: Also simulate a fixed fewest-hops route, and UCB1 with one arm per path.
    """
    network = read_network(graph, directed)
    source_index, target_index = network.get_node_index(source), network.get_node_index(target)
    if source_index == target_index:
        raise OptimistError(f"source and target must be two different nodes; both are {source!r}.")
    cost_weights = resolve_cost_weights(network, cost)
    options = DisturbanceOptions(noise, bursts, failures, duration, burst_factor, timeout)
    conditions = parse_conditions(network, cost_weights, options)
    round_count = checks.parse_count("horizon", horizon)
    default_run_count = max(4, min(100, 20_000 // network.link_count))
    run_count = checks.parse_count("runs", default_run_count if runs is None else runs, 1, MAX_RUNS)
    checkpoints = np.unique(np.linspace(0, round_count, 101).round().clip(1).astype(np.int64))
    problem = RoutingProblem(
        network, source_index, target_index, conditions, checkpoints, checks.parse_seed(seed)
    )

    undisturbed_costs = compute_undisturbed_costs(conditions)
    cheapest_path = problem.find_cheapest_path(undisturbed_costs.tolist())
    if not cheapest_path:
        raise network.make_no_path_error(source_index, target_index)
    fewest_hops_path = problem.find_cheapest_path([1.0] * network.link_count)

    policies_by_label = resolve_policies(policies)
    if reserved_labels := policies_by_label.keys() & {FEWEST_HOPS, PER_PATH}:
        raise OptimistError(
            f"policies must not use the label {min(reserved_labels)!r}, which names a baseline."
        )
    max_cost = float(compute_max_costs(conditions).max()) or 1.0
    min_traversal_count = round_count * len(fewest_hops_path)
    strategies: dict[str, RoutingStrategy] = {
        label: PerLinkStrategy(
            problem, bind_link_policy(policy, network.link_count, min_traversal_count, max_cost)
        )
        for label, policy in policies_by_label.items()
    }
    paths = None
    if checks.parse_flag("baselines", baselines):
        strategies[FEWEST_HOPS] = PerPathStrategy.from_paths(problem, [fewest_hops_path])
        if paths := list_simple_paths(network, source_index, target_index):
            strategies[PER_PATH] = PerPathStrategy.from_paths(problem, paths)

    settings = {
        "source": str(network.nodes[source_index]),
        "target": str(network.nodes[target_index]),
        "nodes": len(network.nodes),
        "links": network.link_count,
        "directed": network.directed,
        "cost": cost_weights,
        "policies": list(policies_by_label),
        "horizon": round_count,
        "runs": run_count,
        "seed": problem.seed,
        "noise": conditions.noise,
        "bursts": float(conditions.disturbed_fractions[:, BURST].mean()),
        "failures": float(conditions.disturbed_fractions[:, FAILURE].mean()),
        "duration": conditions.mean_duration,
        "burst_factor": conditions.burst_factor,
        "timeout": conditions.timeout,
    }
    return RoutingResult(
        settings=settings,
        network=network,
        outcomes=_simulate_strategies(problem, strategies, run_count, workers, progress),
        cheapest_route=network.make_route(source_index, cheapest_path),
        cheapest_cost=float(undisturbed_costs[list(cheapest_path)].sum()),
        paths=len(paths) if paths else None,
    )


def _simulate_strategies(
    problem: RoutingProblem,
    strategies: dict[str, RoutingStrategy],
    run_count: int,
    workers: int | None,
    progress: bool | None,
) -> dict[str, RouteOutcome]:
    chunk_size = ceil(run_count / _MAX_CHUNKS_PER_STRATEGY)
    chunks = list(batched(range(run_count), chunk_size, strict=False))
    tasks = [
        Task(partial(strategy.simulate_chunk, chunk), len(chunk) * int(problem.checkpoints[-1]))
        for strategy in strategies.values()
        for chunk in chunks
    ]
    with closing(run_tasks(tasks, workers, None, progress)) as finished_tasks:
        results_by_task_index = dict(finished_tasks)
    ordered_results = (results_by_task_index[index] for index in range(len(tasks)))
    return {
        label: RouteOutcome.from_chunks(problem, [next(ordered_results) for _ in chunks])
        for label in strategies
    }
