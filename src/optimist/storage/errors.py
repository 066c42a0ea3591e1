"""Storage errors that a caller may handle separately."""

from optimist.errors import OptimistError


class StoreError(OptimistError):
    """The store cannot be used now: it is locked, full, unreachable or damaged."""


class WriteConflict(StoreError):
    """Another writer committed while this transaction did not hold the write lock."""


class UnknownBandit(OptimistError):
    """The store has no bandit of that name."""


class Conflict(OptimistError):
    """The request contradicts an earlier one."""
