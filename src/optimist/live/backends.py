"""Where a bandit's transactions commit: in memory, or in a store.

Both keep a snapshot and the events since. Neither undoes anything when a transaction fails, since
an interrupt can stop any cleanup. Instead, `begin` finds the uncommitted events that the failure
left in `state.events`, and restores the state from what was committed.
"""

import json
import marshal
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import Protocol

from optimist.live.decision_tracker import DecisionTracker
from optimist.live.serialization import (
    create_snapshot,
    encode_json,
    infer_reward_transform,
    restore_snapshot,
    upgrade_snapshot,
)
from optimist.live.state import State
from optimist.storage.errors import WriteConflict
from optimist.storage.journal import Journal, JournalUpdate
from optimist.storage.locking import TransactionLock
from optimist.storage.memory_log import InMemoryDecisionLog
from optimist.storage.sql_log import SqlDecisionLog
from optimist.storage.store import Store
from optimist.versioning import Document

MIN_EVENTS_PER_SNAPSHOT = 5_000
RECORDS_KEPT_IN_MEMORY = 1_000_000
"""With no store, older records are dropped as soon as they are final."""
_MIN_RECORDS_DROPPED = 65_536
_CONTENTION_SECONDS = 5


class Backend(Protocol):
    tracker: DecisionTracker
    lock: TransactionLock

    def begin(self, write: bool, may_retry: bool) -> None:
        """Bring the state up to date. With `may_retry`, `commit` may raise `WriteConflict`."""

    def resume(self) -> None:
        """Prepare for one more call in an open batch."""

    def commit(self) -> None: ...

    def rollback(self) -> None:
        """Release the store's lock, if the transaction still holds it."""


def _get_snapshot_interval(state: State) -> int:
    """Return about how many events cost as much to replay as a snapshot costs to write."""
    policy_state_size = len(state.agent_state.policy_state)
    return max(MIN_EVENTS_PER_SNAPSHOT, 2 * len(state.arms), policy_state_size // 100)


class MemoryBackend:
    def __init__(self, state: State, log: InMemoryDecisionLog) -> None:
        log.retention = RECORDS_KEPT_IN_MEMORY
        self.tracker, self.lock = DecisionTracker(state, log), TransactionLock()
        self._state, self._log, self.events = state, log, state.events
        self._take_snapshot()

    def begin(self, write: bool, may_retry: bool) -> None:
        if len(self.events) != self.committed_count:
            self._restore_committed_state()

    def resume(self) -> None:
        pass

    def commit(self) -> None:
        self.committed_count = len(self.events)
        if self.committed_count >= self.snapshot_interval:
            self._take_snapshot()

    def rollback(self) -> None:
        pass

    def _take_snapshot(self) -> None:
        state, log = self._state, self._log
        self.snapshot_interval = _get_snapshot_interval(state)
        snapshot = marshal.dumps(create_snapshot(state)["state"])
        # One step, which no interrupt can split.
        self._snapshot, self.committed_count, self.events[:] = snapshot, 0, ()
        first_needed = min(state.finalized_count, state.record_count - RECORDS_KEPT_IN_MEMORY)
        if first_needed > log.first_number + _MIN_RECORDS_DROPPED:
            log.drop_before(first_needed)

    def _restore_committed_state(self) -> None:
        """Safe to repeat after an interrupt: the failed events stay until the last step."""
        state, events, committed_count = self._state, self.events, self.committed_count
        state.events = []  # replayed events are already logged
        restore_snapshot(state, marshal.loads(self._snapshot))
        state.replay_events(events[:committed_count])
        state.events = events
        self._log.truncate(state.record_count)
        record_count = state.record_count
        for name, *arguments in events[committed_count:]:
            if name == "decide" or (name == "report" and not arguments[2]):
                record_count += 1
            elif name == "report" and (number := record_count - arguments[2]) < state.record_count:
                self._log.set_reward(number, None)
        self.tracker.reset_session()
        del events[committed_count:]


class StoreBackend:
    """Changes made in a read transaction are not stored, and so are discarded."""

    def __init__(self, store: Store, name: str, make_state: Callable[[Document], State]) -> None:
        """`make_state` takes a snapshot, and returns an empty state with its settings."""
        self._store, self._bandit_id, self.lock = store, store.find_bandit(name), store.lock
        self._journal = Journal(store, self._bandit_id, name)
        self._log = SqlDecisionLog(store, self._bandit_id)
        self._is_write = self._has_write_lock = self._is_stale = False
        self._contended_until = -inf
        self._events_since_snapshot: float = 0

        def load_state() -> None:
            update = self._journal.read_snapshot()
            self._state = make_state(snapshot := upgrade_snapshot(json.loads(str(update.snapshot))))
            self.tracker = DecisionTracker(self._state, self._log)
            self._apply_update(snapshot, update.entries)

        store.run_transaction(load_state)

    def begin(self, write: bool, may_retry: bool) -> None:
        # A lock that all bandits share is taken only to commit, so that a long call blocks no other
        # bandit. After a conflict it is taken first, since other writers are likely to return.
        self._is_write = write
        self._has_write_lock = write and (
            self._store.has_lock_per_bandit or not may_retry or monotonic() < self._contended_until
        )
        self._store.begin(self._has_write_lock, self._bandit_id)
        state = self._state
        needs_reload, self._is_stale = self._is_stale or state.events, True
        if needs_reload:
            self._log.discard_writes()
        if update := self._journal.read_snapshot() if needs_reload else self._journal.read_update():
            self._apply_update(_parse_snapshot(update), update.entries)
        self._is_stale = False
        if state.reward_transform != state.bound_policy.reward_transform:
            state.change_reward_transform(*state.bound_policy.reward_transform)

    def resume(self) -> None:
        if not self._store.in_transaction:  # a fork has closed the connection
            self._lock_again()

    def commit(self) -> None:
        state = self._state
        if not (state.events and self._is_write):
            if self._store.in_transaction:
                self._store.commit()
            return
        has_lock = self._store.in_transaction and (
            self._has_write_lock or self._store.try_write_lock()
        )
        if not has_lock:
            self._lock_again()
        self._journal.append(encode_json(state.events))
        self._log.flush_writes()
        self._events_since_snapshot += len(state.events)
        if self._events_since_snapshot > _get_snapshot_interval(state):
            self._journal.write_snapshot(encode_json(create_snapshot(state)))
            self._events_since_snapshot = 0
        self._store.commit()
        state.events.clear()

    def rollback(self) -> None:
        self._store.rollback()

    def _lock_again(self) -> None:
        """Continue in a new write transaction, provided that the bandit has not changed."""
        self._store.begin(True, self._bandit_id)
        if not self._journal.is_current():
            self._contended_until = monotonic() + _CONTENTION_SECONDS
            raise WriteConflict(
                "Nothing was stored: another writer changed the bandit while this transaction had "
                "no lock. A fork inside batch() releases the lock."
            )

    def _apply_update(self, snapshot: Document | None, entries: list[str]) -> None:
        state = self._state
        state.events.clear()
        if snapshot is not None:
            restore_snapshot(state, snapshot["state"])
            self._events_since_snapshot = 0
            self.tracker.reset_session()
        for entry in entries:
            state.replay_events(json.loads(entry))
        self._events_since_snapshot += len(state.events)
        state.events.clear()
        self.tracker.clear_cache()
        if snapshot is not None and snapshot["state"]["reward_transform"] is None:
            state.reward_transform = infer_reward_transform(state, self._log)
            self._events_since_snapshot = inf  # the next commit stores it


def _parse_snapshot(update: JournalUpdate) -> Document | None:
    return None if update.snapshot is None else upgrade_snapshot(json.loads(update.snapshot))
