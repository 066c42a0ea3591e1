"""Statistics of reward delays, which tell a late reward from one that will never come."""

from dataclasses import dataclass, field

_SKIPPED_ALLOWANCE = 10


@dataclass
class RewardDelayStatistics:
    rewarded_counts: list[int] = field(default_factory=list)
    """How many of each arm's decisions have a reward."""
    responsive_arms: set[int] = field(default_factory=set)
    """The arms that, at their latest reward, had one for most of their decisions."""
    total_lag: int = 0
    """A reward's lag is the number of records from its decision to its arrival."""
    frontier: int = 0
    """The number of records up to and including the latest decision that has a reward."""

    def __post_init__(self) -> None:
        self.reward_count = sum(self.rewarded_counts)

    def record_reward(self, arm: int, lag: int, record_count: int, unrewarded_count: int) -> None:
        self.reward_count += 1
        self.total_lag += lag
        self.frontier = max(self.frontier, record_count - lag + 1)
        self.rewarded_counts[arm] += 1
        if self.rewarded_counts[arm] > unrewarded_count:
            self.responsive_arms.add(arm)
        else:
            self.responsive_arms.discard(arm)

    def has_missing_rewards(self, record_count: int, unrewarded_count: int) -> bool:
        """Return whether more decisions lack a reward than the observed delays explain.

        A decision is skipped if it has no reward although a later one does. By Little's law, if
        every reward arrives, about as many decisions wait as the mean lag. With a mean lag of 20,
        this is true above 2 * 20 + 10 skipped decisions. Simulated rewards arrive in order, so a
        simulation skips none.
        """
        skipped_count = unrewarded_count - (record_count - self.frontier)
        return (skipped_count - _SKIPPED_ALLOWANCE) * self.reward_count > 2 * self.total_lag
