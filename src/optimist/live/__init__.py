"""Live decisions: `Bandit`, and the errors that its callers may handle separately."""

from optimist.live.errors import ConflictingReward, ExpiredDecision, UnknownDecision
from optimist.storage.errors import Conflict, StoreError, UnknownBandit
lazy from optimist.live.bandit import Bandit
lazy from optimist.live.decision_tracker import Decision

__all__ = [
    "Bandit",
    "Conflict",
    "ConflictingReward",
    "Decision",
    "ExpiredDecision",
    "StoreError",
    "UnknownBandit",
    "UnknownDecision",
]
