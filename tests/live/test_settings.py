"""Validation and parsing of settings, warm starts, status and imported state."""

import json
import math
from datetime import timedelta

import numpy as np
import pytest
from support.traffic import send_traffic

import optimist as op


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arms": None}, "needs its arms"),
        ({"arms": []}, "number of arms"),
        ({"arms": "ab"}, "must be a list"),
        ({"arms": [1, "1"]}, "twice"),
        ({"arms": [0.5]}, "text or a whole number"),
        ({"arms": ["a\0"]}, "NUL"),
        ({"arms": ["x" * 501]}, "500 characters"),
        ({"policy": "ucb2"}, "Did you mean"),
        ({"policy": "moss"}, "horizon"),
        ({"policy": "ucb1", "reward_range": None}, "bounded"),
        ({"reward_range": (1, 0)}, "low to high"),
        ({"reward_range": (0, math.nan)}, "finite"),
        ({"reward_range": (0, 1e-300)}, "too extreme"),
        ({"floor": 0.6}, "more than 100%"),
        ({"expire_after": "soon"}, "expire_after"),
        ({"expire_after": 0}, "above 0"),
        ({"silence": 2}, "silence"),
        ({"name": "../x"}, "name must be"),
        ({"store": "mysql://user:secret@127.0.0.1/db"}, "postgresql://"),
        ({"warm_start": {"z": (1, 1)}}, "Unknown arm"),
        ({"warm_start": {"a": (5, 2.0)}}, "reward_range"),
        ({"warm_start": {"a": (5, 0.5, -1)}}, "variance"),
        ({"warm_start": {"a": (5, 0.5, 0.1, 0.7, 0.9)}}, "between"),
        ({"warm_start": {"a": (5, 2.0)}, "reward_range": None}, "needs a variance"),
        ({"warm_start": {"a": (5, 0.5)}, "policy": "ucb1:window=9"}, "in order"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(op.OptimistError, match=message) as caught:
        op.Bandit(**{"arms": ["a", "b"]} | settings)
    assert "secret" not in str(caught.value)


def test_numpy_timedelta_and_text_values_are_accepted():
    bandit = op.Bandit(np.arange(2), reward_range=(0, math.inf), expire_after=timedelta(hours=1))
    bandit.observe(np.int64(1), np.float32(2.5))
    assert bandit.status().arms[1].mean == 2.5
    assert bandit.settings.expire_after == 3600
    assert op.Bandit(["a"], "kl-ucb:family=poisson", reward_range="0,inf").select().arm == "a"


def test_floor_limits_the_arm_count():
    with pytest.raises(op.OptimistError, match="more than 100%"):
        op.Bandit(["a", "b"], floor=0.5).add_arm("c")


def test_status_is_in_the_original_reward_scale():
    warm_start = {"a": (5, 0.4), "b": (45, 0.5)}
    bandit = op.Bandit(["a", "b", "new"], "ucb1", warm_start=warm_start)
    arms = bandit.status().arms
    assert (arms["a"].pulls, arms["a"].mean, round(arms["a"].index, 4)) == (5, 0.4, 1.6509)
    assert (arms["new"].index, arms["new"].lower, arms["new"].upper) == (math.inf, 0, 1)
    costs = {arm: (pulls, 300 - 200 * mean) for arm, (pulls, mean) in warm_start.items()}
    mirrored = op.Bandit(
        list(arms), "ucb1", reward_range=(100, 300), minimize=True, warm_start=costs
    )
    original, mirrored_arm = arms["a"], mirrored.status().arms["a"]
    expected = [
        300 - 200 * value
        for value in (original.mean, original.index, original.upper, original.lower)
    ]
    assert [
        mirrored_arm.mean,
        mirrored_arm.index,
        mirrored_arm.lower,
        mirrored_arm.upper,
    ] == pytest.approx(expected)
    assert mirrored.best() == "b"


def test_warm_start_equals_observing_its_rewards():
    rewards = {"a": [3, 9, 4, 8] * 5, "b": [5, 6, 7] * 5}
    warm_start = {
        arm: (
            len(arm_rewards),
            np.mean(arm_rewards),
            np.var(arm_rewards),
            min(arm_rewards),
            max(arm_rewards),
        )
        for arm, arm_rewards in rewards.items()
    }
    warm_started, observed = (
        op.Bandit(list(warm_start), reward_range=None, warm_start=initial_totals)
        for initial_totals in (warm_start, None)
    )
    for arm, arm_rewards in rewards.items():
        for reward in arm_rewards:
            observed.observe(arm, reward)
    for arm in warm_start:
        assert warm_started.status().arms[arm][2:] == pytest.approx(observed.status().arms[arm][2:])


def test_status_renders_as_text_html_and_json(tmp_path):
    bandit = op.Bandit(["<b>\x1b", "b"], reward_range=None)
    send_traffic(bandit, {"<b>\x1b": 0.9, "b": 0.1}, 200)
    bandit.add_arm("new")
    status = bandit.status()
    assert "<b>\\x1b" in str(status)
    assert "&lt;b&gt;" in status.report(tmp_path / "status.html").read_text()
    assert json.loads(status.to_json(), parse_constant=pytest.fail)["arms"][2]["mean"] is None


def iterate_json_paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from iterate_json_paths(value[key], (*path, key))


def test_corrupted_export_is_rejected_or_usable():
    bandit = op.Bandit(["a", "b"], "ucb1:window=3", seed=1)
    send_traffic(bandit, {"a": 0.5, "b": 0.5}, 2)
    id = bandit.select(unit="u").id
    text, error_count = bandit.export_state(), 0
    for *parents, key in filter(None, iterate_json_paths(json.loads(text))):
        for replacement in (None, -1, 7, 0.5, 1e308, math.nan, "x", [], {}, True):
            document = container = json.loads(text)
            for parent in parents:
                container = container[parent]
            container[key] = replacement
            try:
                imported = op.Bandit.import_state(document)
                imported.reward(id, 1)
                send_traffic(imported, dict.fromkeys(imported.status().arms, 0.5), 5)
                list(imported.history()), imported.export_state()
            except op.OptimistError:
                error_count += 1
    assert error_count > 800
    with pytest.raises(op.OptimistError, match="version 3"):
        op.Bandit.import_state(json.loads(text) | {"version": 3})
    with pytest.raises(op.OptimistError, match="Cannot read"):
        op.Bandit.import_state(text[:-9])
