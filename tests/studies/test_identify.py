import json

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import binom
from support.lucb import simulate_lucb_pulls

import optimist as op
from optimist.compiler.linking import link_function
from optimist.studies.best_arm import halving, top_two
from optimist.theory import reward_models


@pytest.mark.parametrize("means", [[0.5, 0.45, 0.43, 0.4], [0.3, 0.21, 0.2, 0.19, 0.18]])
def test_top_two_is_correct_with_under_half_the_pulls_of_lucb(means):
    result = op.identify(means, confidence=0.95, runs=500, seed=1)
    assert result.error_rate <= 0.05
    assert result.capped_rate == 0
    assert result.pulls_mean < simulate_lucb_pulls(means, 20, 1).mean() / 2
    assert result.best_arm == "0"


@pytest.mark.parametrize("minimize", [False, True])
def test_the_guarantee_holds_where_it_is_tightest(minimize):
    result = op.identify([0.5, 0.501], 0.5, runs=1000, seed=1, minimize=minimize)
    assert 0 < result.error_rate <= 0.5
    assert result.best_arm == ("0" if minimize else "1")
    assert result.simple_regret[result.wrong] == pytest.approx(0.001)


def test_equal_best_arms_reach_max_pulls_and_the_report_says_so():
    result = op.identify([0.5, 0.5, 0.3], runs=100, seed=1)
    assert result.capped_rate >= 0.95
    assert result.error_rate == 0
    assert "cap of 1,000,000,000 pulls" in " ".join(repr(result).split())
    low_cap_result = op.identify([0.5, 0.5, 0.3], max_pulls=777, runs=100, seed=1)
    assert set(low_cap_result.pulls.sum(axis=1)[low_cap_result.capped]) == {777}


def test_a_tolerance_stops_runs_with_equal_best_arms_and_keeps_the_guarantee():
    result = op.identify([0.5, 0.5, 0.49, 0.44], tolerance=0.05, runs=300, seed=1)
    assert result.capped_rate == 0
    assert result.error_rate == (result.kept == 3).mean() <= 0.05
    assert (result.kept == 2).any()


@pytest.mark.parametrize(
    ("model", "leader_mean", "challenger_mean", "min_mean", "max_mean"),
    [
        (reward_models.BERNOULLI, 0.5, 0.4, 0, 1),
        (reward_models.BERNOULLI, 0.02, 0.0, 0, 1),
        (reward_models.BERNOULLI, 1.0, 0.99, 0, 1),
        (reward_models.NORMAL, 1.0, -1.0, -9, 9),
        (reward_models.POISSON, -2.0, -3.0, -9, 0),
        (reward_models.EXPONENTIAL, 3.0, 0.5, 0, 9),
    ],
)
@pytest.mark.parametrize("tolerance", [0, 0.05])
def test_the_glr_statistic_is_the_minimum_divergence_to_the_alternative(
    model, leader_mean, challenger_mean, min_mean, max_mean, tolerance
):
    bindings = {top_two.divergence: model.divergence, top_two.variance: model.variance}
    stopping_rule = top_two.StoppingRule(3, tolerance, min_mean, max_mean, 1000)
    compute_ratio = link_function(top_two.compute_log_likelihood_ratio, bindings)
    ratio = compute_ratio([90, leader_mean, 0, 0], [40, challenger_mean, 0, 0], stopping_rule)
    expected = minimize_scalar(
        lambda x: (
            90 * model.divergence(leader_mean, x)
            + 40 * model.divergence(challenger_mean, x + tolerance)
        ),
        bounds=(min_mean, max_mean - tolerance),
        options={"xatol": 1e-10},
    ).fun
    assert 0.98 * expected <= ratio <= expected * (1 + 1e-9)


@pytest.mark.parametrize(
    "arms",
    [
        "normal(100,10),normal(110,20)",
        "poisson(3),poisson(5)",
        "exponential(1),exponential(2)",
        "uniform(2,6),uniform(3,9)",
        "normal(0,1),0.9",
    ],
)
@pytest.mark.parametrize("minimize", [False, True])
def test_other_families_when_interpreted(arms, minimize, monkeypatch):
    monkeypatch.setattr(top_two, "compile_kernel", link_function)
    result = op.identify(arms, tolerance=0.01, runs=3, seed=1, minimize=minimize, workers=1)
    assert result.kept.tolist() == [0 if minimize else 1] * 3
    assert not result.capped.any()


@pytest.mark.parametrize(("module", "options"), [(top_two, {}), (halving, {"budget": 500})])
def test_results_depend_on_the_seed_alone(module, options, monkeypatch):
    compiled = op.identify([0.3, 0.7, 0.5], runs=40, seed=2, workers=2, **options)
    monkeypatch.setattr(module, "compile_kernel", link_function)
    interpreted = op.identify([0.3, 0.7, 0.5], runs=5, seed=2, workers=1, **options)
    assert np.array_equal(interpreted.pulls, compiled.pulls[:5])
    assert np.array_equal(interpreted.kept, compiled.kept[:5])


@pytest.mark.parametrize("means", [[0.55, 0.45], [0.45, 0.55]])
def test_halving_two_arms_has_the_exact_error_of_an_even_split(means):
    successes = np.arange(31)
    error_probabilities = binom.cdf(successes - 1, 30, 0.55) + binom.pmf(successes, 30, 0.55) / 2
    result = op.identify(means, budget=60, runs=20_000, seed=1)
    assert result.error_rate == pytest.approx(
        binom.pmf(successes, 30, 0.45) @ error_probabilities, abs=0.01
    )


@pytest.mark.parametrize("budget", [23, 24, 100, 10**12])
def test_halving_stays_within_its_budget(budget):
    result = op.identify(np.linspace(0.1, 0.9, 11), budget=budget, runs=20, seed=1)
    assert budget - 2 <= result.pulls_mean <= budget
    assert result.pulls.min() >= 1


def test_random_arms_are_compared_with_the_best_arm_of_the_same_run():
    result = op.identify(op.RandomArms(5), tolerance=0.01, runs=200, seed=1)
    assert result.error_rate <= 0.05
    assert set(result.kept) == set(range(5))
    assert result.best_arm is None


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        ([0.5, 0.4], {"confidence": 0.9, "budget": 100}, "not both"),
        ([0.5, 0.4], {"max_pulls": 50, "budget": 100}, "got max_pulls=50 and budget=100"),
        ([0.5, 0.4], {"confidence": 95}, "confidence"),
        ([0.5, 0.4, 0.3], {"budget": 4}, "at least 5"),
        ([0.5, 0.4], {"tolerance": 1}, "whole reward range"),
        ("poisson(1),0.5", {}, "one family"),
        ("switching(0:0.1,9:0.9),0.5", {}, "change over time"),
        # Changing arms are rejected before their phases are scanned for the reward range.
        ("switching(0:0.1,9:0.9),0.5", {"reward_range": (0, 0.5)}, "change over time"),
    ],
)
def test_invalid_arguments_are_rejected(arms, options, message):
    with pytest.raises(op.OptimistError, match=message):
        op.identify(arms, **options)


def test_cli_matches_the_function(cli, tmp_path):
    arguments = "identify --arms 0.4,0.6 --confidence 0.9 --runs 50 --seed 1 --json --report r.html"
    output = json.loads(cli(*arguments.split()).stdout)
    assert output["pulls_mean"] == op.identify([0.4, 0.6], 0.9, runs=50, seed=1).pulls_mean
    assert (tmp_path / "r.html").read_text().count("<img") == 2
