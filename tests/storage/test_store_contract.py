"""The contract that the SQLite and PostgreSQL stores share, beyond that of a bandit in memory."""

import multiprocessing
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.traffic import get_arm_counts, send_traffic

import optimist as op
from optimist.live import Conflict, StoreError, UnknownBandit, UnknownDecision
from optimist.storage import schema
from optimist.storage.connect import open_store

ARMS, SUCCESS_RATES = ["a", "b"], {"a": 0.4, "b": 0.6, "c": 0.5}


def execute_sql(store, statement):
    with open_store(store) as database:
        return database.run_transaction(lambda: database.execute(statement), write=True)


@pytest.mark.parametrize("policy", ["auto", "thompson", "ucb1:discount=0.9", "glr-kl-ucb"])
def test_reopened_bandit_matches_one_that_stayed_open(store, policy, monkeypatch):
    monkeypatch.setattr("optimist.live.backends.MIN_EVENTS_PER_SNAPSHOT", 70)
    settings = {"policy": policy, "floor": 0.02, "seed": 3}
    uninterrupted = op.Bandit(ARMS, **settings)
    for segment in range(4):
        with op.Bandit(ARMS, **settings, store=store) as reopened:
            for bandit in (uninterrupted, reopened):
                bandit.select_many(3)
                bandit.add_arm("c")
            assert send_traffic(reopened, SUCCESS_RATES, 25, segment) == send_traffic(
                uninterrupted, SUCCESS_RATES, 25, segment
            )
            assert reopened.status().to_dict() == uninterrupted.status().to_dict()


def test_different_settings_conflict_and_omitted_ones_keep_stored_values(store):
    op.Bandit(
        ARMS, "ucb1", reward_range=(0, 5), seed=1, warm_start={"a": (3, 1)}, store=store
    ).close()
    for changed_settings in (
        {"arms": ["a", "c"]},
        {"policy": "ucb1:beta=2"},
        {"policy": op.policy(name="ucb1")(lambda mean: mean)},
        {"reward_range": None},
        {"minimize": True},
        {"seed": 2},
        {"floor": 0.1},
        {"expire_after": 5},
        {"warm_start": {"a": (4, 1)}},
    ):
        with pytest.raises(Conflict, match=next(iter(changed_settings))):
            op.Bandit(**{"arms": ARMS} | changed_settings, store=store)
    with op.Bandit(["b", "a"], "ucb1:beta=1", warm_start={"a": (3, 1)}, store=store) as bandit:
        assert (bandit.settings.reward_range, get_arm_counts(bandit)["a"]) == ((0, 5), (3, 0))


def test_reopening_requires_the_custom_policy(store):
    def greedy(mean):
        return mean

    op.Bandit(ARMS, greedy, store=store).close()
    with pytest.raises(Conflict, match="not a built-in"):
        op.Bandit(store=store)
    with op.Bandit(policy=greedy, store=store) as bandit:
        assert bandit.select().arm in ARMS


def test_snapshots_bound_the_journal_length(store):
    with op.Bandit(ARMS, store=store) as bandit:
        for _ in range(30):
            bandit.select_many(1000)
    assert execute_sql(store, "SELECT count(*) FROM optimist_journal")[0][0] <= 13
    with op.Bandit(store=store) as bandit:
        assert bandit.get_counts()["pending"] == 30_000


def test_bandits_are_isolated_and_deletion_removes_their_decisions(store):
    with (
        op.Bandit(ARMS, store=store, name="x") as first,
        op.Bandit(ARMS, store=store, name="y") as second,
    ):
        id, _ = first.select(unit="u").id, second.select(unit="u")
        with pytest.raises(UnknownDecision):
            second.reward(id, 1)
        with open_store(store) as database:
            database.delete_bandit("x")
            assert database.list_bandits() == ["y"]
        assert execute_sql(store, "SELECT count(*) FROM optimist_decisions") == [(1,)]
        with op.Bandit(ARMS, store=store, name="x") as recreated:
            assert recreated.select().id != id
            with pytest.raises(UnknownBandit, match="deleted"):
                first.select()


def test_import_never_overwrites_a_bandit(store):
    original = op.Bandit(ARMS, name="moved")
    decision = original.select()
    with op.Bandit.import_state(original.export_state(), store=store) as bandit:
        bandit.reward(decision.id, 1)
        with pytest.raises(Conflict, match="exists"):
            op.Bandit.import_state(original.export_state(), store=store)
        assert get_arm_counts(bandit)[decision.arm] == (1, 0)


def test_concurrent_creation_yields_one_bandit(store):
    def open_and_select(_):
        with op.Bandit(ARMS, store=store) as bandit:
            return bandit.settings.seed, bandit.select(unit="u").id

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(open_and_select, range(6)))) == 1


def test_forked_processes_share_a_bandit(store):
    with op.Bandit(ARMS, store=store) as bandit:
        first_decision = bandit.select()

        def run_child():
            bandit.reward(first_decision.id, 1)
            send_traffic(bandit, SUCCESS_RATES, 100)

        children = [multiprocessing.get_context("fork").Process(target=run_child) for _ in range(3)]
        for child in children:
            child.start()
        send_traffic(bandit, SUCCESS_RATES, 100)
        for child in children:
            child.join()
        assert bandit.get_counts() == {"arms": 2, "pulls": 401, "pending": 0}


def test_prefetch_never_records_a_reward_twice(store):
    with op.Bandit(ARMS, store=store) as bandit, op.Bandit(ARMS, store=store) as other:
        ids = [decision.id for decision in bandit.select_many(2)]
        other.prefetch([*ids, "unknown id"])
        bandit.reward(ids[0], 1)
        with other.batch():
            for id in ids * 2:
                other.prefetch(ids)
                other.reward(id, 1)
        assert bandit.get_counts() == {"arms": 2, "pulls": 2, "pending": 0}


def test_write_lock_times_out_writers_and_does_not_block_readers(store, short_lock_timeout):
    with op.Bandit(ARMS, store=store) as lock_holder, op.Bandit(ARMS, store=store) as bandit:
        decision = bandit.select()
        with lock_holder.batch():
            lock_holder.select()
            for call in (bandit.select, lambda: bandit.reward(decision.id, 1)):
                with pytest.raises(StoreError, match="lock"):
                    call()
            assert bandit.get_counts() == {"arms": 2, "pulls": 0, "pending": 1}
        bandit.reward(decision.id, 1)
        assert bandit.export_state() == lock_holder.export_state()


@pytest.mark.parametrize(
    "corrupting_sql",
    [
        "UPDATE optimist_bandits SET snapshot = replace(snapshot, 'true', 'false')",
        "UPDATE optimist_journal SET entry = replace(entry, '1.0', '0.0')",
        "DELETE FROM optimist_journal WHERE revision = 2",
    ],
)
def test_corruption_is_detected(store, corrupting_sql):
    with op.Bandit(ARMS, store=store) as bandit:
        send_traffic(bandit, {"a": 1, "b": 1}, 3)
    execute_sql(store, corrupting_sql)
    with pytest.raises(StoreError, match="damaged"):
        op.Bandit(ARMS, store=store)


def test_migrations_run_in_order_and_a_newer_schema_is_rejected(store):
    op.Bandit(ARMS, store=store).close()
    schema.MIGRATIONS.append(["ALTER TABLE optimist_schema ADD COLUMN note TEXT"])
    try:
        assert execute_sql(store, "SELECT version, note FROM optimist_schema") == [(3, None)]
    finally:
        schema.MIGRATIONS.pop()
    with pytest.raises(StoreError, match="version 3"):
        op.Bandit(ARMS, store=store)


def make_custom_policy(rewards, **parameters):
    return op.policy(name="custom", rewards=rewards)(lambda mean, error: mean + error)(**parameters)


@pytest.mark.parametrize("parameters", [{}, {"window": 5}])
@pytest.mark.parametrize("minimize", [False, True])
def test_changing_the_rewards_option_of_a_custom_policy_preserves_status(
    store, parameters, minimize
):
    settings = {"reward_range": (0, 100), "minimize": minimize}
    bounded, unscaled = (make_custom_policy(kind, **parameters) for kind in ("bounded", "any"))
    reference = op.Bandit(ARMS, unscaled, **settings)
    for policy in (bounded, unscaled, bounded, unscaled):
        with op.Bandit(ARMS, policy, **settings, store=store) as bandit:
            for arm, reward in (("a", 70), ("a", 90), ("b", 20)):
                bandit.observe(arm, reward)
                reference.observe(arm, reward)
            status, document = bandit.status(), bandit.export_state()
            assert status.arms["a"].mean == pytest.approx(80)
    for arm in ARMS:
        assert status.arms[arm][2:] == pytest.approx(reference.status().arms[arm][2:])
    imported = op.Bandit.import_state(document, policy=bounded)
    assert imported.status().arms["a"].mean == pytest.approx(80)


@pytest.mark.parametrize("is_analyzed", [False, True])
def test_keyed_calls_use_their_indexes(store, is_analyzed, monkeypatch):
    with open_store(store) as database, op.Bandit(ARMS, store=database) as bandit:
        with bandit.batch():
            for index in range(300):
                bandit.select(unit=index, request=f"k{index}")
        if is_analyzed:
            execute_sql(store, "ANALYZE optimist_decisions")
        execute, plans = database.execute, []

        def explain_and_execute(statement, *values):
            if "FROM optimist_decisions" in statement:
                prefix = "EXPLAIN" if database.has_lock_per_bandit else "EXPLAIN QUERY PLAN"
                plans.append(str(execute(f"{prefix} {statement}", *values)))
            return execute(statement, *values)

        monkeypatch.setattr(database, "execute", explain_and_execute)
        bandit.select(unit="new", request="new")
    request_plan, unit_plan = plans
    assert "optimist_requests" in request_plan and "optimist_units" in unit_plan
    for plan, field in ((request_plan, "request"), (unit_plan, "unit")):
        # The key bounds the index range, and does not just filter it.
        assert re.search(rf"(Index Cond: |\(bandit=\? AND )[^,]*{field}", plan), plan


def test_health_check_needs_a_write(store, short_lock_timeout):
    with open_store(store) as database, open_store(store) as other:
        database.check_health()
        with pytest.raises(StoreError, match="lock"):
            other.run_transaction(database.check_health, write=True)
