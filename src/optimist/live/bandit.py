"""`Bandit`: a policy that makes real decisions."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from optimist import checks
from optimist.errors import OptimistError
from optimist.files import PathLike, write_text
from optimist.live import export
from optimist.live.backends import Backend, MemoryBackend
from optimist.live.decision_tracker import Decision, parse_reward_pairs
from optimist.live.history import HistoryRow, read_history, sample_traffic, write_history
from optimist.live.names import (
    Arm,
    parse_arm,
    parse_arms,
    parse_bandit_name,
    parse_list,
    parse_text,
)
from optimist.live.open_options import OpenOptions
from optimist.live.serialization import create_snapshot, encode_json
from optimist.live.settings import MAX_BATCH, Settings
from optimist.live.status import Status, compute_status, find_best_arm
from optimist.live.transaction import Batch, TransactionManager
from optimist.live.warm_start import WarmStart
from optimist.policies.catalogue import PolicyLike, resolve_policy
from optimist.storage.connect import is_postgres_url, open_store
from optimist.storage.errors import Conflict, StoreError
from optimist.storage.memory_log import InMemoryDecisionLog
from optimist.storage.store import Store

UNSET = sentinel("UNSET")
_HISTORY_PAGE_SIZE = 5_000


class Bandit:
    """Chooses arms, and learns from rewards that may come late, twice or never.

    >>> bandit = Bandit(["a", "b"], seed=1)
    >>> decision = bandit.select()
    >>> bandit.reward(decision.id, 1.0)
    >>> bandit.status().arms[decision.arm].pulls
    1

    Threads may share one. With a store, so may processes, and a call returns only once its effect
    is on disk. The same call reopens a stored bandit; settings left out keep their stored values.

    Args:
        arms: Their names, as text or whole numbers.
        policy: A spec such as "ucb1", or a custom policy; "auto" by default.
        reward_range: The lowest and highest reward; (0, 1) by default. It, or an end, may be None.
        minimize: Lower rewards are better.
        horizon: The number of decisions to come, if it is known.
        floor: The minimum probability of each arm in every decision.
        expire_after: How long a decision waits for its reward: seconds, or such as "36h"; 7 days
            by default.
        silence: The default reward, for a decision that never gets one; no conversion if absent.
        warm_start: Past rewards, as each arm's (pulls, mean, variance).
        seed: Fixes the random choices.
        store: A SQLite file or a postgresql:// address; without one, the bandit is in memory.
        name: Which of the store's bandits this is.
    """

    def __init__(
        self,
        arms: Iterable[Arm] | None = None,
        policy: PolicyLike | None = None,
        *,
        reward_range: tuple[float | None, float | None] | str | UNSET | None = UNSET,
        minimize: bool | None = None,
        horizon: int | float | str | None = None,
        floor: float | str | None = None,
        expire_after: float | str | timedelta | None = None,
        silence: float | str | None = None,
        warm_start: WarmStart | None = None,
        seed: int | str | None = None,
        store: PathLike | Store | None = None,
        name: str = "default",
    ) -> None:
        arguments = {
            "minimize": minimize,
            "horizon": horizon,
            "floor": floor,
            "expire_after": expire_after,
            "silence": silence,
            "seed": seed,
        }
        settings: dict[str, object] = {
            key: value for key, value in arguments.items() if value is not None
        }
        if reward_range is not UNSET:
            settings["reward_range"] = reward_range
        options = OpenOptions(
            parse_bandit_name(name),
            None if arms is None else parse_arms(arms),
            None if policy is None else resolve_policy(policy),
            settings,
            warm_start,
        )
        if store is None:
            self._attach_backend(name, MemoryBackend(options.create_state(), InMemoryDecisionLog()))
            return
        with ExitStack() as resources:
            if not isinstance(store, Store):
                if (
                    arms is not None
                    and not is_postgres_url(store)
                    and not os.path.exists(str(store))
                ):
                    options.create_state()  # so that invalid settings leave no new file behind
                store = resources.enter_context(open_store(store, create=arms is not None))
            self._attach_backend(name, options.open_backend(store), store)
            self._resources = resources.pop_all()

    @property
    def settings(self) -> Settings:
        return self._state.settings

    def select(
        self,
        unit: str | int | None = None,
        among: Iterable[Arm] | None = None,
        *,
        request: str | None = None,
    ) -> Decision:
        """Choose an arm.

        Args:
            unit: Whom it is for. A unit gets the same decision until that expires.
            among: The arms to choose from, if not all.
            request: An idempotency key. A retry with the same key gets the same decision.
        """
        if unit is None and among is None and request is None:
            return self._make_decision(None, None)
        return self._make_decisions(1, among, unit, request)[0]

    def select_many(
        self, count: int | str, among: Iterable[Arm] | None = None, *, request: str | None = None
    ) -> list[Decision]:
        """Make `count` decisions in one commit. Each counts as pending for the next."""
        count = checks.parse_count("count", count, 0, MAX_BATCH)
        return self._make_decisions(count, among, None, request)

    def reward(self, id: str | Decision, reward: float | str) -> None:
        """Report a decision's reward. Repeating the same one changes nothing."""
        self._record_reward(id, reward)

    def reward_many(
        self,
        rewards: Mapping[str, float] | Iterable[tuple[str | Decision, float]],
        *,
        partial: bool = False,
    ) -> dict[int, OptimistError]:
        """Report pairs of id and reward in one commit: all of them, or if one is invalid, none.

        With `partial`, record the valid ones, and return the others' errors by index.
        """
        pairs = parse_reward_pairs(rewards)
        return self._transactions.run_call(self._tracker.record_rewards, (pairs, partial))

    def observe(self, arm: Arm, reward: float | str, *, request: str | None = None) -> None:
        """Learn from a pull that was chosen elsewhere. Only a repeated `request` counts once."""
        request = None if request is None else parse_text("request", request)
        self._transactions.run_call(self._tracker.record_observation, (arm, reward, request))

    def batch(self) -> AbstractContextManager[None]:
        """Return a block whose calls share one commit. If an error leaves it, none takes effect."""
        return Batch(self._transactions)

    def run_transaction[Result](self, operation: Callable[[], Result]) -> Result:
        """Run `operation`, whose calls share one commit. It may be rolled back and run again.

        Unlike `batch`, it does not lock other bandits of a SQLite file while it computes.
        """
        return self._transactions.run_calls(operation)

    def prefetch(self, ids: Collection[str]) -> None:
        """Load the decisions in `ids` with one query, so that `reward` needs none for them."""
        self._run_query(self._tracker.prefetch, ids)

    def add_arm(self, arm: Arm) -> None:
        """Add an arm, or reactivate a retired one with its statistics."""
        self._transactions.run_call(self._state.add_or_reactivate_arm, (parse_arm(arm),))

    def retire_arm(self, arm: Arm) -> None:
        """Stop choosing an arm. Rewards for its earlier decisions are still recorded."""
        self._transactions.run_call(self._state.retire_arm, (arm,))

    def status(self, confidence: float = 0.95) -> Status:
        """Return each arm's figures, with intervals that hold together however often you look."""
        get_key = self._tracker.selector.get_round_key
        return self._query_after_expiry(
            lambda: compute_status(self._state, self.name, get_key(), confidence)
        )

    def best(self) -> Arm:
        """Return the arm to keep if this were the last round."""
        return self._query_after_expiry(lambda: find_best_arm(self._state))

    def get_counts(self) -> dict[str, int]:
        """Count the active arms, settled pulls and pending decisions, faster than `status`."""
        state = self._state

        def count_pulls() -> dict[str, int]:
            expired_count = sum(state.expired_counts)
            return {
                "arms": sum(state.active),
                "pulls": state.reward_count + expired_count,
                "pending": state.unrewarded_count - expired_count,
            }

        return self._query_after_expiry(count_pulls)

    def history(self) -> Iterator[dict[str, Any]]:
        """Yield every decision and observation on record, oldest first."""
        return (row._asdict() for row in self._iterate_history())

    def traffic(self, periods: int = 50) -> list[dict[str, Any]]:
        """Return the arms' shares of the decisions over time, from a sample of the history."""
        period_count = checks.parse_count("periods", periods, 1, 200)
        return self._run_query(sample_traffic, self._tracker, period_count)

    def export_history(self, path: PathLike) -> Path:
        """Write the history as a .csv or .parquet file."""
        return write_history(path, self._iterate_history(), self._get_file_mode())

    def export_state(self, path: PathLike | None = None) -> str:
        """Return the state and the unexpired decisions as JSON, and write it to `path` if given."""
        text = self._run_query(
            lambda: encode_json(export.create_document(self.name, self._tracker))
        )
        return write_text(path, text, self._get_file_mode())

    @classmethod
    def import_state(
        cls,
        source: PathLike | Mapping[str, Any],
        *,
        store: PathLike | Store | None = None,
        name: str | None = None,
        policy: PolicyLike | None = None,
    ) -> Self:
        """Create a bandit from the file or text of `export_state`. Pass a custom `policy` again."""
        policy = None if policy is None else resolve_policy(policy)
        name, state, log = export.read_document(source, name, policy)
        if store is None:
            bandit = cls.__new__(cls)
            bandit._attach_backend(name, MemoryBackend(state, log))
            return bandit
        with ExitStack() as resources:
            target = (
                store if isinstance(store, Store) else resources.enter_context(open_store(store))
            )
            records = log.get_all_fields()
            if not target.create_bandit(name, encode_json(create_snapshot(state)), records):
                raise Conflict(f"A bandit named {name!r} exists already. Use another name.")
        return cls(policy=policy, store=store, name=name)

    def close(self) -> None:
        self._transactions.close()
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Bandit {self.name}: {self.settings.policy}, {sum(self._state.active):,} arms>"

    def _attach_backend(self, name: str, backend: Backend, store: Store | None = None) -> None:
        self.name, self._store, self._resources = name, store, ExitStack()
        self._tracker, self._state = backend.tracker, backend.tracker.state
        self._transactions = TransactionManager(backend)
        self._make_decision = self._transactions.bind_call(self._tracker.make_decision)
        self._record_reward = self._transactions.bind_call(self._tracker.record_reward)

    def _get_file_mode(self) -> int | None:
        return self._store.file_mode if self._store else None

    def _make_decisions(
        self, count: int, among: Iterable[Arm] | None, unit: str | int | None, request: str | None
    ) -> list[Decision]:
        arguments = (
            count,
            None if among is None else parse_list("among", among),
            None if unit is None else parse_text("unit", unit),
            None if request is None else parse_text("request", request),
        )
        return self._transactions.run_call(self._tracker.make_decisions, arguments)

    def _run_query[Result](self, query: Callable[..., Result], *arguments: object) -> Result:
        return self._transactions.run_call(query, arguments, write=False)

    def _query_after_expiry[Result](self, query: Callable[[], Result]) -> Result:
        tracker, now = self._tracker, self._tracker.read_clock()
        while self._run_query(tracker.has_overdue_records, now):
            try:
                self._transactions.run_call(tracker.finalize_records, (now,))
            except StoreError:  # it is read-only or full, so the query expires them for itself
                break

        def expire_and_query() -> Result:
            while tracker.has_overdue_records(now):
                tracker.finalize_records(now)
            return query()

        return self._run_query(expire_and_query)

    def _iterate_history(self) -> Iterator[HistoryRow]:
        """Read page by page, so that decisions continue during a long export."""
        tracker = self._tracker
        first, stop = self._run_query(lambda: (tracker.log.first_number, self._state.record_count))
        for start in range(first, stop, _HISTORY_PAGE_SIZE):
            page_stop = min(start + _HISTORY_PAGE_SIZE, stop)
            yield from self._run_query(read_history, tracker, start, page_stop)
