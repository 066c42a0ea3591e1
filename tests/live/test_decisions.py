"""The contract of decisions and rewards, in memory and on both stores."""

import csv
import json
import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from support.traffic import get_arm_counts, send_traffic

import optimist as op
from optimist.live import Conflict, ConflictingReward, ExpiredDecision, UnknownDecision


def test_pending_decisions_spread_the_traffic(make_bandit):
    for policy in ("auto", "ucb1"):
        bandit = make_bandit(["a", "b", "c", "d"], policy)
        assert Counter(decision.arm for decision in bandit.select_many(400)) == dict.fromkeys(
            "abcd", 100
        )
        assert get_arm_counts(bandit) == dict.fromkeys("abcd", (0, 100))


def test_invalid_reward_leaves_the_decision_pending(make_bandit):
    bandit = make_bandit()
    bandit.reward(bandit.select().id, 0.5)
    decision, initial_state = bandit.select(), bandit.export_state()
    for reward in (math.nan, math.inf, -math.inf, None, "high", [1], 10**400):
        with pytest.raises(op.OptimistError, match="reward must be"):
            bandit.reward(decision.id, reward)
    for reward in (1000, -0.001):
        with pytest.raises(op.OptimistError, match="reward_range"):
            bandit.reward(decision.id, reward)
        with pytest.raises(op.OptimistError, match="reward_range"):
            bandit.observe("a", reward)
    assert bandit.export_state() == initial_state
    bandit.reward(decision, True)
    assert bandit.status().arms[decision.arm].mean == 1


def test_repeated_reward_is_idempotent_and_a_different_one_conflicts(make_bandit):
    bandit = make_bandit()
    decision = bandit.select()
    for reward in (0.1, 0.1, "0.1"):
        bandit.reward(decision.id, reward)
    with pytest.raises(ConflictingReward, match=r"already has the reward 0\.1"):
        bandit.reward(decision.id, 0.2)
    assert get_arm_counts(bandit)[decision.arm] == (1, 0)


def test_ids_that_were_never_issued_are_rejected(make_bandit):
    bandit, other_bandit = make_bandit(), make_bandit()
    id = bandit.select().id
    bandit.observe("a", 1)
    malformed_ids = [
        id + "0",
        id[:-1] + "1",
        id[:-1] + "00",
        f" {id}",
        id[:-1] + "9" * 5000,
        id[:-1] + "\u0660",
    ]
    for invalid_id in (
        *malformed_ids,
        other_bandit.select().id,
        "",
        "0",
        "-1",
        "0123456789-1",
        0,
        None,
        [],
        "\0",
    ):
        with pytest.raises(UnknownDecision):
            bandit.reward(invalid_id, 1)
    assert bandit.get_counts() == {"arms": 2, "pulls": 1, "pending": 1}


def test_unrewarded_decision_expires_with_the_default_reward(make_bandit, clock):
    bandit = make_bandit(["a"], expire_after="1m")
    converted, unrewarded = bandit.select_many(2)
    bandit.reward(converted.id, 1)
    clock.now += 59
    recent = bandit.select()
    assert get_arm_counts(bandit) == {"a": (1, 2)}
    clock.now += 1
    with pytest.raises(ExpiredDecision, match="expire_after"):
        bandit.reward(unrewarded.id, 1)
    bandit.reward(converted.id, 1)  # a retry is idempotent even after expiry
    arm = bandit.status().arms["a"]
    assert (arm.pulls, arm.mean, arm.pending, arm.expired) == (2, 0.5, 1, 1)
    clock.now -= 30  # setting the clock back does not undo the expiry
    with pytest.raises(ExpiredDecision):
        bandit.reward(unrewarded.id, 1)
    bandit.reward(recent.id, 1)


def test_long_idle_period_expires_all_decisions(make_bandit, clock):
    bandit = make_bandit(("a", "b"), "ucb1")
    bandit.select_many(20_000)
    clock.now += 8 * 86_400
    assert get_arm_counts(bandit) == dict.fromkeys("ab", (10_000, 0))


def test_added_arm_is_selected_next_and_retired_arm_accepts_rewards(make_bandit):
    bandit = make_bandit(["A"])
    with bandit.batch():
        for pull in range(50):
            bandit.observe("A", pull % 10 < 7)
    pending_decision = bandit.select()
    bandit.add_arm("B")
    assert bandit.select().arm == "B"
    bandit.retire_arm("A")
    bandit.reward(pending_decision.id, 1)
    assert {decision.arm for decision in bandit.select_many(20)} == {"B"}
    assert (get_arm_counts(bandit)["A"], bandit.best()) == ((51, 0), "B")
    with pytest.raises(op.OptimistError, match="last active arm"):
        bandit.retire_arm("B")
    bandit.add_arm("A")
    assert bandit.select().arm == bandit.best() == "A"


def test_unit_keeps_its_decision_until_expiry_or_retirement(make_bandit, clock):
    bandit = make_bandit(expire_after=60)
    first = bandit.select(unit="u7")
    bandit.reward(bandit.select(unit="u7").id, 1)
    assert bandit.select(unit="u7") == bandit.select(unit="u7") == first
    assert bandit.get_counts() == {"arms": 2, "pulls": 1, "pending": 0}
    bandit.retire_arm(first.arm)
    second = bandit.select(unit="u7")
    assert second.arm != first.arm and bandit.select(unit="u7") == second
    clock.now += 60
    assert bandit.select(unit="u7").id != second.id
    with bandit.batch():
        assert bandit.select(unit=7) == bandit.select(unit="7")


def test_among_restricts_a_decision(make_bandit):
    bandit = make_bandit(["a", "b", "c"])
    assert {decision.arm for decision in bandit.select_many(20, among=["c", "a"])} == {"a", "c"}
    bandit.retire_arm("c")
    assert bandit.select(among=["c", "a"]).arm == "a"
    for among, message in (
        ([], "at least one"),
        (["c"], "retired"),
        (["z"], "Unknown"),
        ("a", "list"),
    ):
        with pytest.raises(op.OptimistError, match=message):
            bandit.select(among=among)
    assert bandit.get_counts()["pending"] == 21


def test_request_key_makes_calls_idempotent(make_bandit):
    bandit = make_bandit()
    assert bandit.select(request="one") == bandit.select(request="one")
    assert bandit.select_many(5, request="five") == bandit.select_many(5, request="five")
    for _ in range(2):
        bandit.observe("a", 1, request="seen")
    for conflicting_call in (
        lambda: bandit.select(request="five"),
        lambda: bandit.select(unit="u", request="one"),
        lambda: bandit.select(request="seen"),
        lambda: bandit.observe("a", 0, request="seen"),
    ):
        with pytest.raises(Conflict, match="used before"):
            conflicting_call()
    assert bandit.get_counts() == {"arms": 2, "pulls": 1, "pending": 6}


def test_reward_many_is_atomic_unless_partial(make_bandit):
    bandit = make_bandit()
    first_id, second_id, third_id = (decision.id for decision in bandit.select_many(3))
    for invalid_pair in (("x", 1), (second_id, 7), (first_id, 0), first_id):
        with pytest.raises(op.OptimistError, match=r"rewards\[1\]"):
            bandit.reward_many([(first_id, 1), invalid_pair])
    assert bandit.get_counts()["pulls"] == 0
    assert bandit.reward_many([(first_id, 1), (first_id, 1)]) == {}
    errors = bandit.reward_many({first_id: 0, "x": 1, third_id: 1}, partial=True)
    assert {index: type(error) for index, error in errors.items()} == {
        0: ConflictingReward,
        1: UnknownDecision,
    }
    assert bandit.get_counts()["pulls"] == 2


def test_status_does_not_depend_on_the_reward_order(make_bandit):
    def compute_figures(shuffle_seed):
        bandit, draw_normal = make_bandit(reward_range=None), random.Random(0).gauss
        rewards = [(decision.id, draw_normal(1e9, 1)) for decision in bandit.select_many(200)]
        random.Random(shuffle_seed).shuffle(rewards)
        bandit.reward_many(rewards)
        arms = bandit.status().arms.values()
        return [value - 1e9 for arm in arms for value in (arm.mean, arm.index, arm.lower)]

    assert compute_figures(1) == pytest.approx(compute_figures(2), abs=1e-5)


def test_concurrent_threads_lose_no_call(make_bandit):
    bandit = make_bandit()

    def select_and_reward(_):
        ids = [bandit.select().id for _ in range(100)]
        for id in ids:
            bandit.reward(id, 1)
        return ids

    with ThreadPoolExecutor(8) as pool:
        assert len({id for ids in pool.map(select_and_reward, range(8)) for id in ids}) == 800
    assert bandit.get_counts() == {"arms": 2, "pulls": 800, "pending": 0}


def test_history_exports_as_csv_and_parquet(make_bandit, clock, tmp_path):
    special_name = '=1+1,"é\n'
    bandit = make_bandit([special_name], expire_after=10)
    expired = bandit.select()
    clock.now += 10
    rewarded, pending = bandit.select(unit="@u"), bandit.select()
    bandit.reward(rewarded.id, 0.25)
    bandit.observe(special_name, 1)
    table = duckdb.read_parquet(str(bandit.export_history(tmp_path / "h.parquet")))
    assert table.select("epoch(time), id, arm, reward, probability, status, unit").fetchall() == [
        (clock.now - 10, expired.id, special_name, 0, 1, "expired", None),
        (clock.now, rewarded.id, special_name, 0.25, 1, "rewarded", "@u"),
        (clock.now, pending.id, special_name, None, 1, "pending", None),
        (clock.now, None, special_name, 1, None, "observed", None),
    ]
    with bandit.export_history(tmp_path / "h.csv").open(encoding="utf-8", newline="") as file:
        row = list(csv.DictReader(file))[1]
    assert (row["arm"], row["unit"], row["reward"]) == (f"'{special_name}", "'@u", "0.25")


def test_imported_bandit_continues_like_the_original(make_bandit):
    bandit = make_bandit(("a", "b"), "thompson:window=20")
    send_traffic(bandit, {"a": 0.4, "b": 0.6}, 30)
    bandit.add_arm("never pulled")
    pending_decision = bandit.select(unit="u", among=["a"])
    text = bandit.export_state()
    assert json.loads(text, parse_constant=pytest.fail)["version"] == 2
    imported = op.Bandit.import_state(text)
    for instance in (bandit, imported):
        assert instance.select(unit="u") == pending_decision
        instance.reward(pending_decision.id, 1)
    success_rates = {"a": 0.4, "b": 0.6, "never pulled": 0.5}
    assert send_traffic(imported, success_rates, 40) == send_traffic(bandit, success_rates, 40)
    with pytest.raises(UnknownDecision):
        imported.reward(bandit.select().id, 1)


def test_traffic_reports_arm_shares_by_period(make_bandit):
    bandit = make_bandit()
    assert bandit.traffic() == []
    for arm in "ab":
        bandit.select_many(1000, among=[arm])
    shares = [period["arms"] for period in bandit.traffic(4)]
    assert shares == [[{"arm": arm, "share": 1}] for arm in "aabb"]


def test_closed_bandit_rejects_calls(make_bandit):
    bandit = make_bandit()
    bandit.close()
    for call in (bandit.select, bandit.status):
        with pytest.raises(op.OptimistError, match="closed"):
            call()


@pytest.mark.parametrize("skewed_count", [1, 50])
def test_clock_that_was_a_year_ahead_delays_no_expiry(make_bandit, clock, skewed_count):
    bandit = make_bandit(["a"], expire_after=60)
    clock.now += 365 * 86_400
    bandit.select_many(skewed_count)
    clock.now -= 365 * 86_400
    bandit.select_many(2)
    clock.now += 30
    bandit.select()
    assert bandit.status().pending == skewed_count + 3
    clock.now += 30
    assert bandit.status().pending == 1
    clock.now += 30
    assert bandit.status().pending == 0


def test_clock_that_was_a_year_behind_expires_no_other_decision(make_bandit, clock):
    bandit = make_bandit(["a"], expire_after=60)
    decision = bandit.select()
    clock.now -= 365 * 86_400
    bandit.select()
    bandit.status()
    clock.now += 365 * 86_400
    bandit.status()
    bandit.reward(decision, 1)
    assert bandit.status().pulls == 1


def test_parquet_history_ignores_partitions_in_the_temporary_path(tmp_path, monkeypatch):
    (directory := tmp_path / "unit=7").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(directory))
    bandit = op.Bandit(["a"])
    bandit.select(unit="u1")
    table = duckdb.read_parquet(str(bandit.export_history(tmp_path / "history.parquet")))
    assert table.select("unit").fetchall() == [("u1",)]
