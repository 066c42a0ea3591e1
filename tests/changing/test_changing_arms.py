"""Switching and drifting arms: their rewards, their regret, and the cost of many changes."""

import tracemalloc

import numpy as np
import pytest
from support import engines

import optimist as op
from optimist.environments.problem import Problem


def make_constant_arm(reward):
    return op.Uniform(reward, reward)


def greedy_index(mean):
    return mean


def run_interpreted(arms, policy, horizon, **options):
    return engines.run_engine(
        "general", arms, policy, horizon, compiled=False, every_round=True, **options
    )


@pytest.mark.parametrize("minimize", [False, True])
def test_regret_is_against_the_best_arm_of_each_round(minimize):
    switching = op.Switching(
        {0: make_constant_arm(0.9), 20: make_constant_arm(0.6), 35: make_constant_arm(0.7)}
    )
    drifting = op.Drifting(
        {0: make_constant_arm(0.1), 10: make_constant_arm(0.1), 40: make_constant_arm(1.0)}
    )
    chunk = run_interpreted([switching, drifting], greedy_index, 50, minimize=minimize)

    t = np.arange(50)
    means = np.array(
        [np.select([t < 20, t < 35], [0.9, 0.6], 0.7), np.interp(t, [10, 40], [0.1, 1])]
    )
    best_means = means.min(axis=0) if minimize else means.max(axis=0)
    gaps = abs(best_means - means[int(minimize)])
    assert chunk.pulls[0, int(minimize)] == 49
    assert np.diff(chunk.regret_paths[0])[1:] == pytest.approx(gaps[2:])
    assert chunk.realised_regret == pytest.approx(chunk.regret)  # the rewards equal their means
    assert chunk.simple_regret == pytest.approx(gaps[-1])


@pytest.mark.parametrize(
    "stages",
    [
        (0.1, 0.9),
        (op.Normal(0, 1), op.Normal(4, 0.1)),
        (op.Uniform(0, 1), op.Uniform(2, 6)),
        (op.Poisson(1), op.Poisson(5)),
        (op.Exponential(1), op.Exponential(3)),
    ],
)
def test_drifting_rewards_follow_their_mean(stages):
    arms = [op.Drifting({0: stages[0], 2_000: stages[1]})] * 2
    problem = Problem(arms)
    start, middle, end = (
        problem.compute_means(problem.get_segment_tables(), t)[0, 0] for t in (0, 1_000, 10**6)
    )
    assert start < end and middle == pytest.approx((start + end) / 2)
    chunk = run_interpreted(arms, greedy_index, 2_000)
    assert chunk.regret == 0 and abs(chunk.realised_regret) < 0.05 * 2_000 * (end - start)


def test_a_tape_shared_by_stages_and_arms_is_read_at_each_arms_pull_index():
    other_tape, shared_tape = op.Tape([0.25]), op.Tape([1, 0.5, 0.75])
    arms = [op.Switching({0: shared_tape, 4: other_tape, 6: shared_tape}), shared_tape]
    problem = Problem(arms)
    assert problem.data.tolist() == [1, 0.5, 0.75, 0.25]

    def round_robin_index(pulls, mean):
        return mean - 10 * pulls

    chunk = run_interpreted(arms, round_robin_index, 10, run_count=3)
    rewards = [1, 0.5, 0.25, 1, 0.5], [1, 0.5, 0.75, 1, 0.5]
    assert chunk.realised_regret == pytest.approx([10 * 0.75 - np.sum(rewards)] * 3)


def measure_peak_bytes(arms):
    """Return the peak memory that simulating `arms` and formatting the result allocates."""
    str(op.simulate(arms[:2], "ucb1", 10, 1, seed=1))  # compilation and imports are not measured
    tracemalloc.start()
    try:
        str(op.simulate(arms, "ucb1", 3_000, 2, seed=1))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_is_linear_in_the_number_of_changes():
    arm_count, stage_count = 200, 11
    arms = [
        op.Switching({0: 0.5} | {1 + arm + arm_count * n: n / 10 for n in range(stage_count - 1)})
        for arm in range(arm_count)
    ]
    assert measure_peak_bytes(arms) < 1_000 * arm_count * stage_count


def test_recorded_rewards_are_not_copied_for_each_change():
    empirical = op.Empirical(np.linspace(0, 1, 20_000))
    switching = op.Switching({t: empirical if t % 2 else 0.5 for t in range(100)})
    assert measure_peak_bytes([empirical, switching]) < 4 * empirical.data.nbytes


def test_the_reward_range_covers_every_stage():
    problem_spec = Problem([op.Switching({0: 0.5, 9: op.Uniform(-2, 5)}), 0.5]).make_spec(100)
    assert (problem_spec.low, problem_spec.high) == (-2, 5)


def test_changing_arms_round_trip_through_text():
    arms = [op.Switching({10: op.Normal(1, 2), 0: 0.3}), op.Drifting({0: 0.2, 1e3: 0.6})]
    parsed = Problem("switching(0:0.3, 10:normal(1,2)), drifting(0:0.2, 1e3:0.6)")
    tables = parsed.get_segment_tables()
    assert np.array_equal(tables, Problem(arms).get_segment_tables())
    assert np.array_equal(tables, Problem(parsed.to_notation()).get_segment_tables())


@pytest.mark.parametrize(
    ("arm_class", "stages", "message"),
    [
        (op.Switching, [0.3, 0.7], "must be a mapping"),
        (op.Switching, {5: 0.3}, "round 0"),
        (op.Switching, {0: 0.3, -1: 0.5}, "at least 0"),
        (op.Switching, {0: 0.3, 1.5: 0.5}, "whole number"),
        (op.Switching, {0: 0.3, "1e3": 0.5, "1000": 0.6}, "round 1000 twice"),
        (op.Switching, {0: 0.3, 10: 1.5}, "at most 1"),
        (op.Drifting, {0: 0.3, 10: op.Normal(1)}, "one family.*got Bernoulli, Normal"),
        (op.Drifting, {0: op.Beta(1, 2), 10: op.Beta(2, 1)}, "one family.*got Beta"),
    ],
)
def test_invalid_stages_raise_an_error_that_names_the_cause(arm_class, stages, message):
    with pytest.raises(op.OptimistError, match=message):
        arm_class(stages)
