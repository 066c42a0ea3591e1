import subprocess
import sys
from math import exp, expm1, inf, log, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import betaln

from optimist import OptimistError
from optimist.inference import confidence_sequences
from optimist.inference.evidence import assess_evidence
from optimist.maths import arm_stats


def make_statistics(pulls, mean, variance):
    arm_statistics = arm_stats.create_empty()
    arm_stats.add_aggregate(arm_statistics, pulls, mean, variance)
    return arm_statistics


def simulate_batches(draw, seed):
    """Yield two arms' statistics after each batch. Most batches go to the leading arm."""
    rng = np.random.default_rng(seed)
    statistics = [arm_stats.create_empty(), arm_stats.create_empty()]
    for step in range(50):
        leader = int(arm_stats.get_mean(statistics[1]) > arm_stats.get_mean(statistics[0]))
        rewards = draw(rng, 1 + step * step // 8)
        arm = leader if rng.random() < 0.7 else rng.integers(2)
        arm_stats.add_aggregate(
            statistics[arm], len(rewards), float(rewards.mean()), float(rewards.var())
        )
        yield statistics


@pytest.mark.parametrize(
    ("draw", "mean", "low", "high"),
    [
        (lambda rng, n: 1.0 * (rng.random(n) < 0.5), 0.5, 0, 1),
        (lambda rng, n: rng.choice([1.0, 4, 5], n, p=[0.01, 0.69, 0.3]), 4.27, 1, 5),
        (lambda rng, n: rng.normal(1e9, 1, n), 1e9, -inf, inf),
        (
            lambda rng, n: (rng.random(n) < 0.02) * rng.lognormal(0, 1, n),
            0.02 * exp(0.5),
            -inf,
            inf,
        ),
    ],
    ids=["binary", "ratings", "normal", "revenue"],
)
def test_intervals_cover_after_every_batch_and_name_no_false_winner(draw, mean, low, high):
    miss_count = false_winner_count = 0
    for seed in range(150):
        history = [
            assess_evidence(statistics, low, high) for statistics in simulate_batches(draw, seed)
        ]
        miss_count += any(
            not max(evidence.lower) <= mean <= min(evidence.upper) for evidence in history
        )
        false_winner_count += any(evidence.winner is not None for evidence in history)
    assert miss_count <= 0.05 * 150
    assert false_winner_count == 0


@given(st.lists(st.floats(0.01, 10) | st.just(0.0), min_size=1, max_size=60), st.floats(0.5, 12))
def test_some_bet_reaches_its_wealth_threshold_at_the_lower_bound(rewards, level):
    rewards = np.array(rewards)
    lower_bound = confidence_sequences.compute_betting_lower_bound(
        len(rewards), rewards.mean(), rewards.var(), level
    )
    assert 0 <= lower_bound <= rewards.mean()
    if lower_bound > 1e-200:
        bets = np.arange(confidence_sequences.BET_COUNT)[:, None]
        stakes, shares = -np.expm1(-2.4 / 2.0**bets), 4 / ((bets + 4) * (bets + 5))
        log_wealth = np.log(1 - stakes + stakes * rewards / lower_bound).sum(axis=1, keepdims=True)
        assert shares.sum() < 1
        assert (log_wealth + np.log(shares)).max() >= level - 1e-6


@pytest.mark.parametrize("pulls", [100, 10_000, 10**6])
@pytest.mark.parametrize("rate", [0.03, 0.5])
def test_binary_intervals_are_about_as_tight_as_the_beta_mixture(pulls, rate):
    successes = pulls * rate

    def compute_log_ratio_excess(q):
        log_likelihood = successes * log(q) + (pulls - successes) * log(1 - q)
        return betaln(1 + successes, 1 + pulls - successes) - log_likelihood - log(20)

    mixture_width = brentq(compute_log_ratio_excess, rate, 1 - 1e-12) - brentq(
        compute_log_ratio_excess, 1e-300, rate
    )
    evidence = assess_evidence([make_statistics(pulls, rate, rate * (1 - rate))], 0, 1)
    assert 0.8 < (evidence.upper[0] - evidence.lower[0]) / mixture_width < 1.15


def test_low_variance_separates_means_that_maximum_variance_does_not():
    low_variance = [make_statistics(300, 4.2, 0.1), make_statistics(300, 3.9, 0.1)]
    max_variance = [make_statistics(300, 4.2, 2.56), make_statistics(300, 3.9, 3.19)]
    assert assess_evidence(low_variance, 1, 5).winner == 0
    assert assess_evidence(max_variance, 1, 5).winner is None


def test_student_radius_matches_its_closed_form():
    g = (0.05**2 * 4 / 104) ** (1 / 100)
    expected = sqrt(104 * -expm1(log(g)) / (g * 104 - 4))
    assert confidence_sequences.compute_student_radius(100, log(20)) == pytest.approx(expected)
    assert confidence_sequences.compute_student_radius(3, log(20)) == inf


def test_an_arm_without_pulls_spans_the_range_and_prevents_a_winner():
    pulled_arms = [make_statistics(1000, 0.9, 0.09), make_statistics(1000, 0.1, 0.09)]
    evidence = assess_evidence([*pulled_arms, arm_stats.create_empty()], 0, 1)
    assert (evidence.lower[2], evidence.upper[2]) == (0, 1)
    assert (evidence.winner, evidence.droppable) == (None, [1])
    unbounded_evidence = assess_evidence([arm_stats.create_empty()] * 2, -inf, inf)
    assert unbounded_evidence == ([-inf] * 2, [inf] * 2, None, [])


def test_constant_rewards_without_a_range_need_more_pulls_for_a_winner():
    def assess_unbounded(*moments):
        return assess_evidence([make_statistics(*arm) for arm in moments], -inf, inf)

    assert assess_unbounded((100, 10, 0), (100, 0, 0)).winner is None
    assert assess_unbounded((100, 1, 0.01), (100, 0, 0)).winner is None
    assert assess_unbounded((10**6, 0, 0), (10**6, 0, 0)).upper == [inf, inf]
    assert assess_unbounded((5000, 10, 0), (5000, 0, 0)).winner == 0
    assert assess_unbounded((50_000, 1, 90), (50_000, 0.6, 50)).winner == 0


def test_an_invalid_confidence_is_rejected():
    with pytest.raises(OptimistError, match="confidence"):
        assess_evidence([arm_stats.create_empty()], 0, 1, 95)


def test_the_evidence_module_does_not_import_numpy():
    code = "import sys, optimist.inference.evidence; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
