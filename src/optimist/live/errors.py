"""Errors for a reward that does not match its decision."""

from optimist.errors import OptimistError
from optimist.storage.errors import Conflict


class UnknownDecision(OptimistError):
    """This bandit never issued the id."""


class ExpiredDecision(OptimistError):
    """The reward came after `expire_after`."""


class ConflictingReward(Conflict):
    """The decision already has a different reward."""
