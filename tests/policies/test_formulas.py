import numpy as np
import pytest
from support import engines, naive

import optimist as op
from optimist.policies.catalogue import resolve_policy

THREE_MACHINE_REWARDS = [[8, 7, 12, 13, 11, 9], [8, 12], [5, 13]]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("ucb1:scale=1", [10.876087, 11.517427, 10.517427]),
        ("ucb1-tuned:scale=1", [10.309744, 10.536492, 9.536492]),
    ],
)
def test_the_three_machine_example(spec, expected):
    index = op.get_policy(spec).indexer(reward_range=None)
    actual = [
        index(np.mean(rewards), len(rewards), 10, np.var(rewards))
        for rewards in THREE_MACHINE_REWARDS
    ]
    assert actual == pytest.approx(expected, abs=1e-6)


def test_total_and_per_arm_counts_are_not_swapped():
    assert op.get_policy("ucb1").index(mean=0.4, pulls=5, t=50) == pytest.approx(1.6509, abs=1e-4)


@pytest.mark.parametrize("spec", naive.INDICES)
def test_decisions_match_the_textbook(spec):
    tapes = np.random.default_rng(5).random((4, 250)) < [[0.7], [0.5], [0.5], [0.05]]
    chunk = engines.run_engine(
        "general", map(op.Tape, tapes), spec, 250, compiled=False, every_round=True
    )
    gaps = tapes.mean(axis=1).max() - tapes.mean(axis=1)
    assert chunk.regret_paths[0] == pytest.approx(
        np.cumsum(gaps[naive.simulate_choices(spec, tapes, 250, seed=1)])
    )


def test_explore_then_commit_never_switches_after_committing():
    arms = [op.Tape([1] * 5 + [0] * 95), op.Tape([0.5] * 100)]
    chunk = engines.run_engine("general", arms, "explore-then-commit:plays=5", 100, compiled=False)
    assert chunk.pulls.tolist() == [[95, 5]]


def test_epsilon_greedy_explores_at_its_rate():
    result = op.simulate([1.0, 0.0], "epsilon-greedy:epsilon=0.2", 1000, 256, seed=1)
    assert result["epsilon-greedy:epsilon=0.2"].regret_mean == pytest.approx(100.8, abs=2.5)


def test_a_huge_mean_does_not_hide_the_better_arm():
    result = op.simulate([op.Normal(1e9), op.Normal(1e9 + 1)], "ucb1-normal", 5000, 64, seed=1)
    assert result["ucb1-normal"].best_share > 0.95


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ubc1", "Did you mean 'ucb1'"),
        ("ucb:roh=1", "Did you mean 'rho'"),
        ("ucb:rho=-1", "at least 0"),
        ("ucb:rho=nan", "finite"),
        ("ucb:rho", "key=value"),
        ("ucb:rho=1,rho=2", "twice"),
        ("ucb:delta=2", "1/n"),
        ("kl-ucb:family=gauss", "Choices: bernoulli"),
        ("epsilon-greedy:epsilon=2", "at most 1"),
    ],
)
def test_the_error_for_an_invalid_spec_names_the_cause(spec, message):
    with pytest.raises(op.OptimistError, match=message):
        resolve_policy(spec)


@pytest.mark.parametrize("spec", ["ucb1", "ucb-v", "kl-ucb", "thompson", "moss"])
def test_unbounded_arms_raise_an_error_that_suggests_a_suitable_policy(spec):
    with pytest.raises(op.OptimistError, match=r"needs bounded rewards.*ucb1-normal"):
        op.simulate([op.Normal(1), op.Normal(0)], spec)
