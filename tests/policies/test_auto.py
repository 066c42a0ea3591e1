import random
from collections import Counter
from math import log, sqrt

import numpy as np
import pytest
from scipy.stats import gmean
from support import engines, naive

import optimist as op
from optimist.policies.catalogue import resolve_policy
from optimist.policies.monotone import check_monotone
from optimist.policies.problem_spec import ProblemSpec

AUTO_SPECS = ["auto", "auto:anytime=true"]
UNBOUNDED_FORMULA = resolve_policy("auto").function(ProblemSpec(2))
"""The formula for unbounded rewards, as a policy that also accepts bounded arms."""
parametrize_reward_range = pytest.mark.parametrize("reward_range", [(0, 1), None])


def simulate_policy(arms, policy, horizon=5_000, runs=128, **options):
    result = op.simulate(arms, policy, horizon, runs, seed=1, workers=1, **options)
    return result[policy]


def bind_auto_policy(bounded, horizon=None, arm_count=3):
    return resolve_policy("auto").bind(
        ProblemSpec(arm_count, horizon, *((0, 1) if bounded else ()))
    )


@pytest.mark.parametrize(
    ("horizon", "planning_horizon"), [(None, 1_200), (6_000, 1_000), (999, 1_200)]
)
def test_the_index_matches_the_formula_in_the_manual(horizon, planning_horizon):
    mean, pulls, variance, t, spread = 0.3, 20, 0.1, 1_000, 4
    b = log(1 + planning_horizon / (3 * pulls)) / pulls
    r = variance / (1 - mean) ** 2
    z = sqrt(2 * b * (r + 1 / pulls)) + b * (2 + r) / 3
    expected = {
        True: 1 - (1 - mean) / (1 + z / 8) ** 8,
        False: mean + sqrt(2 * b * (variance + b * spread**2 / 4)),
    }
    for bounded, index in expected.items():
        bound_policy = bind_auto_policy(bounded, horizon)
        actual = bound_policy.score(
            mean, pulls, variance, t, mean, spread, 0, 0, bound_policy.parameters
        )
        assert actual == pytest.approx(index)


@pytest.mark.parametrize("mean", [0.02, 0.3, 0.5, 0.9, 0.98])
def test_on_binary_rewards_the_index_approximates_the_kl_bound(mean):
    pulls, t = 5_000, 10**6
    budget = log(1 + 0.6 * (t + 1000) / (2 * pulls)) / pulls
    index = op.get_policy("auto").index(mean, pulls, t, mean * (1 - mean))
    assert index - mean == pytest.approx(naive.kl_upper(mean, budget) - mean, rel=0.02)


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize("horizon", [None, 1, 1_000, 10**6, 10**13])
def test_the_index_is_monotone(bounded, horizon):
    rng = random.Random(1)
    bound_policy = bind_auto_policy(bounded, horizon, arm_count=rng.choice([2, 100]))
    assert bound_policy.monotone and not bound_policy.is_random
    check_monotone(bound_policy)

    def compute_index(mean, pulls, variance, t):
        return bound_policy.score(mean, pulls, variance, t, 1.0, 1.0, 0, 0, bound_policy.parameters)

    for _ in range(4_000):
        distance_from_bound = rng.choice([0.0, rng.random(), 10 ** rng.uniform(-12, 0)])
        mean, pulls = (
            rng.choice([distance_from_bound, 1 - distance_from_bound]),
            10 ** rng.uniform(0, 12) // 1,
        )
        variance = rng.choice([0.0, mean * (1 - mean), 10 ** rng.uniform(-12, -0.6)])
        t = rng.choice([horizon or 1, 10 ** rng.uniform(0, 13) // 1])
        step = 10 ** rng.uniform(-6, 0)
        base_index = compute_index(mean, pulls, variance, t)
        assert compute_index(mean + step * (1 - mean), pulls, variance, t) >= base_index - 1e-15
        # A variance of exactly 0 may force a pull, so compare with a tiny positive one.
        unforced_index = compute_index(mean, pulls, variance or 1e-300, t)
        assert (
            min(base_index, compute_index(mean, pulls, variance + step / 4, t))
            >= unforced_index - 1e-15
        )
        assert compute_index(mean, pulls, variance, t + 1 + t * step // 1) >= base_index - 1e-15
        assert compute_index(mean, pulls + 1 + pulls * step // 1, variance, t) <= base_index + 1e-15


@pytest.mark.parametrize("policy", ["auto", UNBOUNDED_FORMULA])
@pytest.mark.parametrize("kind", ["low variance", "mostly zero"])
def test_the_skip_ahead_engine_matches_the_general_engine(policy, kind):
    rng = np.random.default_rng(1)
    tapes = rng.normal([[0.5], [0.52], [0.4]], 0.03, (3, 1_000))
    if kind == "mostly zero":
        tapes *= rng.random(tapes.shape) < [[0.5], [0.03], [0.03]]
    skip_ahead_chunk, general_chunk = (
        engines.run_engine(engine, map(op.Tape, tapes), policy, 1_000, compiled=False)
        for engine in ("skip-ahead", "general")
    )
    assert skip_ahead_chunk.regret_paths[0] == pytest.approx(general_chunk.regret_paths[0])


def test_regret_is_lower_than_that_of_thompson_sampling():
    problems = [[0.9, 0.8], [0.55, 0.45], [0.03, 0.01], [0.99, 0.95, 0.9], [0.1] + [0.05] * 7]
    means = np.array(
        [
            [
                simulate_policy(arms, policy, runs=256).regret_mean
                for policy in (*AUTO_SPECS, "thompson")
            ]
            for arms in problems
        ]
    )
    ratios = means[:, :2] / means[:, 2:]
    assert (gmean(ratios) < [0.75, 0.9]).all() and ratios.max() < 1.2


@pytest.mark.parametrize("policy", AUTO_SPECS)
def test_delayed_rewards_add_little_regret(policy):
    assert simulate_policy([0.6, 0.4], policy, 10_000, 64, delay=100).regret_mean <= 35


@pytest.mark.parametrize("rival", [[1], [0] * 9 + [10], [0.5, 1.5]])
def test_without_a_range_the_best_arm_is_found_in_mostly_zero_revenue(rival):
    def get_best_share(seed):
        rng, amounts = random.Random(seed), {"best": [0] * 96 + [40, 60] * 2, "rival": rival}
        bandit = op.Bandit(amounts, reward_range=None, seed=seed)
        return run_rounds(bandit, 4_000, lambda arm: rng.choice(amounts[arm])).count("best") / 4_000

    assert sum(get_best_share(seed) > 0.5 for seed in range(20)) >= 17


@pytest.mark.parametrize(("means", "best_share"), [((3, 3), 0.5), ((3.001, 3), 0.97)])
def test_without_a_range_arms_with_zero_variance_are_ranked_by_mean(means, best_share):
    chosen_arms = run_rounds(op.Bandit([0, 1], reward_range=None, seed=1), 5_000, means.__getitem__)
    assert chosen_arms.count(0) / 5_000 == pytest.approx(best_share, abs=0.01)


def run_rounds(bandit, round_count, draw_reward):
    chosen_arms = []
    for _ in range(round_count):
        decision = bandit.select()
        chosen_arms.append(decision.arm)
        bandit.reward(decision.id, draw_reward(decision.arm))
    return chosen_arms


def test_low_variance_arms_are_explored_less_than_under_kl_ucb():
    def count_worse_arm_pulls(policy):
        rng, bandit = random.Random(1), op.Bandit([50, 45], policy, reward_range=(0, 100), seed=1)
        return run_rounds(bandit, 5_000, lambda mean: mean + rng.uniform(-3, 3)).count(45)

    assert count_worse_arm_pulls("auto") < count_worse_arm_pulls("kl-ucb") / 10


@pytest.mark.parametrize("minimize", [False, True])
def test_without_a_range_the_unit_and_origin_do_not_matter(minimize):
    def get_choices(origin, unit):
        rng = random.Random(1)
        bandit = op.Bandit([0, 1, 2], reward_range=None, minimize=minimize, seed=1)
        return run_rounds(bandit, 500, lambda arm: origin + unit * rng.gauss(arm, 1 + arm / 2))

    assert get_choices(0, 1) == get_choices(0, 1e-6) == get_choices(1e9, 100)
    assert Counter(get_choices(0, 1)).most_common(1)[0][0] == (0 if minimize else 2)


@parametrize_reward_range
@pytest.mark.parametrize("horizon", [None, 20])
def test_a_best_arm_with_low_early_rewards_recovers_even_past_the_horizon(reward_range, horizon):
    bandit = op.Bandit(["best", "other"], reward_range=reward_range, horizon=horizon, seed=1)
    for _ in range(6):
        bandit.observe("best", 0.0)
    chosen_arms = run_rounds(bandit, 1_000, {"best": 0.9, "other": 0.5}.get)
    assert chosen_arms[-100:].count("best") > 90


@parametrize_reward_range
@pytest.mark.parametrize("horizon", [None, 100, 10**6])
def test_traffic_is_uniform_before_the_first_reward(reward_range, horizon):
    bandit = op.Bandit(range(4), reward_range=reward_range, horizon=horizon, seed=1)
    assert set(Counter(bandit.select().arm for _ in range(400)).values()) == {100}


@parametrize_reward_range
def test_conversions_alone_find_the_better_arm(reward_range):
    rng, rates = random.Random(1), {"good": 0.06, "poor": 0.02}
    bandit, pull_counts = op.Bandit(rates, reward_range=reward_range, seed=1), Counter()
    for _ in range(5_000):
        decision = bandit.select()
        pull_counts[decision.arm] += 1
        if rng.random() < rates[decision.arm]:
            bandit.reward(decision.id, 1.0)
    assert pull_counts["good"] > 4_000


@parametrize_reward_range
def test_an_added_arm_is_selected_next(reward_range):
    bandit = op.Bandit(["a", "b"], reward_range=reward_range, seed=1)
    run_rounds(bandit, 50, {"a": 0.7, "b": 0.7}.get)
    bandit.add_arm("c")
    assert bandit.select().arm == "c"
