import json
from random import Random

import networkx as nx
import numpy as np
import pytest
from support.shared import SHARED, needs_shared

import optimist as op
from optimist.maths import keys
from optimist.routing.network_state import (
    DisturbanceOptions,
    advance_disturbances,
    create_network_state,
    draw_link_cost,
    parse_conditions,
)
from optimist.routing.reading import read_network


def make_grid(row_count, column_count, **link_attributes):
    """Return a grid with random delays, and two opposite corners."""
    graph, rng = nx.grid_2d_graph(row_count, column_count), Random(1)
    for *_, attributes in graph.edges(data=True):
        attributes.update(delay=rng.uniform(1, 10), **link_attributes)
    return graph, (0, 0), (row_count - 1, column_count - 1)


def test_compiled_study_matches_a_live_router_on_the_same_random_costs():
    graph, source, target = make_grid(3, 4, loss=0.05)
    cost_weights = {"delay": 1.0, "loss": 20.0}
    options = DisturbanceOptions(
        noise=0.5, bursts=0.1, failures=0.02, duration=60, burst_factor=5, timeout=200
    )
    result = op.route(
        graph, source, target, cost_weights, horizon=600, runs=1, seed=3, **vars(options)
    )

    network, router, expected_regret = read_network(graph), op.Router(graph), 0
    state = create_network_state(parse_conditions(network, cost_weights, options))
    for t in range(600):
        advance_disturbances(state, keys.derive_stream_key(3, 0, keys.MEANS), t)
        route = router.select(source, target)
        round_key = keys.branch(keys.derive_stream_key(3, 0, keys.REWARDS), t)
        link_indices = [network.get_link_index(link) for link in route.links]
        router.observe(route, [draw_link_cost(state, index, round_key) for index in link_indices])
        nx.set_edge_attributes(graph, dict(zip(graph.edges, state.mean_costs, strict=True)), "mean")
        optimal_cost = nx.dijkstra_path_length(graph, source, target, "mean")
        expected_regret += state.mean_costs[link_indices].sum() - optimal_cost
    assert result["auto"].regret_mean == pytest.approx(expected_regret)
    assert result["auto"].route == router.best(source, target)


def test_costs_and_disturbances_match_their_options():
    attributes = {"delay": 4, "loss": 0.1, "interference": 0.25}
    network = read_network([(0, node, attributes) for node in range(1, 2001)])
    options = DisturbanceOptions(
        noise=0.5, bursts="interference", failures=0.1, duration=10, burst_factor=3, timeout=100
    )
    state = create_network_state(parse_conditions(network, {"delay": 1, "loss": 20}, options))
    advance_disturbances(state, 1, 0)
    assert state.is_disturbed.mean(axis=0) == pytest.approx([0.25, 0.1], abs=0.03)
    assert state.period_end_times[state.is_disturbed].mean() == pytest.approx(10, rel=0.12)
    advance_disturbances(state, 1, 100)
    assert state.is_disturbed.mean(axis=0) == pytest.approx([0.25, 0.1], abs=0.03)
    assert set(state.mean_costs) == {6, 18, 100}
    costs = np.array(
        [[draw_link_cost(state, index, key) for index in range(2000)] for key in range(5)]
    )
    assert (costs / state.mean_costs).mean() == pytest.approx(1, abs=0.03)


def test_per_link_learning_has_less_regret_than_both_baselines():
    graph, source, target = make_grid(4, 4)
    result = op.route(graph, source, target, runs=8, seed=1)
    assert result.best_path == nx.shortest_path(graph, source, target, "delay")
    assert result.paths == 184
    assert result["auto"].regret_mean < result["per-path-ucb1"].regret_mean / 10
    fewest_hops = result["fewest-hops"]
    assert len(fewest_hops.route.links) == 6
    assert fewest_hops.regret == pytest.approx(
        10_000 * (fewest_hops.route_cost - result.cheapest_cost)
    )


def test_per_path_ucb1_matches_a_plain_loop():
    links = [("s", "t", {"delay": delay}) for delay in (2, 3, 4)]
    result = op.route(links, "s", "t", horizon=500, runs=1, noise=0)
    index, pulls = op.get_policy("ucb1").indexer(reward_range=(-4, 0)), {2: 1, 3: 1, 4: 1}
    for t in range(3, 500):
        pulls[max(pulls, key=lambda delay: index(-delay, pulls[delay], t))] += 1
    assert result["per-path-ucb1"].regret_mean == pulls[3] + 2 * pulls[4]


def test_auto_adapts_to_bursts_and_failures():
    result = op.route(*make_grid(3, 4), runs=8, seed=1, bursts=0.1, failures=0.03)
    assert result["auto"].regret_mean < result["fewest-hops"].regret_mean / 3
    assert result["auto"].regret_mean < result["per-path-ucb1"].regret_mean / 3


def test_results_depend_on_the_seed_alone():
    def simulate_regrets(**options):
        return op.route(*make_grid(3, 3), horizon=300, bursts=0.1, **options)[
            "auto"
        ].regret.tolist()

    regrets = simulate_regrets(runs=40, seed=1, workers=1)
    assert regrets == simulate_regrets(runs=70, seed=1, workers=3, baselines=False)[:40]
    assert len({*regrets, *simulate_regrets(runs=40, seed=2)}) == 80


def test_a_mapping_of_policies_labels_every_output(tmp_path):
    options = {"horizon": 200, "runs": 2, "seed": 1, "baselines": False}
    specs_by_label = {"_Mine [b]": "auto", "$Scaled$": "auto:scale=2"}
    result = op.route(*make_grid(3, 3), policies=specs_by_label, **options)
    labels = list(specs_by_label)

    expected = op.route(*make_grid(3, 3), **options)["auto"]
    assert result[labels[0]].regret.tolist() == expected.regret.tolist()
    assert result.best_policy in labels
    assert result.to_dict()["settings"]["policies"] == labels
    assert [row["policy"] for row in result.to_rows()] == labels
    assert [text.get_text() for text in result.plot("regret").get_legend().get_texts()] == labels
    assert result.best_policy in result.plot("network").get_title("left")
    for text in (repr(result), result.report(tmp_path / "report.html").read_text()):
        assert all(label in text for label in labels)


def test_large_network_is_routed_without_the_per_path_baseline():
    graph, rng = nx.random_regular_graph(4, 1000, seed=1), Random(1)
    nx.set_edge_attributes(graph, {link: rng.uniform(1, 10) for link in graph.edges}, "delay")
    result = op.route(graph, 0, 999, horizon=4000, runs=2, seed=1)
    assert result.best_path == nx.shortest_path(graph, 0, 999, "delay")
    assert result.paths is None
    assert "could not be listed" in " ".join(repr(result).split())
    assert len(result.plot("network").collections[0].get_segments()) == 2000


def test_links_that_cost_nothing_have_no_regret(tmp_path):
    result = op.route([(1, 2, {"cost": 0}), (2, 3, {"cost": 0})], 1, 3, horizon=50, runs=2)
    assert [row["regret_mean"] for row in result.to_rows()] == [0, 0, 0]
    assert result.report(tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "options", "expected_message"),
    [
        (("a", "cc"), {}, "Unknown node 'cc'. Did you mean 'c'"),
        (("a", "a"), {}, "two different nodes"),
        (("a", "x"), {}, "no path from 'a' to 'x'"),
        (("c", "a"), {"directed": True}, "no path.*is directed"),
        (("a", "c", "dealy"), {}, "Did you mean 'delay'"),
        (("a", "c", "delay=-1"), {}, "weight of delay must be at least 0"),
        (("a", "c", "delay=0"), {}, "at least one positive weight"),
        (("a", "c", "loss"), {}, "loss of the link .* at most 1"),
        (("a", "c"), {"noise": 2}, "noise must be at most 1"),
        (("a", "c"), {"bursts": 1.5}, "bursts must be at most 1"),
        (("a", "c"), {"horizon": 0}, "horizon"),
        (("a", "c"), {"policies": {"fewest-hops": "auto"}}, "label 'fewest-hops'"),
        (("a", "c"), {"policies": {"per-path-ucb1": "auto"}, "baselines": False}, "a baseline"),
    ],
)
def test_invalid_argument_error_names_the_cause(arguments, options, expected_message):
    links = [(*endpoints, {"delay": 1, "loss": 5}) for endpoints in ("ab", "bc", "xy")]
    with pytest.raises(op.OptimistError, match=expected_message):
        op.route(links, *arguments, **options)


def test_command_writes_every_format_and_escapes_node_names(cli, tmp_path):
    markup = "<script>$x^$"
    (tmp_path / "net.csv").write_text(f"source,target,delay\n=a,{markup},1\n{markup},c,1\n=a,c,5\n")
    command = ["route", "net.csv", "--from", "=a", "--to", "c", "--horizon", 500, "--runs", 3]
    output = json.loads(cli(*command, "--json", "--report", "r.html", "--csv", "r.csv").stdout)
    assert output["best_path"] == ["=a", markup, "c"]
    regrets = {row["policy"]: row["regret_mean"] for row in output["results"]}
    assert regrets["auto"] < regrets["per-path-ucb1"] < regrets["fewest-hops"] == 1500
    page = (tmp_path / "r.html").read_text()
    assert page.count("<img") == 2
    assert "<script>" not in page
    assert ",'=a > " in (tmp_path / "r.csv").read_text()
    assert "Unknown node 'z'" in cli(*command[:5], "z", status=2).stderr


@needs_shared
def test_cheapest_path_is_learned_on_the_geant_backbone():
    result = op.route(SHARED / "data/geant.gml", "pt1.pt", "pl1.pl", "dist", runs=8, seed=1)
    assert result.best_path == ["pt1.pt", "es1.es", "fr1.fr", "de1.de", "cz1.cz", "pl1.pl"]
    assert (result.paths, result.cheapest_cost) == (1054, pytest.approx(2754.18))
    assert result["auto"].regret_mean < result["per-path-ucb1"].regret_mean / 10
