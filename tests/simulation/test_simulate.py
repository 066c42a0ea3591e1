import json
import tracemalloc
from math import hypot, nan

import numpy as np
import pytest
from support.shared import SHARED, needs_shared

import optimist as op

ARMS = [0.9, 0.8]


@pytest.fixture(scope="module")
def result():
    return op.simulate({"=A": 0.9, "B": 0.8}, ["ucb1", "kl-ucb"], "1e3", "2_00", seed=1)


@pytest.mark.parametrize(
    ("spec", "mean", "error"),
    [
        ("ucb1", 64.402, 0.275),
        ("kl-ucb", 12.892, 0.17),
        ("thompson", 9.157, 0.204),
        ("ucb:rho=0.2,delta=1/n", 82.248, 4.074),
    ],
)
def test_known_regrets(spec, mean, error):
    outcome = op.simulate(ARMS, spec, 5000, 2000, seed=1)[spec]
    assert abs(outcome.regret_mean - mean) <= 4 * hypot(error, outcome.regret_se)


@needs_shared
@pytest.mark.parametrize("name", ["two_arms", "ten_low_arms", "uniform_prior", "gaussian"])
def test_regrets_match_an_independent_simulator(name):
    problem = json.loads((SHARED / "expected_regret.json").read_text())["problems"][name]
    arms = problem["means"] or op.RandomArms(10)
    if problem["sds"]:
        arms = list(map(op.Normal, arms, problem["sds"], strict=True))
    result = op.simulate(arms, list(problem["regret"]), problem["horizon"], 400, seed=1)
    for spec, expected in problem["regret"].items():
        tolerance = 4 * hypot(expected["se"], result[spec].regret_se)
        assert abs(result[spec].regret_mean - expected["mean"]) <= tolerance, spec


@pytest.mark.parametrize("horizon", [500, 10**6])
def test_seeded_result_is_independent_of_workers_and_other_policies(horizon):
    alone = op.simulate(ARMS, "ucb1", horizon, 150, seed=5, workers=1)["ucb1"]
    together = op.simulate(ARMS, ["kl-ucb", "ucb1"], horizon, 150, seed=5, workers=3)["ucb1"]
    assert np.array_equal(alone.realised_regret, together.realised_regret)
    assert np.array_equal(alone.curves.regret_se, together.curves.regret_se)
    first_runs = op.simulate(ARMS, "ucb1", horizon, 3, seed=5)["ucb1"]
    assert np.array_equal(first_runs.pulls, alone.pulls[:3])
    assert len(set(alone.realised_regret)) > 20


def test_generated_seed_is_shown_and_reproduces_the_result():
    first = op.simulate(ARMS, "ucb1", 100, 64)
    assert f"seed {first.seed}" in str(first)
    repeated = op.simulate(ARMS, "ucb1", 100, 64, seed=first.seed)
    assert np.array_equal(first["ucb1"].pulls, repeated["ucb1"].pulls)


def test_curves_end_at_the_final_values(result):
    outcome = result["ucb1"]
    assert outcome.curves.regret[-1] == pytest.approx(outcome.regret.mean())
    assert outcome.curves.regret_se[-1] == pytest.approx(outcome.regret_se)
    assert outcome.best_share == pytest.approx(outcome.pulls[:, 0].mean() / 1000)
    assert outcome.simple_regret == pytest.approx(0.1 * outcome.kept)
    assert outcome.regret_mean < outcome.value_at_risk() < outcome.conditional_value_at_risk()


def test_regret_is_in_the_users_units():
    arms = [op.Tape([30, 50]), op.Tape([10, 30])]
    outcome = op.simulate(arms, "kl-ucb", 101, 1, seed=1, minimize=True)["kl-ucb"]
    worse_pulls, better_pulls = outcome.pulls[0]
    total_reward = np.resize([30, 50], worse_pulls).sum() + np.resize([10, 30], better_pulls).sum()
    assert outcome.regret[0] == 20 * worse_pulls
    assert outcome.realised_regret[0] == pytest.approx(total_reward - 101 * 20)


def test_arms_of_different_families_can_be_mixed():
    arms = "normal(1,2),poisson(2),exponential(1.5),uniform(0,3),beta(2,2),0.5"
    outcome = op.simulate(arms, "ucb1:scale=2", 2000, 200, seed=1)["ucb1:scale=2"]
    assert outcome.best_share > 0.5
    noise = outcome.realised_regret - outcome.regret
    assert abs(noise.mean()) < 4 * noise.std() / 200**0.5


def test_memory_does_not_grow_with_the_horizon():
    def measure_peak_memory(horizon):
        tracemalloc.start()
        op.simulate(ARMS, "kl-ucb", horizon, 4, seed=1)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    op.simulate(ARMS, "kl-ucb", 10, 1)
    assert measure_peak_memory(10**9) < 2 * measure_peak_memory(10**3)


def test_mapping_labels_the_policies(tmp_path):
    labelled = op.simulate(ARMS, {"UCB": "ucb:rho=3", "ucb1": "ucb"}, 500, 64, seed=1)
    expected = op.simulate(ARMS, ["ucb:rho=3", "ucb"], 500, 64, seed=1)
    assert list(labelled) == ["UCB", "ucb1"]
    assert np.array_equal(labelled["UCB"].pulls, expected["ucb:rho=3"].pulls)
    assert np.array_equal(labelled["ucb1"].pulls, expected["ucb"].pulls)
    assert not np.array_equal(labelled["UCB"].pulls, labelled["ucb1"].pulls)
    assert labelled.theory["policies"]["UCB"] == expected.theory["policies"]["ucb:rho=3"]
    assert "UCB" in str(labelled)
    labelled.save(tmp_path / "result.npz")
    assert op.load(tmp_path / "result.npz").to_json() == labelled.to_json()


def test_result_converts_to_tables(result):
    assert result.to_frame().set_index("policy").regret_mean["ucb1"] == result["ucb1"].regret_mean
    assert len(result.to_frame(by="run")) == 400
    assert result.to_frame(by="round")["round"].max() == 1000
    assert "ucb1,'=A," in result.to_csv(by="arm")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arms": [0.5]}, "number of arms must be at least 2"),
        ({"arms": [0.5, 1.2]}, "at most 1, not 1.2"),
        ({"arms": [0.5, nan]}, "finite"),
        ({"arms": "norml(1,1),0.5"}, "Did you mean 'normal'"),
        ({"arms": "normal(1,1,1),0.5"}, r"normal\(mean,sd\)"),
        ({"arms": "normal(1,1"}, "brackets"),
        ({"arms": "switching(0:0.3,0:0.5),0.5"}, "a round twice"),
        ({"horizon": -5}, "horizon must be at least 1"),
        ({"horizon": 10.5}, "whole number"),
        ({"runs": "many"}, "runs must be a number"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"policies": ["ucb1", "ucb1"]}, "twice"),
        ({"reward_range": (0, 0.5)}, "outside the reward_range"),
        ({"arms": [0.5] * 10_000, "runs": 10**8}, r"memory. Use at most [\d,]+ runs"),
    ],
)
def test_invalid_argument_error_names_the_cause(arguments, message):
    with pytest.raises(op.OptimistError, match=message):
        op.simulate(**{"arms": ARMS, **arguments})
