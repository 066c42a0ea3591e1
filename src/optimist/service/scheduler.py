"""Assigns queued calls to a pool of workers, so that a slow bandit does not delay the others."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from time import monotonic
from typing import NamedTuple

from optimist.live import Bandit, StoreError
from optimist.service.worker import Call, Outcome, Worker, make_overloaded_error
from optimist.storage.store import Store

QUEUE_TIMEOUT_SECONDS = 5.0
"""A call that has not started after this long gets a 503."""
MAX_QUEUED_WEIGHT = 200_000
"""The limit on unfinished work. A request weighs `_REQUEST_WEIGHT`, plus 1 per batch item."""

_REQUEST_WEIGHT = 50
_SLOW_GROUP_SECONDS = 0.05
_POLL_INTERVAL_SECONDS = 0.01
_MIN_LOG_INTERVAL_SECONDS = 5.0

logger = logging.getLogger("optimist")


class _RunningGroup(NamedTuple):
    bandit_name: str | None
    start_time: float


class Scheduler[WorkerType: Worker]:
    """One queue per bandit, served round-robin, with at most one running group per bandit.

    The first worker normally runs every group, which keeps its cache current and avoids lock
    contention. Another is used only while every running group is older than `_SLOW_GROUP_SECONDS`.
    All of the scheduler's state belongs to the event loop's thread.
    """

    def __init__(self, workers: Sequence[WorkerType]) -> None:
        self.workers = workers
        self.queued_weight = 0
        self._queues: dict[str | None, deque[Call]] = {}
        """The non-empty queues by bandit name, in the order in which they will be served."""
        self._running_groups: dict[WorkerType, _RunningGroup] = {}
        self._polling_task: asyncio.Task[None] | None = None
        self._last_log_time = -inf

    async def run_on_bandit[Result](
        self,
        bandit_name: str,
        operation: Callable[[Bandit], Result],
        item_count: int = 0,
        decision_id: str | None = None,
    ) -> Result:
        """Return the result of `operation` once its changes are on disk. It may run twice."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        call = Call(operation, False, future, monotonic() + QUEUE_TIMEOUT_SECONDS, decision_id)
        await self._run_call(bandit_name, call, _REQUEST_WEIGHT + item_count)
        return future.result()

    async def run_on_store[Result](
        self, operation: Callable[[Store], Result], bandit_name: str | None = None
    ) -> Result:
        """Run `operation` in the queue of `bandit_name`. Not for workers that group calls."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        call = Call(operation, True, future, monotonic() + QUEUE_TIMEOUT_SECONDS, None)
        await self._run_call(bandit_name, call, _REQUEST_WEIGHT)
        return future.result()

    def close(self) -> None:
        for worker in self.workers:
            worker.close()

    async def _run_call(self, bandit_name: str | None, call: Call, weight: int) -> None:
        if self.queued_weight + weight > MAX_QUEUED_WEIGHT:
            raise make_overloaded_error()
        if bandit_name not in self._queues:
            self._queues[bandit_name] = deque()
            # Deferred, so that the calls from this iteration of the event loop form one group.
            asyncio.get_running_loop().call_soon(self._start_next_group)
            if self._polling_task is None or self._polling_task.done():
                self._polling_task = asyncio.create_task(self._poll_queues())
        self._queues[bandit_name].append(call)
        self.queued_weight += weight
        try:
            await call.future
        finally:
            self.queued_weight -= weight

    async def _poll_queues(self) -> None:
        """Handle what only time triggers: a call's deadline passes, or a group becomes slow."""
        while self._queues:
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            self._expire_calls()
            self._start_next_group()

    def _expire_calls(self) -> None:
        now = monotonic()
        for bandit_name, queue in list(self._queues.items()):
            while queue and now > queue[0].start_deadline:
                _resolve_call(queue.popleft(), Outcome(error=make_overloaded_error()))
            if not queue:
                del self._queues[bandit_name]

    def _start_next_group(self) -> None:
        now, groups = monotonic(), self._running_groups
        if len(groups) == len(self.workers) or any(
            now - group.start_time < _SLOW_GROUP_SECONDS for group in groups.values()
        ):
            return
        busy_bandit_names = {group.bandit_name for group in groups.values()}
        for bandit_name in self._queues:
            if bandit_name not in busy_bandit_names:
                idle_worker = next(worker for worker in self.workers if worker not in groups)
                self._start_group(idle_worker, bandit_name)
                return

    def _start_group(self, worker: WorkerType, bandit_name: str | None) -> None:
        queue = self._queues.pop(bandit_name)
        calls: list[Call] = []
        while queue and len(calls) < worker.max_group_size:
            calls.append(queue.popleft())
        if queue:
            self._queues[bandit_name] = queue  # now last in the round-robin order
        self._running_groups[worker] = _RunningGroup(bandit_name, monotonic())
        future = worker.start_group(bandit_name, calls)
        future.add_done_callback(partial(self._finish_group, worker, calls))

    def _finish_group(
        self, worker: WorkerType, calls: Sequence[Call], future: asyncio.Future[list[Outcome]]
    ) -> None:
        error = future.exception()
        outcomes = future.result() if error is None else [Outcome(error=error)] * len(calls)
        for call, outcome in zip(calls, outcomes, strict=True):
            _resolve_call(call, outcome)
        if isinstance(error, StoreError):
            self._log_store_error(error)
        del self._running_groups[worker]
        self._start_next_group()

    def _log_store_error(self, error: StoreError) -> None:
        if monotonic() > self._last_log_time + _MIN_LOG_INTERVAL_SECONDS:
            self._last_log_time = monotonic()
            logger.error("%s", error)


def _resolve_call(call: Call, outcome: Outcome) -> None:
    if call.future.cancelled():
        return
    if outcome.error is None:
        call.future.set_result(outcome.result)
    else:
        call.future.set_exception(outcome.error)
