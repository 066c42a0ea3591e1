"""Running tasks on threads or on an executor, with a progress bar and prompt cancellation."""

import os
import sys
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from queue import Empty, SimpleQueue
from typing import NamedTuple

from tqdm import tqdm

from optimist import checks
from optimist.simulation.executors import (
    PROGRESS,
    STOP_REQUESTED,
    ControlFlags,
    ExecutorLike,
    TaskFunction,
    create_control_flags,
    open_backend,
)

_POLL_INTERVAL_SECONDS = 0.1
_PROGRESS_DELAY_SECONDS = 0.5
"""A job that finishes sooner shows no progress bar."""


class Task[Value](NamedTuple):
    function: TaskFunction[Value]
    size: int
    """The amount of work, in the unit in which `function` reports its progress."""


class _SubmittedTask(NamedTuple):
    task_index: int
    control_flags: ControlFlags


def run_tasks[Value](
    tasks: Sequence[Task[Value]],
    workers: int | None = None,
    executor: ExecutorLike | None = None,
    progress: bool | None = None,
) -> Generator[tuple[int, Value]]:
    """Yield each task's index and result as it finishes. Closing the generator cancels the rest.

    Args:
        workers: The number of threads; one for each core by default.
        executor: A `concurrent.futures.Executor`, a Dask client or its address, to use instead.
        progress: Show a progress bar; by default, in a terminal or a notebook.
    """
    if workers is None:
        thread_count = os.process_cpu_count() or 1
    else:
        thread_count = checks.parse_count("workers", workers, 1, 1024)
    unsubmitted, finished_size = deque(enumerate(tasks)), 0
    submitted: dict[Future[Value], _SubmittedTask] = {}
    finished: SimpleQueue[Future[Value]] = SimpleQueue()
    with ExitStack() as stack:
        backend = stack.enter_context(open_backend(executor, thread_count))
        bar = stack.enter_context(_create_progress_bar(sum(task.size for task in tasks), progress))

        @stack.callback
        def cancel_submitted_tasks() -> None:
            for future, submitted_task in submitted.items():
                submitted_task.control_flags[STOP_REQUESTED] = 1
                backend.cancel_task(future)

        while unsubmitted or submitted:
            while unsubmitted and len(submitted) < backend.max_submitted_tasks:
                task_index, task = unsubmitted.popleft()
                control_flags = create_control_flags()
                future = backend.submit_task(task.function, control_flags)
                submitted[future] = _SubmittedTask(task_index, control_flags)
                future.add_done_callback(finished.put)
            try:
                finished_future = finished.get(timeout=_POLL_INTERVAL_SECONDS)
            except Empty:
                finished_future = None
            if finished_future is None:
                backend.check_health()
            else:
                task_index = submitted.pop(finished_future).task_index
                finished_size += tasks[task_index].size
                yield task_index, backend.get_result(finished_future)
            partial_size = sum(int(flags[PROGRESS]) for _, flags in submitted.values())
            is_compiling = executor is None and finished_future is None and partial_size == 0
            description = "compiling, which happens once" if is_compiling else ""
            bar.set_description_str(description, refresh=False)
            bar.update(finished_size + partial_size - bar.n)


def _create_progress_bar(total: int, is_enabled: bool | None) -> tqdm:
    if is_enabled is None:
        is_enabled = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=float(total),
        disable=not is_enabled,
        delay=_PROGRESS_DELAY_SECONDS,
        leave=False,
        miniters=0,
        bar_format="{percentage:3.0f}% {bar:40} {elapsed}, {remaining} left  {desc}",
    )
