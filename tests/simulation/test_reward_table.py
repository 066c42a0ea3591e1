"""`RewardTable`: its validation, its simulation against a naive loop, and its reports."""

import pickle
import re
from concurrent.futures import ProcessPoolExecutor
from math import inf, nan
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support.naive import INDICES

import optimist as op
from optimist.environments.problem import Problem
from optimist.maths import keys

REWARDS = np.random.default_rng(1).integers(0, 257, (300, 3)) / 256  # sums of these are exact
SWITCHING_TABLE = op.RewardTable([[1, 0]] * 600 + [[0, 1]] * 400, names=["early", "late"])


def simulate_ucb1_choices(rewards, seed, run, delay, batch):
    """Return the arm of each round, for rewards in [0, 1]. A pending reward counts as 0."""
    choice_stream, chosen_arms = keys.derive_stream_key(seed, run, keys.CHOICES), []
    for t in range(len(rewards)):
        delivered_count = t // batch * batch - delay
        rewards_by_arm = [[] for _ in rewards[0]]
        for s, arm in enumerate(chosen_arms):
            rewards_by_arm[arm].append(rewards[s, arm] if s < delivered_count else 0)
        scores = [
            INDICES["ucb1"](m=fmean(seen), n=len(seen), t=t) if seen else inf
            for seen in rewards_by_arm
        ]
        tied_arms = [arm for arm, score in enumerate(scores) if score == max(scores)]
        tie_breaker = keys.uniform(keys.branch(choice_stream, t))
        chosen_arms.append(tied_arms[int(tie_breaker * len(tied_arms))])
    return np.array(chosen_arms)


@pytest.mark.parametrize(
    ("horizon", "minimize", "delay", "batch"),
    [(None, False, 0, 1), (None, True, 0, 1), (40, False, 0, 1), (None, False, 7, 5)],
)
def test_simulation_matches_a_naive_loop(horizon, minimize, delay, batch):
    options = {"seed": 3, "minimize": minimize, "delay": delay, "batch": batch}
    outcome = op.simulate(op.RewardTable(REWARDS), "ucb1", horizon, runs=2, **options)["ucb1"]

    rewards = (1 - REWARDS if minimize else REWARDS)[:horizon]
    means, checkpoints = rewards.mean(axis=0), outcome.curves.rounds - 1
    chosen_arms = np.array([simulate_ucb1_choices(rewards, 3, run, delay, batch) for run in (0, 1)])
    earned = rewards[np.arange(len(rewards)), chosen_arms]
    regret_paths = np.cumsum(rewards[:, means.argmax()] - earned, axis=1)
    assert outcome.pulls.tolist() == [np.bincount(arms).tolist() for arms in chosen_arms]
    assert outcome.regret.tolist() == (rewards.sum(axis=0).max() - earned.sum(axis=1)).tolist()
    assert outcome.realised_regret.tolist() == outcome.regret.tolist()
    assert outcome.curves.regret.tolist() == regret_paths.mean(axis=0)[checkpoints].tolist()
    assert outcome.best_share == pytest.approx((chosen_arms == means.argmax()).mean())
    assert outcome.simple_regret == pytest.approx(means.max() - means[outcome.kept])


def test_a_shorter_horizon_ignores_later_rows():
    table = op.RewardTable([[0.25, 0.75]] * 50 + [[100, 0]])
    result = op.simulate(table, "ucb1", horizon=50, runs=2, seed=1)
    expected = op.simulate(op.RewardTable([[0.25, 0.75]] * 50), "ucb1", runs=2, seed=1)
    assert result.settings == expected.settings
    assert result.settings["means"] == [0.25, 0.75]
    assert result["ucb1"].regret.tolist() == (0.5 * result["ucb1"].pulls[:, 0]).tolist()


def test_a_longer_horizon_is_an_error():
    with pytest.raises(op.OptimistError, match=r"horizon=1,001 exceeds .* 1,000 rounds"):
        op.simulate(SWITCHING_TABLE, "ucb1", horizon=1001)


def test_columns_with_the_same_rewards_in_another_order_tie_for_best():
    table = op.RewardTable([[0.1, 0.3], [0.2, 0.2], [0.3, 0.1]])
    assert op.simulate(table, "ucb1", runs=2)["ucb1"].best_share == 1


def test_a_floor_gives_the_worse_arm_its_share():
    table = op.RewardTable([[1, 0]] * 1000)
    outcome = op.simulate(table, "ucb1", runs=50, seed=1, floor=0.2)["ucb1"]
    assert outcome.regret_mean == pytest.approx(200, abs=10)


@pytest.mark.parametrize(
    ("rewards", "reward_range", "expected"),
    [([[0.2, 0.4]], None, (0, 1)), ([[-2, 1], [0, 5]], None, (-2, 5)), ([[2, 3]], "0,9", (0, 9))],
)
def test_the_reward_range_follows_the_rule_for_other_arms(rewards, reward_range, expected):
    problem_spec = Problem(op.RewardTable(rewards)).make_spec(1, reward_range=reward_range)
    assert (problem_spec.low, problem_spec.high) == expected


def test_a_data_frame_names_the_arms_unless_names_are_given():
    frame = pd.DataFrame({"old": [True, False], "new": [0.5, 2]})
    assert op.RewardTable(frame).rewards.tolist() == [[1, 0.5], [0, 2]]
    assert op.RewardTable(frame).names == ["old", "new"]
    assert op.RewardTable(frame, names=["a", "b"]).names == ["a", "b"]


def test_the_table_is_a_row_major_copy_of_the_input():
    rewards = np.asfortranarray(REWARDS)
    table = op.RewardTable(rewards)
    rewards[:] = nan
    assert Problem(table).data.tolist() == REWARDS.ravel().tolist()


def test_a_problem_shares_the_table_and_pickles_only_the_simulated_rows():
    table = op.RewardTable(np.zeros((20_000, 2)))
    problem = Problem(table, 10_000)
    assert np.shares_memory(problem.data, table.rewards)
    assert len(pickle.dumps(problem)) < 0.6 * table.rewards.nbytes


@pytest.mark.parametrize(
    ("rewards", "names", "message"),
    [
        ([[0, 1], [nan, 1]], None, "rewards[1, 0]=nan"),
        ([[0, -inf]], ["a", "b"], "rewards[0, 1]=-inf (round 0, arm 'b')"),
        ([[0, 1e200]], None, "rewards[0, 1]=1e+200"),
        ([[0, 1], [1, "0.5"]], None, "rewards[1, 1]='0.5'"),
        ([[0, None]], None, "rewards[0, 1]=None"),
        ([[0, 2j]], None, "rewards[0, 1]=2j"),
        ([[0, [1, 2]]], None, "rewards[0, 1]=[1, 2]"),
        (np.ma.array([[0, 1]], mask=[[False, True]]), None, "rewards[0, 1]=nan"),
        (pd.DataFrame({"day": ["Mon"], "x": [1]}), None, "'Mon' (round 0, arm 'day')"),
        ([[0, 1], [1]], None, "rewards[1] has length 1"),
        ([[0, 1], 1], None, "rewards[1]=1"),
        ([0, 1], None, "got shape (2,)"),
        (np.zeros((0, 2)), None, "got shape (0, 2)"),
        ("rewards.csv", None, "got type str"),
        ([[0], [1]], None, "arms (columns) must be at least 2"),
        ([[0, 1]], ["a", "b", "c"], "3 names for 2 columns"),
        ([[0, 1]], ["a", "a"], "'a' 2 times"),
        ([[0, 1]], "ab", "names must be a list"),
    ],
)
def test_invalid_input_is_an_error_that_names_the_cause(rewards, names, message):
    with pytest.raises(op.OptimistError, match=re.escape(message)):
        op.RewardTable(rewards, names)


def test_worker_processes_give_the_same_result():
    expected = op.simulate(op.RewardTable(REWARDS), "ucb1", runs=4, seed=1)
    with ProcessPoolExecutor(1) as executor:
        result = op.simulate(op.RewardTable(REWARDS), "ucb1", runs=4, seed=1, executor=executor)
    assert result.to_rows("run") == expected.to_rows("run")


def test_an_output_is_reused_only_for_the_same_table(tmp_path):
    def simulate_to_output(rewards):
        return op.simulate(op.RewardTable(rewards), "ucb1", runs=4, output=tmp_path / "job.npz")

    result = simulate_to_output(REWARDS)
    assert str(simulate_to_output(REWARDS.tolist())) == str(result)
    assert str(op.load(tmp_path / "job.npz")) == str(result)
    with pytest.raises(op.OptimistError, match=r"other settings \(arms\)"):
        simulate_to_output(REWARDS[::-1])  # the same shape, means and range


def test_reports_show_negative_regret_and_no_stochastic_bound(tmp_path):
    result = op.simulate(SWITCHING_TABLE, "ucb1", runs=4, seed=1)
    regret = result["ucb1"].regret.min()
    assert regret < -300
    assert result.plot("regret", ax=Figure().add_subplot()).get_ylim()[0] < regret
    assert result.plot("distribution", ax=Figure().add_subplot()).get_xlim()[0] < regret
    assert result.get_summary("ucb1")["upper_bound"] is None
    assert result.theory["lai_robbins"]["rate"] is None
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "best single arm in hindsight" in page
    assert "most played arm is early" in page
    assert "has found the best arm" not in page


def test_tune_simulates_the_whole_table():
    tuning = op.tune(SWITCHING_TABLE, "ucb1", "beta=1,20", runs=4, seed=1)
    expected = op.simulate(SWITCHING_TABLE, "ucb1", runs=4, seed=1)["ucb1"].regret_mean
    assert tuning.best == {"beta": 1}
    assert tuning.results[0]["regret_mean"] == expected
    assert tuning.winner["abandoned_rate"] is None
    assert "hindsight" in str(tuning)


def test_identify_and_bounds_explain_why_they_do_not_apply():
    with pytest.raises(op.OptimistError, match="reward table"):
        op.identify(SWITCHING_TABLE)
    bounds = op.bounds(SWITCHING_TABLE, "ucb1")
    assert bounds.horizon == 1000
    assert bounds.results[0]["upper_bound"] is None
    assert "reward table" in bounds.results[0]["reason"]
