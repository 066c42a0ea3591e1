import json

import numpy as np
import pytest

import optimist as op
from optimist.compiler import kernels
from optimist.environments.problem import Problem
from optimist.studies.abandonment import compute_best_arm_mask, estimate_abandoned_rate
from optimist.studies.objectives import Objective


def run_tuning(vary="rho=0.2,0.7,1", **options):
    return op.tune([0.9, 0.8], "ucb:delta=1/n", vary, 5000, 500, seed=1, **options)


def test_tune_reports_the_tail_of_a_small_rho():
    tuning = run_tuning()
    small_rho_result = tuning.results[0]
    assert tuning.best == {"rho": 0.7}
    assert small_rho_result["regret_median"] < 2
    assert small_rho_result["regret_var95"] == pytest.approx(499.9)
    assert 0.1 < small_rho_result["abandoned_rate"] < 0.22
    assert "rho=0.2 looks best in a typical run" in repr(tuning)


def test_the_objective_determines_the_winner():
    assert run_tuning(objective="var50").best == {"rho": 0.2}
    assert run_tuning("rho=0.2,0.5,1", objective="var95").best == {"rho": 0.5}
    assert run_tuning("rho=0.2,0.5,1", objective="cvar95").best == {"rho": 1}


def test_the_winner_is_measured_on_independent_runs():
    tuning = run_tuning()
    rerun = op.simulate([0.9, 0.8], tuning.policy, 5000, 500, seed=tuning.winner["seed"])
    assert tuning.winner["regret_mean"] == rerun[tuning.policy].regret_mean
    assert tuning.winner["regret_mean"] != tuning.sweep[tuning.policy].regret_mean


def test_a_grid_compiles_no_additional_kernel():
    run_tuning()
    kernel_count = len(kernels._kernels)
    tuning = run_tuning({"rho": np.array([0.3, 0.6]), "delta": ["1/n", "1/n^2"]})
    assert len(kernels._kernels) == kernel_count
    assert tuning.to_rows()[1]["policy"] == "ucb:delta=1/n^2,rho=0.3"
    assert len(tuning.plot().get_legend().get_texts()) == 2


@pytest.mark.parametrize("name", ["mean", "var95", "cvar95"])
def test_standard_errors_match_the_standard_deviation_over_repeats(name):
    samples = np.random.default_rng(1).exponential(size=(300, 2000))
    values, errors = np.array(
        [Objective.from_name(name).compute_estimate(sample) for sample in samples]
    ).T
    expected = {"mean": 1, "var95": np.log(20), "cvar95": 1 + np.log(20)}[name]
    assert values.mean() == pytest.approx(expected, rel=0.01)
    assert errors.mean() == pytest.approx(values.std(), rel=0.15)


def test_the_abandoned_rate_counts_pulls_of_all_best_arms():
    pulls = np.array([[1, 1, 98], [1, 98, 1]])
    tied_mask = compute_best_arm_mask(Problem([0.9, 0.9, 0.1]), 1, 2, False)
    minimize_mask = compute_best_arm_mask(Problem([0.1, 0.9, 0.5]), 1, 2, True)
    assert estimate_abandoned_rate(pulls, tied_mask).value == 0.5
    assert estimate_abandoned_rate(pulls, minimize_mask).value == 1
    assert compute_best_arm_mask(Problem("random(3)"), 1, 30, False).any(axis=0).all()
    assert compute_best_arm_mask(Problem("switching(0:0.1,9:0.9),0.5"), 1, 2, False) is None


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        ("rho", {}, "such as rho="),
        (0.2, {}, "vary must be"),
        ("roh=1,2", {}, "Did you mean 'rho'"),
        ("rho=1,-2", {}, "at least 0"),
        (["rho=1", "rho=2"], {}, "twice"),
        ({"rho": range(200), "scale": range(1, 200)}, {}, "at most 2,000"),
        ("rho=1,2", {"objective": "worst"}, "cvar95"),
    ],
)
def test_invalid_arguments_are_rejected(vary, options, message):
    with pytest.raises(op.OptimistError, match=message):
        run_tuning(vary, **options)


def test_cli_prints_json_and_writes_a_report(cli, tmp_path):
    arguments = "--arms 0.9,0.8 --policy ucb --vary rho=0.2,1 --objective cvar95 --horizon 2000"
    process = cli("tune", *arguments.split(), "--seed", 1, "--json", "--report", "r.html")
    assert json.loads(process.stdout)["best"] == {"rho": 1}
    assert (tmp_path / "r.html").read_text().count("<img") == 2
