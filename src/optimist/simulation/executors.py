"""Backends that run tasks: on threads, on an executor's processes, or on a Dask cluster."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol, override, runtime_checkable
lazy from concurrent.futures import InterpreterPoolExecutor

import numpy as np
from numpy.typing import NDArray

from optimist.errors import OptimistError, import_optional
from optimist.simulation.thread_pool import DaemonThreadPool
lazy from optimist.simulation.task_pickling import pickle_call

type ControlFlags = NDArray[np.int64]
"""Two integers: a task reads `STOP_REQUESTED`, and writes its finished work to `PROGRESS`."""
STOP_REQUESTED, PROGRESS = 0, 1

type TaskFunction[Value] = Callable[[ControlFlags], Value]

# These bound the tasks and results that are held in memory at once.
_MAX_SUBMITTED_TASKS = 1024
_MAX_SUBMITTED_BYTES = 2**28

_CONNECT_TIMEOUT_SECONDS = 10
_CLUSTER_TIMEOUT_SECONDS = 30
"""How long a Dask scheduler may take to answer, or may have no workers."""
_HEALTH_CHECK_INTERVAL_SECONDS = 1

_logger = logging.getLogger(__name__)


@runtime_checkable
class DaskClient(Protocol):
    """The methods of `distributed.Client` that are used. Dask is an optional dependency."""

    def get_executor(self, **options: Any) -> Executor: ...
    def nthreads(self, **options: Any) -> dict[str, int]: ...


type ExecutorLike = Executor | DaskClient | str


def create_control_flags() -> ControlFlags:
    return np.zeros(2, np.int64)


class ThreadBackend:
    """Runs tasks in this process, where they share their control flags with the caller."""

    def __init__(self, executor: Executor, max_submitted_tasks: int = _MAX_SUBMITTED_TASKS) -> None:
        self._executor = executor
        self.max_submitted_tasks = max_submitted_tasks

    def submit_task[Value](
        self, function: TaskFunction[Value], control_flags: ControlFlags
    ) -> Future[Value]:
        return self._executor.submit(function, control_flags)

    def get_result[Value](self, future: Future[Value]) -> Value:
        return future.result()

    def cancel_task(self, future: Future[Any]) -> None:
        future.cancel()

    def check_health(self) -> None:
        """Raise if the submitted tasks can never finish. It is called while none has finished."""


class ProcessBackend(ThreadBackend):
    """Pickles tasks for other processes, which get a copy of the control flags."""

    @override
    def submit_task[Value](
        self, function: TaskFunction[Value], control_flags: ControlFlags
    ) -> Future[Value]:
        payload = pickle_call(function, control_flags)
        self.max_submitted_tasks = min(
            self.max_submitted_tasks, 8 + _MAX_SUBMITTED_BYTES // len(payload)
        )
        with self._translate_errors():
            return self._executor.submit(pickle.loads, payload)

    @override
    def get_result[Value](self, future: Future[Value]) -> Value:
        with self._translate_errors():
            return future.result()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OptimistError:
            raise
        except Exception as error:
            self._check_connection()
            raise OptimistError(
                f"The executor failed to run a task: {type(error).__name__}: {error}"
            ) from error

    def _check_connection(self) -> None:
        """Raise a more specific error if the executor is unreachable."""


class DaskBackend(ProcessBackend):
    """Also polls the scheduler, since Dask waits indefinitely for a scheduler or for workers."""

    def __init__(self, client: DaskClient) -> None:
        super().__init__(client.get_executor(pure=False))
        self._client = client
        self._is_connected = True
        self._last_check_time = time.monotonic()
        self._worker_deadline: float | None = None
        self._check_workers()

    @override
    def cancel_task(self, future: Future[Any]) -> None:
        if self._is_connected:  # cancelling waits for the scheduler's reply
            future.cancel()

    @override
    def check_health(self) -> None:
        if time.monotonic() - self._last_check_time >= _HEALTH_CHECK_INTERVAL_SECONDS:
            self._check_workers()
            self._last_check_time = time.monotonic()

    @override
    def _check_connection(self) -> None:
        self._count_workers()

    def _check_workers(self) -> None:
        if self._count_workers() > 0:
            self._worker_deadline = None
        elif self._worker_deadline is None:
            # Not yet an error: a worker may be restarting, or an adaptive cluster scaling up.
            self._worker_deadline = time.monotonic() + _CLUSTER_TIMEOUT_SECONDS
            _logger.warning(
                "The Dask cluster has no workers. Waiting up to %g s for one.",
                _CLUSTER_TIMEOUT_SECONDS,
            )
        elif time.monotonic() > self._worker_deadline:
            raise OptimistError(
                f"The Dask cluster has had no workers for {_CLUSTER_TIMEOUT_SECONDS:g} s. "
                "Start a worker, then run the job again."
            )

    def _count_workers(self) -> int:
        try:
            return len(self._client.nthreads(callback_timeout=_CLUSTER_TIMEOUT_SECONDS))
        except Exception as error:  # a closed client raises AttributeError or RuntimeError
            self._is_connected = False
            raise OptimistError(
                "Lost the connection to the Dask scheduler: it has stopped or does not respond, or "
                "the client is closed. With output set, running the job again resumes it."
            ) from error


@contextmanager
def open_backend(executor: ExecutorLike | None, thread_count: int) -> Iterator[ThreadBackend]:
    """Yield the backend for `executor`, or for `thread_count` new threads if it is None."""
    if executor is None:
        with DaemonThreadPool(thread_count) as pool:
            yield ThreadBackend(pool, 2 * thread_count)
    elif isinstance(executor, str):
        with _connect_to_scheduler(executor) as client:
            yield DaskBackend(client)
    elif isinstance(executor, DaskClient):
        yield DaskBackend(executor)
    elif isinstance(executor, InterpreterPoolExecutor):
        raise OptimistError(
            "executor cannot be an InterpreterPoolExecutor, because NumPy and Numba do not load in "
            "subinterpreters. Omit executor to run on threads, or use a ProcessPoolExecutor."
        )
    elif isinstance(executor, ThreadPoolExecutor):
        yield ThreadBackend(executor)
    elif isinstance(executor, Executor):
        yield ProcessBackend(executor)
    else:
        raise OptimistError(f"executor must be an Executor or a Dask client, not {executor!r}.")


@contextmanager
def _connect_to_scheduler(address: str) -> Iterator[DaskClient]:
    distributed = import_optional("distributed", "dask")
    # The client would log tracebacks for a lost connection, which `DaskBackend` reports itself.
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL):
        try:
            client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS)
        except (OSError, ValueError) as error:
            raise OptimistError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        with client:
            yield client
