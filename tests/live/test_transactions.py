"""A transaction has one owner, and commits atomically, in memory and on both stores."""

import asyncio
import json
import os
import random
import signal
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from inspect import CO_GENERATOR

import numpy as np
import pytest
from support.stores import create_store
from support.traffic import send_traffic

import optimist as op
from optimist.live import StoreError, UnknownDecision
from optimist.storage import locking
from optimist.storage.connect import open_store

ARMS = ["a", "b"]


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path):
    return create_store(request.param, tmp_path)


@pytest.fixture
def bandit(store):
    with op.Bandit(ARMS, "ucb1:window=30", seed=1, store=store) as bandit:
        yield bandit


def get_stored_counts(bandit, store):
    """Check that the state is consistent, and return the counts that another connection sees."""
    document = bandit.export_state()
    op.Bandit.import_state(document)  # validates the state against the records
    if store is None:
        return bandit.get_counts()
    with op.Bandit(store=store) as reopened:
        assert reopened.export_state() == document
        return reopened.get_counts()


def call_in_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result(timeout=60)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError, op.OptimistError])
def test_exception_rolls_back_a_batch(bandit, error):
    committed, document = bandit.select(), bandit.export_state()
    with pytest.raises(error), bandit.batch():
        rolled_back = bandit.select(unit="u", request="k")
        bandit.reward_many([(committed, 1), (rolled_back, 1)])
        bandit.observe("a", 1)
        bandit.add_arm("c")
        bandit.retire_arm("a")
        raise error
    assert bandit.export_state() == document
    assert bandit.select(unit="u", request="k").id != rolled_back.id
    with pytest.raises(UnknownDecision):
        bandit.reward(rolled_back.id, 1)
    bandit.reward(committed, 0)


def test_rejected_call_does_not_fail_its_batch(bandit, store):
    with bandit.batch():
        decision = bandit.select(unit="u")
        with pytest.raises(op.OptimistError, match="reward_range"):
            bandit.reward(decision, 2)
        bandit.reward(decision, 1)
        assert bandit.select(unit="u") == decision and bandit.status().pulls == 1
    assert get_stored_counts(bandit, store)["pulls"] == 1


def test_exception_in_a_nested_batch_fails_the_outer_batch(bandit):
    with pytest.raises(StoreError, match="nested"), bandit.batch():
        bandit.select()
        with suppress(ValueError), bandit.batch():
            bandit.select()
            raise ValueError
    assert bandit.get_counts()["pending"] == 0


def test_batch_supports_exit_stack_and_explicit_enter_and_exit(bandit, store):
    with ExitStack() as stack:
        stack.enter_context(bandit.batch())
        bandit.select()
    batch = bandit.batch()
    batch.__enter__()
    bandit.select()
    batch.__exit__(None, None, None)
    assert get_stored_counts(bandit, store)["pending"] == 2


def test_sigint_as_a_batch_ends_loses_no_later_call(bandit, store):
    matrix = np.ones((1_500, 1_500))
    timer = threading.Timer(0.005, os.kill, (os.getpid(), signal.SIGINT))
    # `caught` keeps the traceback alive, as a notebook does.
    with pytest.raises(KeyboardInterrupt) as caught:
        with bandit.batch():
            bandit.select()
            timer.start()
            _ = matrix @ matrix
        timer.join()
    if store is not None:  # the lock is free before this bandit's next call
        with op.Bandit(store=store) as other:
            other.select()
    call_in_thread(lambda: send_traffic(bandit, {"a": 0.5, "b": 0.5}, 100))
    assert caught.value and get_stored_counts(bandit, store)["pulls"] == 100


def interrupt_at_call_count(function, fraction):
    """Raise KeyboardInterrupt at a repeatable point among those where a signal could be handled.

    Those are the start of a Python function, and the return from a C function other than
    `__enter__`. Finalizers are left out, since Python ignores what they raise.
    """
    remaining_count = 1 + int(2_000 * fraction**2)

    def count_point(frame, event, argument):
        nonlocal remaining_count
        name = frame.f_code.co_name if event == "call" else getattr(argument, "__name__", "")
        is_exempt = (
            name in ("__del__", "_remove", "setprofile") or frame.f_code.co_flags & CO_GENERATOR
        )
        if not is_exempt and (event == "call" or (event == "c_return" and name != "__enter__")):
            remaining_count -= 1
            if remaining_count == 0:
                raise KeyboardInterrupt

    try:
        sys.setprofile(count_point)
        function()
    finally:
        sys.setprofile(None)


def interrupt_by_signal(function, fraction):
    """Raise KeyboardInterrupt from a real signal, after 10 microseconds to 100 milliseconds."""
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 1e-5 * 10_000**fraction)
        function()
    finally:
        try:
            signal.setitimer(signal.ITIMER_REAL, 0)
        finally:
            signal.signal(signal.SIGALRM, previous_handler)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("run_with_interrupt", [interrupt_at_call_count, interrupt_by_signal])
def test_random_interrupts_keep_exactly_what_was_acknowledged(
    bandit, store, run_with_interrupt, monkeypatch
):
    monkeypatch.setattr("optimist.live.backends.MIN_EVENTS_PER_SNAPSHOT", 12)
    generator, acknowledged, outcomes = random.Random(1), {}, Counter()

    def run_calls():
        decision = bandit.select(unit=f"u{attempt}")
        acknowledged[decision.id] = None
        bandit.reward(decision, 1)
        acknowledged[decision.id] = 1

    def run_batch():
        with bandit.batch():
            decisions = bandit.select_many(2, request=f"k{attempt}")
            bandit.reward(decisions[0], 1)
            bandit.observe("a", 0.5)
        acknowledged.update({decisions[0].id: 1, decisions[1].id: None})

    for attempt in range(400):  # noqa: B007 (the functions above read it)
        try:
            run_with_interrupt(generator.choice([run_calls, run_batch]), generator.random())
            outcomes["finished"] += 1
        except KeyboardInterrupt:
            outcomes["interrupted"] += 1
        if generator.random() < 0.7:  # otherwise the next interrupt may hit the recovery
            call_in_thread(bandit.get_counts)

    assert outcomes["interrupted"] > 10 and outcomes["finished"] > 10
    get_stored_counts(bandit, store)
    rewards = {row["id"]: row["reward"] for row in bandit.history()}
    assert all(
        id in rewards and reward in (None, rewards[id]) for id, reward in acknowledged.items()
    )
    # Each batch is atomic: two decisions with its key, and one observation.
    records = json.loads(bandit.export_state())["decisions"]
    assert sum(bool(record[7]) for record in records) == 2 * sum(
        not record[1] for record in records
    )


def test_other_asyncio_task_cannot_join_a_batch(bandit, store):
    async def select_arm():
        return bandit.select()

    async def run_scenario():
        with bandit.batch():
            bandit.select()
            with pytest.raises(StoreError, match="another asyncio task"):
                await asyncio.create_task(select_arm())
        await asyncio.create_task(select_arm())

    asyncio.run(run_scenario())
    assert get_stored_counts(bandit, store)["pending"] == 2


def test_other_thread_waits_for_a_batch_and_is_not_rolled_back(bandit, store):
    with ThreadPoolExecutor(1) as pool, suppress(ValueError), bandit.batch():
        bandit.select()
        future = pool.submit(bandit.select)
        with pytest.raises(TimeoutError):
            future.result(timeout=0.05)
        raise ValueError
    bandit.reward(future.result(), 1)
    assert get_stored_counts(bandit, store) == {"arms": 2, "pulls": 1, "pending": 0}


def test_thread_that_an_idle_batch_waits_for_times_out(bandit, store, monkeypatch):
    monkeypatch.setattr(locking, "MAX_IDLE_SECONDS", 0.05)
    with bandit.batch():
        bandit.select()
        with pytest.raises(StoreError, match="in another thread"):
            call_in_thread(bandit.select)
    assert get_stored_counts(bandit, store)["pending"] == 1


@pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)
def test_bandit_cannot_join_the_batch_of_another_on_its_connection(store):
    with open_store(store) as connection:
        first, second = (op.Bandit(ARMS, store=connection, name=name) for name in "xy")
        with first.batch(), pytest.raises(StoreError, match="another Bandit"):
            second.select()


def test_signal_handler_cannot_roll_back_the_call_that_it_interrupts(bandit, store):
    errors, reward_count = [], 0

    def read_status(*_):
        try:
            bandit.status()
        except StoreError as error:
            errors.append(str(error))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)

    previous_handler = signal.signal(signal.SIGVTALRM, read_status)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
        while len(errors) < 30 and reward_count < 100_000:
            bandit.reward(bandit.select(), 1)
            reward_count += 1
    finally:
        signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
    assert errors and all("signal handler" in error for error in errors)
    assert get_stored_counts(bandit, store) == {"arms": 2, "pulls": reward_count, "pending": 0}


def test_close_inside_a_batch_is_rejected(bandit, store):
    with bandit.batch():
        bandit.select()
        with pytest.raises(op.OptimistError, match="inside its batch"):
            bandit.close()
    assert get_stored_counts(bandit, store)["pending"] == 1


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)
def test_fork_inside_a_batch_leaves_it_with_the_parent(bandit, store):
    with bandit.batch():
        decision = bandit.select()
        if not (child_pid := os.fork()):
            try:
                bandit.select()
            except StoreError as error:
                os._exit("forked inside batch()" not in str(error))
            os._exit(2)
        assert os.waitpid(child_pid, 0)[1] == 0
        bandit.reward(decision, 1)
    assert get_stored_counts(bandit, store) == {"arms": 2, "pulls": 1, "pending": 0}
