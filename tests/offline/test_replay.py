import json
from math import log, sqrt
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from support.shared import SHARED, needs_shared

import optimist as op

MEANS = np.array([0.6, 0.45, 0.3])


def make_uniform_log(seed, row_count=1_500):
    rng = np.random.default_rng(seed)
    arms = rng.integers(0, 3, row_count)
    return pd.DataFrame({"arm": arms, "reward": 1 * (rng.random(row_count) < MEANS[arms])})


def make_biased_log(seed, row_count=3_000):
    """The worst arm is shown mostly to high-intent users, so it has the best mean in the log."""
    rng = np.random.default_rng(seed)
    is_high_intent = rng.random(row_count) < 0.5
    probabilities = np.where(is_high_intent[:, None], [0.1, 0.2, 0.7], [0.7, 0.2, 0.1])
    arms = (rng.random(row_count)[:, None] > probabilities.cumsum(axis=1)).sum(axis=1)
    rewards = 1 * (rng.random(row_count) < MEANS[arms] + np.where(is_high_intent, 0.28, -0.28))
    return pd.DataFrame(
        {"arm": arms, "reward": rewards, "propensity": probabilities[range(row_count), arms]}
    )


def simulate_ucb1_value(round_count):
    """Return the mean reward per round of UCB1 on `MEANS`, averaged over 300 runs."""
    rng, runs = np.random.default_rng(0), np.arange(300)
    pulls, totals = np.zeros((2, len(runs), 3))
    for t in range(round_count):
        index = (totals + 1e-9 * rng.random(pulls.shape)) / np.maximum(pulls, 1)
        index += np.sqrt(2 * log(max(t, 1)) / np.maximum(pulls, 1)) + 1e3 * (pulls == 0)
        arms = index.argmax(axis=1)
        pulls[runs, arms] += 1
        totals[runs, arms] += rng.random(len(runs)) < MEANS[arms]
    return (pulls @ MEANS).mean() / round_count


def replay_naive_ucb1(rounds, arm_count):
    """Return the rewards earned. A round is a dict of logged rewards; ties go to the first arm."""
    rewards_by_arm, earned_rewards = [[] for _ in range(arm_count)], []

    def compute_index(arm):
        rewards = rewards_by_arm[arm]
        if not rewards:
            return 1e9
        return fmean(rewards) + sqrt(2 * log(len(earned_rewards)) / len(rewards))

    for logged_rewards in rounds:
        arm = max(range(arm_count), key=compute_index)
        if arm in logged_rewards:
            rewards_by_arm[arm].append(logged_rewards[arm])
            earned_rewards.append(logged_rewards[arm])
    return earned_rewards


def test_exact_replay_matches_a_naive_one_in_order_of_time():
    rewards = np.random.default_rng(1).random((200, 2)) * [1, 0.7]
    rewards[1] = rewards[0]  # so that it does not matter which arm is tried first
    frame = pd.DataFrame(rewards, columns=["A", "B"]).assign(round=range(200))
    result = op.replay(frame.sample(frac=1, random_state=1), ["ucb1", "uniform", "always:B"])
    assert result["ucb1"].value == pytest.approx(
        fmean(replay_naive_ucb1(map(dict, map(enumerate, rewards)), 2))
    )
    assert (result["ucb1"].rounds, result["ucb1"].method) == (200, "exact")
    assert result["uniform"].value == result.logged.value == pytest.approx(rewards.mean())
    assert result["always:B"].value == pytest.approx(rewards[:, 1].mean())


def test_rejection_replay_matches_a_naive_one():
    rng = np.random.default_rng(2)
    arms, rewards = rng.integers(0, 2, 400), rng.random(400)
    arms[:3], rewards[2] = (0, 1, 0), rewards[0]
    arms[3], rewards[3] = 0, rewards[0]
    frame = pd.DataFrame({"arm": arms, "reward": rewards})
    estimates = [
        op.replay(frame, "ucb1", runs=1, seed=seed, horizon=150)["ucb1"] for seed in range(5)
    ]
    earned_rewards = replay_naive_ucb1(
        ({arm: reward} for arm, reward in zip(arms, rewards, strict=True)), 2
    )
    assert pytest.approx(fmean(earned_rewards[:150])) in [estimate.value for estimate in estimates]


@pytest.mark.parametrize(
    "make_log",
    [
        make_uniform_log,
        make_biased_log,
        lambda seed: make_uniform_log(seed).sort_values(["arm", "reward"]),
    ],
    ids=["uniform", "biased", "sorted"],
)
def test_estimates_are_unbiased_and_intervals_cover_the_true_value(make_log):
    true_values = {"ucb1": simulate_ucb1_value(200), "uniform": MEANS.mean(), "always:0": MEANS[0]}
    results = [
        op.replay(make_log(seed), list(true_values), horizon=200, runs=20, seed=1)
        for seed in range(40)
    ]
    for policy, true_value in true_values.items():
        estimates = [result[policy] for result in results]
        assert fmean(estimate.value for estimate in estimates) == pytest.approx(
            true_value, abs=0.015
        )
        assert sum(estimate.lower <= true_value <= estimate.upper for estimate in estimates) >= 35
        assert fmean(estimate.upper - estimate.lower for estimate in estimates) < 0.2


def test_a_mapping_gives_the_policies_labels():
    frame, specs = (
        make_uniform_log(1),
        {"Learner": "ucb1", "Even split": "uniform", "Old": "always:2"},
    )
    labelled = op.replay(frame, specs, runs=2, seed=1)
    unlabelled = op.replay(frame, list(specs.values()), runs=2, seed=1)
    assert dict(labelled) == {
        label: unlabelled[spec]._replace(policy=label) for label, spec in specs.items()
    }
    assert list(labelled.curves) == ["Learner"]
    assert "Even split" in repr(labelled)
    with pytest.raises(op.OptimistError, match="'always:2' is listed twice"):
        op.replay(frame, ["always:2", "always:2"])


def test_importance_weights_follow_their_definitions():
    frame = make_biased_log(1)
    weights = (1 / 3) / frame.propensity
    estimate = op.replay(frame, "uniform")["uniform"]
    assert estimate.ips == pytest.approx((weights * frame.reward).mean())
    assert (
        estimate.value == estimate.snips == pytest.approx(np.average(frame.reward, weights=weights))
    )
    assert estimate.effective_sample_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


def test_a_policy_that_forgets_follows_a_change(tmp_path):
    speeds = np.random.default_rng(1).normal(20, 2, (900, 2))
    speeds[:600, 0] += 30
    speeds[600:, 1] += 10
    result = op.replay(pd.DataFrame(speeds), ["ucb1:window=40", "always:0"], seed=1)
    assert result.curves["ucb1:window=40"].period_means[-30:].mean() > 25
    assert result.report(tmp_path / "r.html").read_text().count("<figure>") == 3
    with pytest.raises(op.OptimistError, match="changes over time"):
        op.replay(make_biased_log(1), "ucb1:window=40")


def test_minimize_applies_and_a_seed_determines_the_result():
    frame = make_uniform_log(1, 9_000)
    serial, parallel = (
        op.replay(frame, "ucb1", minimize=True, seed=1, workers=count) for count in (1, 2)
    )
    assert serial.to_dict() == parallel.to_dict()
    assert serial["ucb1"].upper < serial.logged.lower


def test_a_fixed_uneven_split_is_weighted_by_its_shares():
    frame = pd.concat([make_uniform_log(1), make_uniform_log(2, 9_000).query("arm == 2")])
    with pytest.raises(op.OptimistError, match=r"not logged uniformly.*--propensity share"):
        op.replay(frame, "uniform")
    value = op.replay(frame, "uniform", propensity="share")["uniform"].value
    assert value == pytest.approx(frame.groupby("arm").reward.mean().mean())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (make_uniform_log(1).sort_values("arm").assign(timestamp=range(1_500)), "different times"),
        (make_uniform_log(1).assign(propensity=1), "cannot support"),
        (make_biased_log(1).assign(propensity=lambda rows: rows.propensity / 3), "cannot support"),
        (make_biased_log(1).replace(0.2, 0), "column 'propensity'"),
        (make_biased_log(1).replace(0.2, np.nan), "gives no propensity"),
        (make_uniform_log(1, 15), "effective sample size"),
        (make_uniform_log(1).query("arm == 0"), "two arms"),
        ({"arm": "AB", "trials": [9, 9], "successes": [3, 4]}, "simulate --data"),
    ],
)
def test_a_log_that_cannot_support_an_estimate_raises_an_error(table, message):
    with pytest.raises(op.OptimistError, match=message):
        op.replay(table, "ucb1")


def test_the_replay_command_prints_json_and_text(cli, tmp_path):
    make_biased_log(1).rename(columns={"propensity": "p"}).to_csv(tmp_path / "log.csv")
    arguments = ("replay", "log.csv", "--propensity", "p", "--policy", "always:0")
    (estimate,) = json.loads(cli(*arguments, "--json").stdout)["results"]
    assert estimate["lower"] < MEANS[0] < estimate["upper"]
    assert "clearly better" in " ".join(cli(*arguments).stdout.split())


@needs_shared
def test_the_published_value_of_the_uniform_policy():
    estimate = op.replay(SHARED / "data" / "obd_bts_men.csv", "uniform")["uniform"]
    assert (estimate.ips, estimate.snips) == pytest.approx((0.00300863, 0.00318942), rel=1e-5)
