"""The SIMD and skip-ahead engines, tested against the general engine."""

import numpy as np
import pytest
from scipy import stats
from support import engines

import optimist as op
from optimist.environments.arms.families import BulkDraw, normalize_reward
from optimist.maths import arm_stats, keys
from optimist.policies.problem_spec import RewardTransform

RNG = np.random.default_rng(11)
TAPES = {
    "close means": RNG.random((3, 60_000)) < [[0.9], [0.8], [0.9]],
    "constant arms": RNG.random((4, 60_000)) < [[1], [0], [1], [0.99]],
    "zeros": np.zeros((3, 60_000)),
    "continuous": RNG.beta([[2], [1], [8]], [[2], [1], [9]], (3, 60_000)),
    "leader collapses": np.array([np.arange(60_000) < 20_000, np.arange(60_000) % 2]),
    "many arms": RNG.random((300, 2_000)) < np.linspace(0, 1, 300)[:, None],
}


@pytest.mark.parametrize("tape_set", TAPES)
@pytest.mark.parametrize("spec", ["ucb-v", "kl-ucb"])
def test_skip_ahead_matches_the_general_engine_on_tapes(spec, tape_set):
    arms = [op.Tape(tape) for tape in TAPES[tape_set]]
    horizon = 60_000 if len(arms) < 10 else 10_000
    skip_ahead, general = (
        engines.run_engine(name, arms, spec, horizon, 4) for name in ("skip-ahead", "general")
    )
    assert np.array_equal(skip_ahead.pulls, general.pulls)
    assert skip_ahead.regret_paths == pytest.approx(general.regret_paths)


@pytest.mark.parametrize("spec", ["ucb1-normal", "kl-ucb"])
def test_skip_ahead_breaks_ties_among_forced_or_capped_arms_like_the_general_engine(spec):
    arms = [op.Tape(tape) for tape in np.random.default_rng(1).beta(3, 0.4, (50, 200))]
    skip_ahead, general = (
        engines.run_engine(name, arms, spec, 4000, compiled=False)
        for name in ("skip-ahead", "general")
    )
    assert np.array_equal(skip_ahead.pulls, general.pulls)
    assert skip_ahead.regret_paths == pytest.approx(general.regret_paths)


@pytest.mark.parametrize("spec", ["ucb1", "thompson"])
def test_simd_matches_the_general_engine(spec):
    arms = [0.5, 0.5, 0.4, 0.0, 1e-3]
    simd, general = (
        engines.run_engine(name, arms, spec, 3000, 100) for name in ("simd", "general")
    )
    assert np.array_equal(simd.pulls, general.pulls) and np.array_equal(simd.kept, general.kept)
    assert simd.curve_means == pytest.approx(general.curve_means)


@pytest.mark.parametrize(
    ("spec", "arms", "options"),
    [
        ("ucb1", [0.9, 0.6], {}),
        ("ucb1", [1.0, 1.0, 0.0], {}),
        ("ucb1", [0.0, 0.5], {"minimize": True}),
        ("kl-ucb", [0.9, 0.8], {}),
        ("kl-ucb", [1.0, 1.0, 0.7], {}),
        ("ucb1-normal", [op.Normal(1, 1), op.Normal(0, 2)], {}),
        ("uniform", [0.9, 0.5, 0.1], {}),
    ],
)
def test_bulk_draws_preserve_the_regret_distribution_and_curves(spec, arms, options):
    run_count = 1000
    skip_ahead = engines.run_engine("skip-ahead", arms, spec, 10_000, run_count, seed=1, **options)
    reference = engines.run_engine(
        "general" if spec == "kl-ucb" else "simd", arms, spec, 10_000, run_count, seed=2, **options
    )
    for field in ("regret", "realised_regret"):
        samples = (getattr(chunk, field).round(6) for chunk in (skip_ahead, reference))
        assert stats.ks_2samp(*samples).pvalue > 1e-3
    assert stats.ks_2samp(skip_ahead.pulls[:, 0], reference.pulls[:, 0]).pvalue > 1e-3
    tail_threshold = np.quantile(reference.regret, 0.95) + 1e-6
    assert (
        abs(
            (skip_ahead.regret > tail_threshold).mean() - (reference.regret > tail_threshold).mean()
        )
        < 0.035
    )
    standard_errors = (
        np.sqrt(skip_ahead.curve_squared_deviations + reference.curve_squared_deviations)
        / run_count
    )
    assert (
        abs(skip_ahead.curve_means - reference.curve_means) <= 4.5 * standard_errors + 1e-6
    ).all()


@pytest.mark.parametrize("spec", ["ucb1", "kl-ucb"])
@pytest.mark.parametrize("arms", [[0.9, 0.8], [1.0, 0.0], [1.0, 1.0, 0.5], [0.0, 0.0]])
def test_skip_ahead_completes_a_trillion_rounds(spec, arms):
    outcome = op.simulate(arms, spec, 10**12, 4, seed=1)[spec]
    assert (outcome.pulls.sum(axis=1) == 10**12).all() and outcome.pulls.max() > 2**32
    assert (outcome.regret < 1000).all()
    assert (abs(outcome.realised_regret) < 2e6).all()  # a few standard deviations of the total


def test_ucb1_reaches_its_asymptote():
    pulls = op.simulate([0.9, 0.8], "ucb1", 10**12, 16, seed=1)["ucb1"].pulls[:, 1]
    assert pulls.mean() == pytest.approx(2 * np.log(1e12) / 0.1**2, rel=0.1)


@pytest.mark.parametrize(
    "arm",
    [
        op.Bernoulli(0.3),
        op.Normal(2, 3),
        op.Uniform(1, 4),
        op.Poisson(2.5),
        op.Exponential(2),
        op.Beta(2, 5),
        op.Empirical([0, 1, 1, 5]),
        op.Empirical([2, 7], counts=[99, 1]),
    ],
    ids=str,
)
def test_draws_match_the_arm_profile(arm):
    profile, data = arm.profile, getattr(arm, "data", None)
    transform = RewardTransform(1.0, -2.0)
    rewards = np.array(
        [arm.draw_reward(keys.branch(1, n), n, profile.a, profile.b, data) for n in range(20_000)]
    )
    assert rewards.mean() == pytest.approx(profile.mean, abs=4 * (profile.variance / 20_000) ** 0.5)
    assert rewards.var() == pytest.approx(profile.variance, rel=0.2)
    assert profile.low <= rewards.min() and rewards.max() <= profile.high

    bulk_statistics = [arm_stats.create_empty() for _ in range(300)]
    for index, statistics in enumerate(bulk_statistics):
        request = BulkDraw(
            keys.branch(2, index), 5000.0, profile.a, profile.b, data, transform, False
        )
        if not arm.draw_rewards(statistics, request):
            assert isinstance(arm, op.Beta)
            return
    standard_error = (profile.variance / 5000) ** 0.5 / 2
    expected = stats.norm(normalize_reward(profile.mean, transform), standard_error)
    assert stats.kstest(list(map(arm_stats.get_mean, bulk_statistics)), expected.cdf).pvalue > 1e-3
