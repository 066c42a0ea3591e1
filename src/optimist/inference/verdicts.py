"""What simultaneous intervals establish about the arms. Higher is better."""

from collections.abc import Sequence
from math import inf


def find_droppable_arms(lower: Sequence[float], upper: Sequence[float]) -> list[int]:
    """Return the arms whose interval lies below some other."""
    max_lower = max(lower, default=inf)
    return [arm for arm, bound in enumerate(upper) if bound < max_lower]


def find_winner(lower: Sequence[float], upper: Sequence[float]) -> int | None:
    """Return the arm whose interval lies above all others, if there are others."""
    is_decided = len(find_droppable_arms(lower, upper)) == len(lower) - 1 > 0
    return lower.index(max(lower)) if is_decided else None
