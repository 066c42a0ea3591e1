import json
from math import e, log, pi, sqrt

import numpy as np
import pytest

import optimist as op
from optimist.environments.problem import Problem
from optimist.maths import arm_stats
from optimist.maths.divergence import bernoulli_kl
from optimist.policies.algorithm import Round
from optimist.policies.problem_spec import ProblemSpec
from optimist.simulation.experiment import Experiment
from optimist.simulation.guarantees import describe_theory

TEN_LOW_ARMS = [0.1] + [0.05] * 3 + [0.02] * 3 + [0.01] * 3
N, LOG_N = 10_000, log(10_000)


def compute_bound(arms, policy, horizon=N, **options):
    return op.bounds(arms, policy, horizon, **options).results[0]


def compute_kl_ucb_pull_bound(d, derivative, variance):
    sqrt_term = 2 * sqrt(2 * pi * variance * derivative**2 / d**3 * (LOG_N + 3 * log(LOG_N)))
    return (
        LOG_N / d
        + sqrt_term
        + (4 * e + 3 / d) * log(LOG_N)
        + 8 * variance * (derivative / d) ** 2
        + 6
    )


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("ucb1", 8 * LOG_N / 0.1 + (1 + pi**2 / 3) * 0.1),
        ("ucb:rho=2", 8 * LOG_N / 0.1 + 2 * 0.1),
        ("ucb1:beta=1.5", 18 * LOG_N / 0.1 + 9 / 7 * 0.1),
        ("ucb:rho=1.2", 2.88 * LOG_N / 0.1 + 0.1 * (1 + 4 / log(1.22) * (1.22 / 0.22) ** 2)),
        ("ucb:delta=1/n^2", 4 * LOG_N / 0.1 + 3 * 0.1),
        ("ucb:delta=1e-8", 4 * LOG_N / 0.1 + 3 * 0.1),
        ("moss", 19.5 * sqrt(2 * N) + 0.1),
        (
            "kl-ucb:c=3",
            0.1
            * compute_kl_ucb_pull_bound(bernoulli_kl(0.8, 0.9), log(0.8 * 0.1 / (0.9 * 0.2)), 0.16),
        ),
        ("kl-ucb:c=3,family=normal", 0.1 * compute_kl_ucb_pull_bound(0.02, 0.4, 0.25)),
    ],
)
def test_upper_bounds_match_the_documented_formulas(policy, expected):
    assert compute_bound([0.9, 0.8], policy)["upper_bound"] == pytest.approx(expected)
    assert compute_bound([0.1, 0.2], policy, minimize=True)["upper_bound"] == pytest.approx(
        expected
    )


def test_upper_bounds_for_unbounded_families():
    normal = compute_bound("normal(1,3),normal(0,2)", "ucb1-normal")["upper_bound"]
    assert normal == pytest.approx(256 * 4 * LOG_N + 1 + pi**2 / 2 + 8 * LOG_N)
    poisson = compute_bound("poisson(2),poisson(1)", "kl-ucb:family=poisson,c=3")["upper_bound"]
    assert poisson == pytest.approx(compute_kl_ucb_pull_bound(1 - log(2), log(2), 2))
    exponential = compute_bound(
        "exponential(2),exponential(1)", "kl-ucb:family=exponential,c=3", minimize=True
    )
    assert exponential["upper_bound"] == pytest.approx(
        compute_kl_ucb_pull_bound(1 - log(2), 0.5, 4)
    )


def test_pull_and_gap_free_bounds():
    result = compute_bound([0.9, 0.8, 0.9, 0.4], "ucb1")
    constant = 1 + pi**2 / 3
    assert result["pulls_bound"] == pytest.approx(
        [None, 800 * LOG_N + constant, None, 32 * LOG_N + constant]
    )
    assert result["gap_free_bound"] == pytest.approx(2 * sqrt(8 * 2 * N * LOG_N) + constant * 0.6)


def test_bounds_scale_with_the_rewards():
    unit_bounds = op.bounds("uniform(0,1),uniform(0,0.5)")
    scaled_bounds = op.bounds("uniform(100,200),uniform(100,150)")
    for unit_result, scaled_result in zip(unit_bounds.results, scaled_bounds.results, strict=True):
        assert scaled_result["upper_bound"] == pytest.approx(100 * unit_result["upper_bound"])


def test_a_mapping_labels_the_results():
    result = op.bounds([0.9, 0.8], {"Classic": "ucb1", "Duplicate": "ucb1", "moss": "ucb"})
    classic, duplicate, unbounded = result.results
    assert classic == {**compute_bound([0.9, 0.8], "ucb1"), "policy": "Classic"}
    assert duplicate == {**classic, "policy": "Duplicate"}
    assert unbounded == {**compute_bound([0.9, 0.8], "ucb"), "policy": "moss"}
    legend = [text.get_text() for text in result.plot().get_legend().get_texts()]
    assert legend[:2] == ["Classic", "Duplicate"]


def test_lower_bounds():
    assert op.bounds([0.9, 0.8]).theory["lai_robbins"]["rate"] == pytest.approx(2.252100)
    assert op.bounds(TEN_LOW_ARMS).theory["lai_robbins"]["rate"] == pytest.approx(17.445174)
    assert op.bounds([1, 0.5]).theory["lai_robbins"]["rate"] == 0
    assert op.bounds([0.9, 0.8], horizon=200).theory["minimax"]["regret"] == 1
    normal = op.bounds("normal(1,2),normal(0,2)").theory
    assert normal["lai_robbins"]["rate"] == 8
    assert normal["minimax"]["regret"] == pytest.approx(200 / 27)
    assert "Bernoulli" in op.bounds("beta(1,2),beta(2,1)").theory["lai_robbins"]["reason"]


@op.policy(name="ucb1")
def custom_policy_named_ucb1(mean):
    return mean


@pytest.mark.parametrize(
    ("arms", "policy", "reason"),
    [
        ([0.9, 0.8], "ucb", "rho above 1"),
        ([0.9, 0.8], "ucb:delta=1/n", "1/n^2"),
        ([0.9, 0.8], "ucb:rho=1e200", "too large"),
        ([0.9, 0.8], "ucb-v", "zeta above 1"),
        ([0.9, 0.8], "kl-ucb", "c=3"),
        ([1.0, 0.8], "kl-ucb:c=3", "strictly inside"),
        ([0.9, 0.8], "ucb1-normal", "normal rewards"),
        ([0.9, 0.8], "ucb1:window=100", "window"),
        ([0.9, 0.8], "ucb1:discount=0.9", "discount"),
        ([0.9, 0.8], "ucb1-tuned", "no finite-time theorem"),
        ([0.9, 0.8], custom_policy_named_ucb1, "no finite-time theorem"),
        ([0.9, 0.8], "moss:scale=0.5", "scale of at least 1"),
        ("uniform(5,13),uniform(5,12)", "ucb1:scale=1", "beta is 0.125"),
        ("normal(0,3),normal(1,1)", "kl-ucb:family=normal,c=3,scale=1", "deviation"),
        ("poisson(1),poisson(2)", "ucb1:scale=9", "bounded or normal"),
        ("switching(0:0.1,50:0.9),0.5", "ucb1", "change"),
        ("random(3)", "ucb1", "afresh"),
        ([op.Tape([0, 1]), 0.3], "ucb1", "tape"),
    ],
)
def test_a_failed_condition_is_named(arms, policy, reason):
    result = compute_bound(arms, policy)
    assert result["upper_bound"] is result["gap_free_bound"] is result["pulls_bound"] is None
    assert reason in result["reason"]


@pytest.mark.parametrize("arms", [[0.9, 0.8], [0.75, 0.25, 0.7], [0.5, 0.5], TEN_LOW_ARMS])
def test_simulated_regret_and_pulls_respect_every_bound(arms):
    bounds = op.bounds(arms, [*op.bounds(arms).policies, "ucb:rho=1.1", "ucb:rho=20"], 20_000)
    result = op.simulate(arms, bounds.policies, 20_000, 64, seed=1)
    for entry in bounds.results:
        outcome = result[entry["policy"]]
        assert outcome.regret_mean <= min(entry["upper_bound"], entry["gap_free_bound"] or 1e9)
        for pulls, pull_bound in zip(outcome.pulls.mean(axis=0), entry["pulls_bound"], strict=True):
            assert pull_bound is None or pulls <= pull_bound
        assert result.get_summary(entry["policy"])["upper_bound"] == entry["upper_bound"]


def test_ucb1_normal_respects_its_bound():
    bound_policy = op.get_policy("ucb1-normal").bind(ProblemSpec(2))
    rng = np.random.default_rng(1)
    statistics = [arm_stats.create_empty(), arm_stats.create_empty()]
    for t in range(N):
        arm = int(np.argmax(bound_policy.select_from_totals(statistics, Round(t, 0, 0.0, 0))[1]))
        arm_stats.add_reward(statistics[arm], rng.normal(1 - arm, 1))
    upper_bound = compute_bound("normal(1,1),normal(0,1)", "ucb1-normal")["upper_bound"]
    assert statistics[1][arm_stats.PULLS] < upper_bound < N


def test_the_corrected_bound_holds_where_the_printed_bound_fails():
    result = op.simulate([1, 0], "ucb:rho=20", 20_000, 64, seed=1)
    assert 794 < result["ucb:rho=20"].regret_mean < result.get_summary("ucb:rho=20")["upper_bound"]


@pytest.mark.parametrize(("delay", "batch"), [(5, 1), (0, 10)])
def test_no_bound_with_delayed_or_batched_rewards(delay, batch):
    problem = Problem([0.9, 0.8])
    experiment = Experiment(problem, problem.make_spec(100), 100, 1, 1, delay, batch)
    result = describe_theory(experiment, {"ucb1": op.get_policy("ucb1")})["policies"]["ucb1"]
    assert result["upper_bound"] is None
    assert "delayed" in result["reason"]


def test_reports_show_theory_without_rescaling_the_regret_axis(tmp_path):
    result = op.simulate([0.9, 0.8], ["ucb1", "ucb"], N, 64, seed=1)
    text = " ".join(repr(result).split())
    assert "737.3" in text and "asymptotic rate" in text and "No bound for ucb:" in text
    ax = result.plot()
    assert ax.get_ylim()[1] < 200
    assert "asymptotic" in ax.get_legend().get_texts()[-1].get_text()
    assert result.plot("bounds").get_xlim()[1] > 737
    result.save(tmp_path / "result.npz")
    assert op.load(tmp_path / "result.npz").theory == result.theory


def test_bounds_and_interval_commands(cli, tmp_path):
    output = json.loads(cli("bounds", "--arms", "0.9,0.8", "--json", "--report", "b.html").stdout)
    assert output["results"][0]["upper_bound"] == pytest.approx(737.256, abs=1e-3)
    assert "<img" in (tmp_path / "b.html").read_text()
    assert "0.16419" in cli("interval", "--mean", "30/100", "--pulls", 100).stdout


@pytest.mark.parametrize("arms", ["0.5,0.5", "random(3)", "1,0", "poisson(0),0.5", "normal(0,0),0"])
def test_degenerate_problems_still_get_a_report(arms):
    result = op.bounds(arms, horizon=2)
    assert "Bounds" in repr(result)
    assert result.plot().get_title("left") == "Bounds on regret"
    assert json.loads(result.to_json())["results"]
