import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from math import inf, log, nan, sqrt
from random import Random

import networkx as nx
import pytest
from support.release_scenarios import FIXTURE_DIRECTORY, ROUTER_SETTINGS

import optimist as op

DELAYS = {("a", "b"): 1, ("b", "d"): 1, ("a", "c"): 2, ("c", "d"): 2, ("a", "d"): 9, ("d", "e"): 1}
VIA_B, VIA_C = ("a", "b", "d"), ("a", "c", "d")


def send_packets(router, packet_count, delays=DELAYS, cost_scale=1, endpoints=("a", "d")):
    """Select routes and observe noisy costs. Return the nodes of each route."""
    rng, paths = Random(1), []
    for _ in range(packet_count):
        route = router.select(*endpoints)
        means = [delays[link] if link in delays else delays[link[::-1]] for link in route.links]
        router.observe(route, [cost_scale * mean * rng.uniform(0.5, 1.5) for mean in means])
        paths.append(route.nodes)
    return paths


@pytest.mark.parametrize(
    "policy",
    ["auto", "ucb1", "kl-ucb", "kl-ucb:family=exponential", "thompson", "auto:window=500"],
)
def test_every_bounding_policy_converges_to_the_cheapest_path(policy):
    router = op.Router(DELAYS, policy, max_cost=14, seed=1)
    assert Counter(send_packets(router, 1500)[-500:])[VIA_B] > 300
    assert router.best("a", "d").nodes == VIA_B


def test_link_lower_bound_equals_the_policy_index():
    router = op.Router(DELAYS, "ucb1", max_cost=10)
    for _ in range(100):
        router.observe({("a", "d"): 9, ("b", "a"): 1})
    status = router.status()
    assert status["a", "d"] == pytest.approx((100, 9, 9 - 10 * sqrt(2 * log(200) / 100)))
    assert status["a", "b"] == pytest.approx((100, 1, 0), abs=1e-6)
    assert status["c", "d"].mean is None


def test_choices_do_not_depend_on_the_unit_of_cost():
    scales = 1, 2.0**-30, 2.0**40
    paths = [send_packets(op.Router(DELAYS), 300, cost_scale=scale) for scale in scales]
    assert paths[0] == paths[1] == paths[2]


def test_node_pairs_share_link_statistics():
    router = op.Router(DELAYS)
    send_packets(router, 300)
    assert Counter(send_packets(router, 10, endpoints=("e", "a")))["e", "d", "b", "a"] >= 9


def test_auto_avoids_a_degraded_link_until_it_recovers():
    router = op.Router(DELAYS)
    send_packets(router, 5000)
    assert Counter(send_packets(router, 200, DELAYS | {("a", "b"): 8}))[VIA_C] > 180
    assert Counter(send_packets(router, 2000))[VIA_B] > 1200


def test_link_is_retried_after_an_outlier_as_its_first_cost():
    router = op.Router(DELAYS)
    router.observe({("a", "b"): 50})
    assert Counter(send_packets(router, 1000))[VIA_B] > 700


def test_traffic_is_balanced_while_all_costs_are_pending():
    router = op.Router([(endpoint, relay) for relay in range(4) for endpoint in "st"])
    assert set(Counter(router.select("s", "t") for _ in range(400)).values()) == {100}


def test_link_without_observations_is_retried_rarely():
    router, attempt_rounds = op.Router([("s", "t"), ("s", "t")]), []
    for round_index in range(3000):
        route = router.select("s", "t")
        if route.links == (("s", "t", 0),):
            router.observe(route, [None])
            attempt_rounds.append(round_index)
        else:
            router.observe(route, [1])
    assert len(attempt_rounds) < 10
    assert attempt_rounds[-1] > 100


def test_a_link_that_is_down_carries_nothing_until_it_is_up():
    router = op.Router(DELAYS)
    send_packets(router, 200)
    router.link_down("b", "a")
    assert VIA_B not in send_packets(router, 50)
    assert router.best("a", "d").nodes == VIA_C
    assert router.status()["a", "b"].lower == inf
    router.link_up("a", "b")
    assert router.select("a", "d").nodes == VIA_B
    router.link_down("d", "e")
    with pytest.raises(op.OptimistError, match="no path from 'a' to 'e' over links that are up"):
        router.select("a", "e")


def test_cost_is_the_weighted_sum_of_the_quantities():
    router = op.Router(DELAYS, cost="delay,loss=50,hops=0.25")
    router.observe({("a", "b"): {"delay": 2, "loss": True, "jitter": 7}})
    assert router.status()["a", "b"].mean == 52.25


@pytest.mark.parametrize(
    ("costs", "expected_message"),
    [
        ([1, -1], "at least 0"),
        ([1, nan], "finite"),
        ([1, "slow"], "must be a number"),
        ([1, 101], "above max_cost"),
        ([1, {"delay": 1}], "missing the quantity loss"),
        ([1], "list of 2 costs"),
        (7, "list of 2 costs"),
        ({("a", "b"): 1, ("b", "a"): 1}, "no link from 'b' to 'a'"),
        ({("a", "b"): 1, ("b", "x"): 1}, "Unknown node 'x'"),
    ],
)
def test_invalid_observation_records_no_cost(costs, expected_message):
    router = op.Router([("a", "b"), ("b", "c")], cost="delay,loss=9", max_cost=100, directed=True)
    with pytest.raises(op.OptimistError, match=expected_message):
        router.observe(router.select("a", "c"), costs)
    assert not any(link.pulls for link in router.status().values())


@pytest.mark.parametrize(
    ("policy", "expected_message"),
    [("imed", "cannot be added"), ("uniform", "cannot be added"), ("ucb1", "max_cost")],
)
def test_a_policy_that_cannot_bound_a_cost_is_rejected(policy, expected_message):
    with pytest.raises(op.OptimistError, match=expected_message):
        op.Router(DELAYS, policy, max_cost=None if policy == "ucb1" else 10)


@pytest.mark.parametrize("formula", [lambda mean: mean * nan, lambda mean: mean / 0])
def test_formula_that_returns_nan_raises_an_error(formula):
    with pytest.raises(op.OptimistError, match="NaN"):
        send_packets(op.Router(DELAYS, formula), 2)


def test_threads_lose_no_observation():
    router = op.Router(DELAYS, "kl-ucb:family=exponential")
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(send_packets, router, 300, endpoints=("a", "e")) for _ in range(4)]
    traversal_count = sum(len(nodes) - 1 for future in futures for nodes in future.result())
    assert sum(link.pulls for link in router.status().values()) == traversal_count


def test_a_live_decision_loads_no_compiler():
    code = "import sys, optimist as op; op.Router([(1, 2)]).select(1, 2); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize("policy", ["auto", "thompson:family=normal", "auto:discount=0.99"])
def test_loaded_router_makes_the_same_decisions_as_the_saved_one(tmp_path, policy):
    grid, rng = nx.grid_2d_graph(4, 4), Random(2)
    delays = {link: rng.uniform(1, 3) for link in grid.edges}
    router, endpoints = op.Router(grid, policy), ((0, 0), (3, 3))
    send_packets(router, 100, delays, endpoints=endpoints)
    router.link_down((0, 0), (0, 1))
    router.select(*endpoints)
    router.save(tmp_path / "router.json")
    assert json.loads((tmp_path / "router.json").read_text(), parse_constant=pytest.fail)["version"]
    loaded = op.Router.load(tmp_path / "router.json")
    assert loaded.status() == router.status()
    assert send_packets(loaded, 100, delays, endpoints=endpoints) == send_packets(
        router, 100, delays, endpoints=endpoints
    )


def test_custom_formula_must_be_passed_to_load(tmp_path):
    def custom_bound(mean, pulls):
        return mean + 1 / pulls

    router = op.Router(DELAYS, custom_bound)
    send_packets(router, 20)
    router.save(tmp_path / "router.json")
    assert op.Router.load(tmp_path / "router.json", custom_bound).status() == router.status()
    with pytest.raises(op.OptimistError, match="custom-bound"):
        op.Router.load(tmp_path / "router.json")


@pytest.mark.parametrize(
    ("corrupt_text", "expected_message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"decisions": 0', '"decisions": 7'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": "one"'), "version must be"),
        (lambda text: "[]", "not a saved router"),
    ],
)
def test_a_damaged_file_is_rejected(tmp_path, corrupt_text, expected_message):
    path = tmp_path / "router.json"
    op.Router(DELAYS).save(path)
    path.write_text(corrupt_text(path.read_text()))
    with pytest.raises(op.OptimistError, match=expected_message):
        op.Router.load(path)


@pytest.mark.parametrize("changes", [{}, {"sha256": None, "state": []}])
def test_a_newer_file_is_rejected_as_newer_not_as_damaged(tmp_path, changes):
    path = tmp_path / "router.json"
    op.Router(DELAYS).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | changes | {"version": 2}))
    with pytest.raises(op.OptimistError, match=r"version 2.*Upgrade") as raised:
        op.Router.load(path)
    assert "damaged" not in str(raised.value).replace(str(path), "")


@pytest.mark.parametrize("name", ROUTER_SETTINGS)
def test_a_released_file_is_saved_again_with_the_same_keys(tmp_path, name):
    released_path = FIXTURE_DIRECTORY / f"router-{name}.json"
    op.Router.load(released_path).save(tmp_path / "router.json")
    saved = json.loads((tmp_path / "router.json").read_text())
    del saved["state"]["reward_transform"]  # optional, and absent in the release
    assert saved == json.loads(released_path.read_text()) | {"sha256": saved["sha256"]}


def test_editing_a_custom_policys_rewards_option_changes_no_mean(tmp_path):
    bounded, unscaled = (
        op.policy(name="custom", rewards=kind)(lambda mean, error: mean + error)(window=9)
        for kind in ("bounded", "any")
    )
    router = op.Router(DELAYS, bounded, max_cost=100)
    for cost in (70, 90):
        router.observe({("a", "d"): cost})
    router.save(tmp_path / "router.json")
    loaded = op.Router.load(tmp_path / "router.json", unscaled)
    for _ in range(7):  # fills the window, so that the means are computed again from it
        loaded.observe({("a", "d"): 80})
    assert loaded.status()["a", "d"].mean == pytest.approx(80)


def test_loading_rejects_a_policy_other_than_the_saved_one(tmp_path):
    op.Router(DELAYS, "ucb1", max_cost=10).save(tmp_path / "router.json")
    assert "ucb1" in repr(op.Router.load(tmp_path / "router.json", op.get_policy("ucb1")))
    with pytest.raises(op.OptimistError, match="saved with the policy ucb1; got policy=auto"):
        op.Router.load(tmp_path / "router.json", "auto")


def test_nodes_that_json_cannot_hold_are_rejected_before_writing(tmp_path):
    with pytest.raises(op.OptimistError, match="Cannot save the node"):
        op.Router([(object(), "b")]).save(tmp_path / "router.json")
    assert not list(tmp_path.iterdir())
