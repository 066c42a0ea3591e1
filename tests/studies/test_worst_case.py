import json

import numpy as np
import pytest

import optimist as op


def test_the_search_finds_the_maximum_regret_and_its_growth():
    study = op.worst_case("ucb1", 6400, 256, seed=1)
    (worst,) = study.results
    scanned_regrets = [
        op.simulate([0.5 + gap / 2, 0.5 - gap / 2], "ucb1", 6400, 256, seed=2)["ucb1"].regret_mean
        for gap in np.geomspace(0.01, 0.5, 15)
    ]
    assert worst["regret_mean"] == pytest.approx(max(scanned_regrets), rel=0.06)
    assert worst["regret_mean"] not in [point["regret_mean"] for point in worst["search"]]
    assert 0.5 < worst["exponent"] < 0.65
    assert study.minimax_bound < worst["regret_mean"] < worst["upper_bound"]
    assert study.plot("growth").get_yscale() == "log"


def test_a_greedy_policy_is_worst_at_a_large_gap_and_linear():
    (worst,) = op.worst_case("ucb:rho=0", 6400, 1000, arm_count=3, seed=1).results
    assert worst["gap"] > 0.2
    assert worst["exponent"] > 0.9
    assert worst["upper_bound"] is None


def test_a_mapping_labels_the_results():
    labelled = op.worst_case({"Wide": "ucb:rho=2", "ucb1": "ucb:rho=0"}, 80, 64, seed=1)
    wide, greedy = op.worst_case(["ucb:rho=2", "ucb:rho=0"], 80, 64, seed=1).results
    assert labelled.results == [{**wide, "policy": "Wide"}, {**greedy, "policy": "ucb1"}]
    legend = [text.get_text() for text in labelled.plot().get_legend().get_texts()]
    assert legend == ["Wide", "ucb1"]


def test_a_label_may_equal_that_of_the_reference_line():
    study = op.worst_case({"Minimax bound": "ucb:rho=2"}, 80, 64, seed=1)
    assert len(study.plot("growth").get_legend().get_texts()) == 2


def test_cli_with_a_horizon_too_short_for_growth(cli):
    process = cli("worst-case", "--policy", "ucb1", "--horizon", 2, "--runs", 64, "--json")
    (worst,) = json.loads(process.stdout)["results"]
    assert (worst["gap"], worst["regret_mean"], worst["exponent"]) == (1, 1, None)
