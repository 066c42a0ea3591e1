"""Transactions: each has one owner, and either commits or leaves no trace.

A call is its own transaction, unless the caller is inside a batch.
"""

import time
import weakref
from collections.abc import Callable
from functools import partial
from types import TracebackType
from typing import Any

from optimist.errors import OptimistError
from optimist.live.backends import Backend, MemoryBackend
from optimist.storage.errors import StoreError, WriteConflict
from optimist.storage.locking import Owner


class TransactionManager:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._lock = backend, backend.lock
        self._is_closed = False

    def run_call[Result](
        self, operation: Callable[..., Result], arguments: tuple[Any, ...] = (), write: bool = True
    ) -> Result:
        """Run `operation` in a transaction. After a write conflict it runs once more."""
        lock, backend = self._lock, self._backend
        if lock.owner is not None and (owner := self._get_calling_owner()):
            return self._run_in_batch(owner, operation, arguments)
        with lock.mutex:
            self._wait_until_available()
            may_retry = True
            while True:
                try:
                    lock.is_in_call = True
                    backend.begin(write, may_retry)
                    result = operation(*arguments)
                    backend.commit()
                    return result
                except BaseException as error:
                    backend.rollback()
                    if not (may_retry and isinstance(error, WriteConflict)):
                        raise
                    may_retry = False
                finally:
                    lock.is_in_call = False

    def bind_call[First, Second, Result](
        self, operation: Callable[[First, Second], Result]
    ) -> Callable[[First, Second], Result]:
        """Return `operation` as a transaction, like `run_call` but faster in memory."""
        backend, lock, mutex = self._backend, self._lock, self._lock.mutex
        if not isinstance(backend, MemoryBackend):
            return lambda first, second: self.run_call(operation, (first, second))
        events = backend.events

        def run_in_memory(first: First, second: Second) -> Result:
            if lock.owner is None:
                with mutex:
                    # `begin` and `commit`, for the usual case in which neither has any work to do.
                    is_clean = len(events) == backend.committed_count < backend.snapshot_interval
                    if is_clean and not (lock.owner or lock.is_in_call or self._is_closed):
                        try:
                            lock.is_in_call = True
                            result = operation(first, second)
                            backend.committed_count = len(events)
                            return result
                        finally:
                            lock.is_in_call = False
            return self.run_call(operation, (first, second))

        return run_in_memory

    def run_calls[Result](self, operation: Callable[[], Result]) -> Result:
        """Like `run_call`, for an `operation` that makes calls of its own."""

        def run_as_owner() -> Result:
            outer_owner, owner = self._lock.owner, Owner(self, lambda: True)
            try:
                self._lock.owner = owner
                result = operation()
                _check_not_failed(owner)
                return result
            finally:
                self._lock.owner = outer_owner

        return self.run_call(run_as_owner)

    def begin_batch(self, is_alive: Callable[[], object]) -> Callable[[bool], None]:
        """Open a batch, and return the function that ends it, given whether its block succeeded."""
        if owner := self._get_calling_owner():
            return partial(self._end_nested_batch, owner, self._count_events())
        with self._lock.mutex:
            self._wait_until_available()
            # From here on, an exception makes `is_alive` false, and the batch is abandoned.
            owner = self._lock.owner = Owner(self, is_alive, failure="its start was interrupted")
            try:
                self._backend.begin(True, False)
            except Exception:
                self._end_batch(owner, False)
                raise
        owner.failure = None
        return partial(self._end_batch, owner)

    def end_abandoned_batch(self, reference: object) -> None:
        """Roll back a batch whose `__exit__` was interrupted, to release the store at once."""
        owner = self._lock.owner
        if owner and not owner.is_alive():
            with self._lock.mutex:
                if self._lock.owner is owner:
                    self._end_batch(owner, False)

    def close(self) -> None:
        if self._lock.get_calling_owner():
            raise OptimistError("Cannot close a bandit inside its batch(). End the block first.")
        with self._lock.mutex:
            self._lock.wait_for_owner()
            self._is_closed = True

    def _get_calling_owner(self) -> Owner | None:
        owner = self._lock.get_calling_owner()
        if owner and owner.manager is not self:
            raise StoreError(
                "The store is locked by batch() of another Bandit that shares its connection. End "
                "that block first."
            )
        return owner

    def _wait_until_available(self) -> None:
        if self._lock.is_in_call:
            raise StoreError(
                "The bandit is locked by an unfinished call on this thread, which a signal handler "
                "or a callback has interrupted. Set a flag there, and use the bandit afterwards."
            )
        self._lock.wait_for_owner()
        if self._is_closed:
            raise OptimistError("This bandit is closed. Open it again to use it.")

    def _run_in_batch[Result](
        self, owner: Owner, operation: Callable[..., Result], arguments: tuple[Any, ...]
    ) -> Result:
        _check_not_failed(owner)
        event_count, owner.failure = self._count_events(), "a call in it was interrupted"
        try:
            self._backend.resume()
            result = operation(*arguments)
        except Exception as error:
            is_rejection = isinstance(error, OptimistError) and not isinstance(error, StoreError)
            is_harmless = is_rejection and self._count_events() == event_count
            owner.failure = None if is_harmless else f"a call in it failed: {error}".rstrip(".")
            raise
        owner.failure, owner.last_call_time = None, time.monotonic()
        return result

    def _end_batch(self, owner: Owner, has_succeeded: bool) -> None:
        try:
            if has_succeeded:
                _check_not_failed(owner)
                owner.failure = "its commit was interrupted"  # so that no further call joins it
                self._backend.commit()
        finally:
            self._backend.rollback()
            self._lock.owner = None

    def _end_nested_batch(self, owner: Owner, event_count: int, has_succeeded: bool) -> None:
        if not has_succeeded and self._count_events() != event_count:
            owner.failure = "an error left a batch() nested in it"

    def _count_events(self) -> int:
        return len(self._backend.tracker.state.events)


def _check_not_failed(owner: Owner) -> None:
    if owner.failure is not None:
        raise StoreError(f"Nothing in this batch was stored, because {owner.failure}.")


class _TrackedExit:
    """An `__exit__` that tells its batch when the `with` statement is over.

    A KeyboardInterrupt can arrive as `__exit__` is entered, before its first line. But the
    statement holds the only reference to the callable that it looked up, and drops it either way.
    """

    def __get__(self, batch: Batch | None, owner_class: type[Batch]) -> Callable[..., None]:
        if batch is None:
            return owner_class.end_block
        bound_exit = partial(batch.end_block)
        batch.get_bound_exit = weakref.ref(bound_exit)
        return bound_exit


class Batch:
    """The context manager that `Bandit.batch` returns."""

    __exit__ = _TrackedExit()

    def __init__(self, manager: TransactionManager) -> None:
        self._manager, self._end_functions = manager, list[Callable[[bool], None]]()
        self.get_bound_exit: Callable[[], object] = lambda: None

    def __enter__(self) -> None:
        # Without a `with` statement to track, the batch lives as long as this object.
        is_alive = weakref.ref(self.get_bound_exit() or self, self._manager.end_abandoned_batch)
        self._end_functions.append(self._manager.begin_batch(is_alive))

    def end_block(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._end_functions.pop()(error is None)
