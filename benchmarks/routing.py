"""Compare routing speed with a loop over NetworkX's Dijkstra, and regret with per-path UCB1.

Run `python benchmarks/routing.py`. With the arguments `GRAPH.gml FROM TO COST` it also times that
network. With `--policies` after those, it compares policies on that network instead.
"""

import sys
from collections.abc import Hashable
from math import exp, log, sqrt
from random import Random
from time import perf_counter
from typing import NamedTuple

import networkx as nx

import optimist as op

POLICIES = [
    "auto",
    "kl-ucb:family=exponential",
    "thompson:family=normal",
    "ucb1",
    "glr-kl-ucb",
    "auto:discount=0.9997",
]
SCENARIOS = frozendict(undisturbed={}, bursts={"bursts": 0.1}, failures={"failures": 0.03})


class Problem(NamedTuple):
    """The first four arguments of `op.route`."""

    graph: nx.Graph
    source: Hashable
    target: Hashable
    cost: str


def make_problem(graph):
    """Give `graph` random delays, and route from its first node to the furthest one."""
    rng = Random(1)
    nx.set_edge_attributes(graph, {link: rng.uniform(1, 10) for link in graph.edges}, "delay")
    source = next(iter(graph))
    *_, furthest_node = nx.bfs_tree(graph, source)
    return Problem(graph, source, furthest_node, "delay")


def run_networkx_loop(graph, source, target, cost, round_count):
    """Run the same bound in plain Python, and return the seconds spent in Dijkstra's search."""
    graph, rng, total_pulls, search_seconds = graph.copy(), Random(1), 0, 0.0
    links = [attributes for _, _, attributes in graph.edges(data=True)]
    for link in links:
        link.update(pulls=0, total=0.0, sum_of_squares=0.0, bound=1e-9)
    for _ in range(round_count):
        for link in links:
            if pulls := link["pulls"]:
                mean, kl_radius = link["total"] / pulls, 0.5 * log(total_pulls / pulls) / pulls
                variance = max(0.0, link["sum_of_squares"] / pulls - mean * mean)
                link["bound"] = mean * exp(-kl_radius - sqrt(2 * variance * kl_radius) / mean)
        start_time = perf_counter()
        path = nx.dijkstra_path(graph, source, target, "bound")
        search_seconds += perf_counter() - start_time
        for tail, head in nx.utils.pairwise(path):
            link, total_pulls = graph[tail][head], total_pulls + 1
            observed_cost = link[cost] * rng.uniform(0.5, 1.5)
            link["pulls"] += 1
            link["total"] += observed_cost
            link["sum_of_squares"] += observed_cost * observed_cost
    return search_seconds


def run_live_router(graph, source, target, cost, round_count):
    router, rng = op.Router(graph), Random(1)
    for _ in range(round_count):
        route = router.select(source, target)
        costs = [graph.edges[link][cost] * rng.uniform(0.5, 1.5) for link in route.links]
        router.observe(route, costs)


def time_call(function, *arguments, **options):
    """Return the elapsed seconds and the result of the call."""
    start_time = perf_counter()
    result = function(*arguments, **options)
    return perf_counter() - start_time, result


def compare_speed(name, problem):
    link_count = problem.graph.number_of_edges()
    round_count, run_count = min(10_000, 1_200_000 // link_count), max(1, 2_000 // link_count)
    options = {"seed": 1, "workers": 1, "baselines": False}
    op.route(*problem, horizon=1, runs=1, **options)  # exclude compilation from the timing
    # All times are in seconds per round.
    route_time = time_call(op.route, *problem, runs=run_count, **options)[0] / (10_000 * run_count)
    networkx_time, search_time = (
        seconds / round_count for seconds in time_call(run_networkx_loop, *problem, round_count)
    )
    live_time = time_call(run_live_router, *problem, round_count)[0] / round_count
    print(
        f"{name}, {link_count:,} links: {route_time * 1e6:.2f} us a round; "
        f"NetworkX loop {networkx_time * 1e6:.0f} us, {networkx_time / route_time:.0f}x "
        f"(target 20x); its Dijkstra alone {search_time / route_time:.0f}x; "
        f"live Router {live_time * 1e6:.0f} us, {networkx_time / live_time:.1f}x"
    )
    if link_count < 100 and (result := op.route(*problem, runs=10, seed=1)).paths:
        ratio = result["auto"].regret_mean / result["per-path-ucb1"].regret_mean
        print(f"  regret {ratio:.4f} of UCB1's on {result.paths:,} paths (target at most 0.1)")


def compare_policies(problem):
    print(f"{'regret / cheapest cost':28}", *(f"{name:>11}" for name in SCENARIOS))
    results = [
        op.route(*problem, POLICIES, runs=40, seed=1, **options) for options in SCENARIOS.values()
    ]
    for label in results[0].outcomes:
        regrets = (result[label].regret_mean / result.cheapest_cost for result in results)
        print(f"{label:28}", *(f"{regret:11,.0f}" for regret in regrets))


def main(arguments):
    problem = Problem(nx.read_gml(arguments[0]), *arguments[1:4]) if arguments else None
    if "--policies" in arguments:
        compare_policies(problem)
        return
    if problem is not None:
        compare_speed(arguments[0], problem)
    compare_speed("4 x 5 grid", make_problem(nx.grid_2d_graph(4, 5)))
    compare_speed("32 x 32 grid", make_problem(nx.grid_2d_graph(32, 32)))
    compare_speed("1,000 nodes at random", make_problem(nx.random_regular_graph(6, 1000, seed=1)))


if __name__ == "__main__":
    main(sys.argv[1:])
