"""Information-directed sampling, compared with exact Beta CDFs and a search over all pairs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import optimist as op
from optimist.policies.agent import create_candidates
from optimist.policies.algorithm import Round
from optimist.policies.builtin.ids import ids


def compute_probabilities(successes, pulls, thompson=0.0):
    candidates = create_candidates(ids.definition, list(range(len(pulls))))
    candidates.pulls[:] = map(float, pulls)
    candidates.means[:] = (np.divide(successes, np.maximum(pulls, 1e-300))).tolist()
    round = Round(float(sum(pulls)), 0.0, 1.0, 0)
    ids.definition.compute(candidates, [], round, (len(pulls), np.inf, thompson))
    return np.array(candidates.scores)


def compute_naive_terms(successes, pulls):
    """Return each arm's expected regret and information, on a grid of every arm's quantiles."""
    alpha = 1.0 + np.array(successes)[:, None]
    beta = 2.0 + np.array(pulls)[:, None] - alpha
    quantiles = stats.beta.ppf(special.ndtr(np.linspace(-7, 7, 500)), alpha, beta)
    edges = np.unique([0, 1, *quantiles.ravel()])
    x, means = (edges[1:] + edges[:-1]) / 2, alpha / (alpha + beta)
    cdfs = stats.beta.cdf(x, alpha, beta)
    others_cdfs = [np.delete(cdfs, arm, axis=0).prod(axis=0) for arm in range(len(pulls))]
    best_masses = np.diff(stats.beta.cdf(edges, alpha, beta)) * others_cdfs
    probabilities, covariances = best_masses.sum(axis=1), (best_masses * (x - means)).sum(axis=1)
    complements = probabilities.sum() - probabilities
    regrets = (cdfs - cdfs.prod(axis=0)) @ np.diff(edges)
    return regrets, covariances**2 / np.maximum(probabilities * complements, 1e-13)


def find_naive_min_ratio(regrets, informations):
    share = np.r_[0, np.geomspace(1e-10, 1, 2_000)][:, None, None]
    regret = share * regrets[:, None] + (1 - share) * regrets
    information = share * informations[:, None] + (1 - share) * informations
    return (regret**2 / (information + 1e-300)).min()


def generate_totals(seed):
    """Return the successes and pulls of up to 8 arms whose posteriors overlap."""
    rng = np.random.default_rng(seed)
    pulls = np.round(10 ** rng.uniform(0, rng.uniform(1, 6), rng.integers(2, 9))).astype(int)
    return rng.binomial(pulls, rng.choice([0.003, 0.1, 0.5, 0.99])), pulls


@pytest.mark.parametrize(
    ("successes", "pulls"),
    [
        ([1, 0, 0], [1, 1, 0]),
        ([900_000, 240], [10**6, 300]),
        ([3_000, 10], [10**6, 6_000]),
        ([1, 500_000], [1, 10**6]),
        ([999, 9, 0], [1_000, 10, 0]),
        ([0, 0, 0], [500, 100, 10]),
        ([5, 3, 8, 1, 40], [10, 10, 12, 5, 55]),
        ([500_000, 499_000], [10**6, 10**6]),
        ([60, *[0] * 15], [70, *[0] * 15]),
        *map(generate_totals, range(30)),
    ],
)
def test_the_information_ratio_is_within_5_percent_of_the_minimum(successes, pulls):
    probabilities = compute_probabilities(successes, pulls)
    regrets, informations = compute_naive_terms(successes, pulls)
    ratio = (probabilities @ regrets) ** 2 / (probabilities @ informations)
    assert ratio <= 1.05 * find_naive_min_ratio(regrets, informations)


@given(
    st.lists(
        st.tuples(st.floats(0, 1), st.sampled_from([0, 1e-9, 1, 3, 1e3, 1e9, 1e15, 1e18])),
        min_size=1,
        max_size=5,
    )
)
def test_any_totals_give_a_distribution(arms):
    means, pulls = np.transpose(arms)
    probabilities = compute_probabilities(means * pulls, pulls, thompson=0.3)
    assert probabilities.min() >= 0 and probabilities.sum() == pytest.approx(1)


def test_arms_with_equal_totals_have_equal_probabilities():
    probabilities = compute_probabilities([0, 800, 0, 800, 0], [1, 1_000, 1, 1_000, 1], 0.3)
    assert probabilities[0] == probabilities[2] == probabilities[4] > 0
    assert probabilities[1] == probabilities[3] > 0


def test_the_thompson_share_follows_the_probability_of_being_best():
    successes, pulls = np.array([500, 30, 2, 0]), np.array([800, 55, 5, 2])
    draws = np.random.default_rng(1).beta(1 + successes, 1 + pulls - successes, (400_000, 4))
    share = 0.8 * 862 / (862 + 250 * 4)
    mixed, pure = (compute_probabilities(successes, pulls, thompson) for thompson in (0.8, 0))
    expected = np.bincount(draws.argmax(axis=1)) / len(draws)
    assert (mixed - (1 - share) * pure) / share == pytest.approx(expected, abs=0.01)


def test_mean_regret_on_ten_random_arms_is_under_21():
    outcome = op.simulate(op.RandomArms(10), "ids", 1_000, 300, seed=1)["ids"]
    assert outcome.regret_mean + 2 * outcome.regret_se < 21


def test_advise_and_a_warm_start_give_the_same_probabilities():
    rewards = {"a": [1] * 40 + [0] * 15, "b": [1] * 8 + [0] * 4, "c": [1] + [0] * 4}
    totals = {arm: (len(values), np.mean(values)) for arm, values in rewards.items()}
    expected = compute_probabilities([40, 8, 1], [55, 12, 5], thompson=0.3)
    for result in (
        op.advise(rewards, "ids"),
        op.Bandit(list(totals), "ids", warm_start=totals).status(),
    ):
        assert [arm.index for arm in result.arms.values()] == pytest.approx(expected)
