"""Who may use a connection, or a bandit in memory.

A single call holds `mutex` in a `with` statement, which no interrupt can leave locked. A batch
spans the caller's own code, where no cleanup is certain to run, so it holds no mutex. It registers
an `Owner` instead, which others wait for only as long as it is alive.
"""

import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
lazy import asyncio

from optimist.storage.errors import StoreError

MAX_IDLE_SECONDS = 30.0
"""How long others wait for a batch that makes no calls. It may be waiting for them."""
_POLL_SECONDS = 0.001


def _get_current_task() -> object:
    try:
        return asyncio.current_task() if "asyncio" in sys.modules else None
    except RuntimeError:  # no event loop is running
        return None


@dataclass
class Owner:
    """The thread and the asyncio task that opened a batch."""

    manager: object
    """The transaction manager whose calls join the batch. Bandits can share a lock."""
    is_alive: Callable[[], object]
    thread_id: int = field(default_factory=threading.get_ident)
    task: object = field(default_factory=_get_current_task)
    failure: str | None = None
    """Why the batch can no longer commit."""
    last_call_time: float = field(default_factory=time.monotonic)


class TransactionLock:
    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self.is_in_call = False
        """Set under `mutex`, so that a signal handler cannot re-enter a call. Python runs no
        handler between the start of a `finally` block and the assignment that clears it."""
        self.owner: Owner | None = None

    def get_thread_owner(self) -> Owner | None:
        """Return the owner of the open batch, if it is on the calling thread."""
        owner = self.owner
        return (
            owner
            if owner and owner.thread_id == threading.get_ident() and owner.is_alive()
            else None
        )

    def get_calling_owner(self) -> Owner | None:
        """Return the owner of the open batch, if the caller is inside that batch."""
        owner = self.get_thread_owner()
        if owner and owner.task is not None and owner.task is not _get_current_task():
            # Waiting would block the event loop that has to finish the batch.
            raise StoreError(
                "The bandit is locked by batch() in another asyncio task, which awaits inside the "
                "block. Move the await out of the block."
            )
        return owner

    def wait_for_owner(self) -> None:
        """Wait until no batch is open. The caller holds `mutex`, so that no other can open."""
        while (owner := self.owner) and owner.is_alive():
            if time.monotonic() - owner.last_call_time > MAX_IDLE_SECONDS:
                raise StoreError(
                    "The bandit is locked by batch() in another thread, which has made no call for "
                    f"{MAX_IDLE_SECONDS:g} seconds. Do not wait for other threads inside the block."
                )
            time.sleep(_POLL_SECONDS)
        self.owner = None
