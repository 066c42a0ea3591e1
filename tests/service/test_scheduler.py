"""Group commit, and the isolation of one bandit from another's slow calls."""

import asyncio
import threading
from contextlib import AsyncExitStack, asynccontextmanager, closing

import pytest
from support.stores import create_store

import optimist as op
from optimist.live import StoreError
from optimist.service import scheduler as scheduler_module
from optimist.service.access import AccessControl
from optimist.service.responses import HttpError
from optimist.service.service import POOL_SIZE, Service

BANDIT_NAMES = [f"bandit{index}" for index in range(POOL_SIZE + 1)]


@pytest.fixture
def store_kind():
    return "sqlite"


@pytest.fixture
def service(store_kind, tmp_path):
    store = create_store(store_kind, tmp_path)
    for name in BANDIT_NAMES:
        op.Bandit(["a", "b"], store=store, name=name).close()
    with closing(Service(store, AccessControl())) as service:
        yield service


def run_concurrently(scheduler, operations):
    async def gather_outcomes():
        calls = (scheduler.run_on_bandit("bandit0", operation) for operation in operations)
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(gather_outcomes())


@asynccontextmanager
async def block_worker(scheduler, bandit_name, operation=op.Bandit.get_counts):
    """Run `operation`, and keep its call from returning until the block ends."""
    has_started, may_return = threading.Event(), threading.Event()

    def run_and_block(bandit):
        result = operation(bandit)
        has_started.set()
        assert may_return.wait(60)
        return result

    task = asyncio.create_task(scheduler.run_on_bandit(bandit_name, run_and_block))
    try:
        assert await asyncio.to_thread(has_started.wait, 60)
        yield task
        assert not task.done()
    finally:
        may_return.set()
        await task


def test_queued_calls_share_a_commit_and_the_excess_gets_503(service):
    scheduler = service.decision_scheduler
    outcomes = run_concurrently(scheduler, [op.Bandit.select] * 4100)
    assert [error.status for error in outcomes if isinstance(error, HttpError)] == [503] * 100
    assert [worker.commit_count for worker in scheduler.workers] == [1, 0, 0, 0]
    assert run_concurrently(scheduler, [op.Bandit.get_counts])[0]["pending"] == 4000


def test_nothing_in_a_failed_commit_is_acknowledged(service):
    scheduler = service.decision_scheduler
    store = scheduler.workers[0].store
    page_count = store.execute("PRAGMA page_count")[0][0]
    store.execute(f"PRAGMA max_page_count = {page_count}")
    outcomes = run_concurrently(scheduler, [op.Bandit.select] * 500)
    assert all(isinstance(error, StoreError) and "full" in str(error) for error in outcomes)
    assert run_concurrently(scheduler, [op.Bandit.get_counts])[0]["pending"] == 0


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])
def test_other_bandits_respond_while_a_batch_runs(service):
    scheduler = service.decision_scheduler

    def select_batch(bandit):
        return bandit.select_many(1_000)

    async def run_scenario():
        async with block_worker(scheduler, "bandit0", select_batch) as blocked_batch:
            queued_call = asyncio.create_task(
                scheduler.run_on_bandit("bandit0", op.Bandit.get_counts)
            )
            assert (await scheduler.run_on_bandit("bandit1", op.Bandit.select)).arm in ("a", "b")
            assert len(await scheduler.run_on_bandit("bandit2", select_batch)) == 1_000
            assert not queued_call.done()
        assert len(blocked_batch.result()) == (await queued_call)["pending"] == 1_000
        # The first worker sees what the second one committed.
        assert (await scheduler.run_on_bandit("bandit2", op.Bandit.get_counts))["pending"] == 1_000

    asyncio.run(run_scenario())


def test_other_bandits_report_while_an_admin_call_runs(service):
    scheduler = service.admin_scheduler

    async def run_scenario():
        async with block_worker(scheduler, "bandit0"):
            assert (await scheduler.run_on_bandit("bandit1", op.Bandit.get_counts))["arms"] == 2
            assert await scheduler.run_on_store(lambda store: store.list_bandits()) == BANDIT_NAMES

    asyncio.run(run_scenario())


def test_calls_queued_behind_blocked_workers_get_503_and_never_run(service, monkeypatch):
    scheduler, executed_calls = service.admin_scheduler, []

    async def run_scenario():
        async with AsyncExitStack() as stack:
            for name in BANDIT_NAMES[:POOL_SIZE]:
                await stack.enter_async_context(block_worker(scheduler, name))
            monkeypatch.setattr(scheduler_module, "QUEUE_TIMEOUT_SECONDS", 0.1)
            for name in (BANDIT_NAMES[0], BANDIT_NAMES[-1]):
                with pytest.raises(HttpError) as raised:
                    await scheduler.run_on_bandit(name, executed_calls.append)
                assert (raised.value.status, raised.value.body["code"]) == (503, "overloaded")

    asyncio.run(run_scenario())
    assert not executed_calls and scheduler.queued_weight == 0
