from functools import partial
from math import inf, isnan, nan

import numpy as np
import pytest
from scipy import stats

from optimist.compiler.linking import has_loop, link_function
from optimist.maths import draws, keys

KEYS = [keys.branch(7, number) for number in range(20_000)]


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (keys.uniform, stats.uniform()),
        (draws.normal, stats.norm()),
        (draws.exponential, stats.expon()),
        (partial(draws.gamma, shape=1), stats.gamma(1)),
        (partial(draws.gamma, shape=40), stats.gamma(40)),
        (partial(draws.beta, a=1, b=30), stats.beta(1, 30)),
        (partial(draws.any_beta, a=0.3, b=0.6), stats.beta(0.3, 0.6)),
        (partial(draws.gamma, shape=0.05), stats.gamma(0.05)),
        (partial(draws.gamma, shape=0.3), stats.gamma(0.3)),
        (partial(draws.gamma, shape=0.5), stats.gamma(0.5)),
        (partial(draws.log_gamma, shape=0.01), stats.loggamma(0.01)),
        (partial(draws.beta, a=0.3, b=2), stats.beta(0.3, 2)),
        (partial(draws.beta, a=0.5, b=0.7), stats.beta(0.5, 0.7)),
        (partial(draws.student, degrees=0.5), stats.t(0.5)),
        (partial(draws.student, degrees=2), stats.t(2)),
        (partial(draws.chi_squared, degrees=1), stats.chi2(1)),
    ],
)
def test_continuous_draws_follow_their_distribution(draw, distribution):
    assert stats.kstest([draw(key) for key in KEYS], distribution.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        *[
            (
                partial(draws.binomial, trials=trials, probability=probability),
                stats.binom(trials, probability),
            )
            for trials, probability in [(10, 0.3), (200, 0.9), (10**12, 0.4), (10**12, 1e-11)]
        ],
        *[(partial(draws.poisson, mean=mean), stats.poisson(mean)) for mean in (0.4, 45, 1e9)],
    ],
)
def test_discrete_draws_follow_their_distribution(draw, distribution):
    counts = np.array([draw(key) for key in KEYS])
    transformed = distribution.cdf(counts) - np.random.default_rng(1).random(
        len(KEYS)
    ) * distribution.pmf(counts)
    assert stats.kstest(transformed, "uniform").pvalue > 1e-3


def test_binomial_with_probability_zero_or_one():
    assert [draws.binomial(1, 1e12, probability) for probability in (0, 1)] == [0, 1e12]


def test_the_normal_tail_is_reached_at_its_rate():
    lowest_layer_draws = [draws.normal(key & ~1023) for key in KEYS]
    expected = 2 * stats.norm.sf(4.2) * 1024
    assert np.mean(np.abs(lowest_layer_draws) > 4.2) == pytest.approx(expected, rel=0.15)


def test_stream_keys_differ_by_seed_run_and_stream():
    streams = {
        keys.derive_stream_key(seed, run, stream)
        for seed in range(30)
        for run in range(300)
        for stream in range(3)
    }
    assert len(streams) == 30 * 300 * 3


@pytest.mark.parametrize("value", [-1, -inf, inf, nan])
def test_invalid_parameter_gives_nan(value):
    variates = [
        *(draw(1, value) for draw in (draws.gamma, draws.log_gamma, draws.poisson)),
        *(draw(1, value) for draw in (draws.chi_squared, draws.student)),
        *(draw(1, value, 1) for draw in (draws.beta, draws.any_beta, draws.binomial)),
        *(draw(1, 100, value) for draw in (draws.beta, draws.any_beta, draws.binomial)),
    ]
    assert all(map(isnan, variates))


def test_zero_shape_and_fractional_trials_give_nan():
    variates = [draws.gamma(1, 0), draws.beta(1, 0, 1), draws.binomial(1, 2.5, 0.5)]
    assert all(map(isnan, variates))


def test_extreme_parameters_give_valid_draws():
    assert np.mean([draws.beta(key, 1e-5, 3e-5) for key in KEYS]) == pytest.approx(0.25, abs=0.01)
    assert not any(isnan(draws.student(key, 1e-3)) for key in KEYS[:100])
    assert draws.binomial(1, 1e30, 0.25) == pytest.approx(2.5e29)
    assert draws.poisson(1, 1e30) == pytest.approx(1e30)


def without_rare_paths(draw):
    return link_function(draw, dict.fromkeys(draws.RARE_PATHS, lambda key, shape=0: nan))


@pytest.mark.parametrize(
    ("draw", "parameters"),
    [
        (draws.normal, ()),
        (draws.gamma, (1,)),
        (draws.log_gamma, (0.3,)),
        (draws.beta, (0.3, 2)),
        (draws.any_beta, (0.3, 0.6)),
        (draws.chi_squared, (1,)),
        (draws.student, (3,)),
        (draws.binomial, (200, 0.5)),
        (draws.poisson, (45,)),
    ],
)
def test_skipping_rare_paths_gives_nan_or_the_same_draw(draw, parameters):
    quick_draw = without_rare_paths(draw)
    actual = np.array([quick_draw(key, *parameters) for key in KEYS[:3000]])
    expected = np.array([draw(key, *parameters) for key in KEYS[:3000]])
    assert np.isnan(actual).any()
    assert (np.isnan(actual) | (actual == expected)).all()


@pytest.mark.parametrize("draw", [draws.normal, draws.gamma, draws.beta, draws.student])
def test_common_path_has_no_loop(draw):
    assert has_loop(draw)
    assert not has_loop(without_rare_paths(draw))
