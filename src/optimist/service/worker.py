"""A thread with a store connection and a cache of open bandits, which runs one call at a time."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from optimist.live import Bandit, UnknownBandit
from optimist.service.responses import HttpError
from optimist.storage.store import Store

_MAX_CACHED_BANDITS = 4_096


@dataclass(slots=True)
class Call:
    operation: Callable[[Any], object]
    """Takes the `Store` if `takes_store` is set, and otherwise the `Bandit`."""
    takes_store: bool
    future: asyncio.Future[Any]
    start_deadline: float
    """The `monotonic` time after which the call gets a 503 instead of starting."""
    decision_id: str | None
    """The decision that the call rewards, which a group loads in advance."""


class Outcome(NamedTuple):
    result: object = None
    error: BaseException | None = None


class Worker:
    max_group_size: ClassVar[float] = 1

    def __init__(self, store: Store) -> None:
        self.store = store
        self._executor = ThreadPoolExecutor(1)
        self._bandits: dict[str, Bandit] = {}

    def start_group(
        self, bandit_name: str | None, calls: Sequence[Call]
    ) -> asyncio.Future[list[Outcome]]:
        """Run `calls` on this worker's thread. If the future has an exception, all have failed."""
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._executor, self._run_group, bandit_name, calls)

    def close(self) -> None:
        self._executor.shutdown()
        self.store.close()

    def _run_group(self, bandit_name: str | None, calls: Sequence[Call]) -> list[Outcome]:
        if bandit_name is None or calls[0].takes_store:
            return [Outcome(call.operation(self.store)) for call in calls]
        if bandit_name in self._bandits:
            try:
                return self._run_calls(self._bandits[bandit_name], calls)
            except UnknownBandit:  # it was deleted, and may have been created again
                del self._bandits[bandit_name]
        return self._run_calls(self._open_bandit(bandit_name), calls)

    def _open_bandit(self, name: str) -> Bandit:
        if len(self._bandits) >= _MAX_CACHED_BANDITS:
            del self._bandits[next(iter(self._bandits))]
        bandit = self._bandits[name] = Bandit(store=self.store, name=name)
        return bandit

    def _run_calls(self, bandit: Bandit, calls: Sequence[Call]) -> list[Outcome]:
        return [Outcome(call.operation(bandit)) for call in calls]


def make_overloaded_error() -> HttpError:
    return HttpError(503, "overloaded", "The service is overloaded and changed nothing. Retry.")
