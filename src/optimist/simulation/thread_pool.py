"""A thread pool that does not keep the interpreter alive."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import Queue, ShutDown
from threading import Thread
from typing import Any


class DaemonThreadPool(Executor):
    """An executor whose threads are abandoned at exit. `shutdown` drops queued calls, at once.

    `ThreadPoolExecutor` joins its threads at exit. Compiled code cannot be interrupted, so a
    formula in an infinite loop would then block the process forever after Ctrl-C.
    """

    def __init__(self, max_thread_count: int) -> None:
        self._max_thread_count, self._thread_count = max_thread_count, 0
        self._queue: Queue[Callable[[], None]] = Queue()

    def submit[Value](
        self, function: Callable[..., Value], /, *arguments: Any, **keywords: Any
    ) -> Future[Value]:
        future: Future[Value] = Future()
        self._queue.put(partial(_run_call, partial(function, *arguments, **keywords), future))
        if self._thread_count < self._max_thread_count:
            self._thread_count += 1
            Thread(target=self._run_queued_calls, daemon=True).start()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._queue.shutdown(immediate=True)

    def _run_queued_calls(self) -> None:
        while True:
            try:
                call = self._queue.get()
            except ShutDown:
                return
            call()


def _run_call[Value](call: Callable[[], Value], future: Future[Value]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
