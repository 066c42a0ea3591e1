"""Each example runs, on less data than its default, and supports the claims in its manual page."""

import re
import runpy
from functools import cache
from pathlib import Path
from random import Random

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def load_example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_advertising_gets_more_purchases_than_a_uniform_split():
    results = load_example("advertising")["main"](visitor_count=12_000)
    auto_purchases, auto_views = results["auto"]
    uniform_purchases, uniform_views = results["uniform"]
    assert auto_purchases > 1.3 * uniform_purchases
    assert auto_views["free shipping"] > 6_000
    assert list(uniform_views.values()) == pytest.approx([3_000] * 4, rel=0.07)


def test_an_adaptive_trial_helps_more_patients_with_less_power_and_more_bias():
    results = load_example("clinical_trial")["main"](trial_count=150)
    equal, adaptive = results["equal"], results["auto"]
    assert equal["patients helped"] == pytest.approx(120 * (0.3 + 0.55) / 2, abs=1.5)
    assert equal["power"] == pytest.approx(0.8, abs=0.1)  # by the normal approximation
    assert equal["false positives"] == pytest.approx(0.05, abs=0.045)
    assert equal["bias of effect"] == pytest.approx(0, abs=0.02)
    assert adaptive["patients helped"] > equal["patients helped"] + 5
    assert adaptive["power"] < results["auto, floor 0.2"]["power"] < equal["power"]
    assert adaptive["bias of effect"] > 0.03


def test_tree_search_never_loses_to_random_play():
    results = load_example("tree_search")["main"](game_count=16)
    assert results["lost"] == 0
    assert results["won"] >= 11


def test_tree_search_replies_to_each_opening_with_a_minimax_move():
    module = load_example("tree_search")

    @cache
    def compute_minimax_value(position):
        if children := module["get_children"](position):
            return 1 - max(map(compute_minimax_value, children))
        return 1 if module["HAS_LINE"][position[1]] else 0.5

    for opening in module["get_children"]((0, 0)):
        assert compute_minimax_value(module["TreeSearch"](Random(1)).select_move(opening)) == 0.5


def test_the_smart_grid_route_avoids_interference_only_during_the_burst():
    study, routes = load_example("smart_grid")["main"](run_count=8)
    assert study["auto"].regret_mean < study["fewest-hops"].regret_mean / 4
    assert ["switchyard" in route.nodes for route in routes.values()] == [True, False, True]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_examples_use_only_the_public_interface(path):
    assert re.findall(r"(?:from|import) optimist.*", path.read_text()) == ["import optimist as op"]
