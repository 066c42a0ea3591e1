"""What an algorithm is: pure functions over explicit state, which yield scores or probabilities.

The functions index their arguments and call only functions of the same kind, so they run
interpreted on lists and compiled on arrays. Rewards are normalized: higher is always better.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

type Floats = Any
"""A list of floats, or a one-dimensional array."""
type Integers = Any
"""A list of integers, or a one-dimensional array."""


class Candidates(NamedTuple):
    """The arms to choose from, by column. Statistics count pending decisions as imputed rewards."""

    arms: Integers
    means: Floats
    pulls: Floats
    variances: Floats
    errors: Floats
    """1 / sqrt(pulls)."""
    scores: Floats
    """The algorithm's output: a score or a probability for each candidate."""
    workspace: Floats
    """Scratch memory of `Algorithm.workspace_layout`, with no meaning between calls."""


class Round(NamedTuple):
    t: float
    """The number of earlier decisions, on all arms."""
    pending_count: float
    """How many of those still wait for a reward."""
    spread: float
    """The highest reward seen on any arm, less the lowest."""
    key: int
    """The PRNG key. `branch(key, arm)` is free for an algorithm's draws."""


class AgentConfig(NamedTuple):
    """Run-time arguments, so that changing them compiles nothing."""

    parameters: tuple[float, ...]
    """The number of arms, the horizon (infinite if unknown), then the policy's own parameters."""
    forgetting_parameter: float
    floor: float


class StateLayout(NamedTuple):
    """A flat sequence of floats: a shared part, then one row for each arm."""

    shared_size: int = 0
    arm_size: int = 0
    version: int = 1
    """Stored with a live bandit's state. Raise it whenever the meaning of an item changes."""

    def get_size(self, arm_count: int) -> int:
        return self.shared_size + self.arm_size * arm_count


NO_STATE = StateLayout()


def keep_zeros(policy_state: Floats, arm: int) -> None:
    """The default `Algorithm.init_state`."""


def ignore_reward(
    policy_state: Floats, arm: int, reward: float, probability: float, parameters: tuple[float, ...]
) -> None:
    """The default `Algorithm.update_state`."""


class Algorithm(NamedTuple):
    compute: Callable[[Candidates, Floats, Round, tuple[float, ...]], None]
    """(candidates, policy_state, round, parameters): fill in `candidates.scores`."""
    yields_probabilities: bool = False
    """The output is sampled from. Otherwise the highest score is played."""
    state_layout: StateLayout = NO_STATE
    init_state: Callable[[Floats, int], None] = keep_zeros
    """(policy_state, arm): set up a new arm's row, which is zeros. Lower arms already exist."""
    update_state: Callable[[Floats, int, float, float, tuple[float, ...]], None] = ignore_reward
    """(policy_state, arm, reward, probability, parameters): learn from one reward."""
    needs_probability: bool = False
    """`update_state` uses the probability that the arm had when it was chosen."""
    workspace_layout: StateLayout = NO_STATE
    inputs: frozenset[str] = frozenset()
    """Which of "variance", "error", "spread", "horizon" and "random" `compute` uses.

    A column of `Candidates` that is not named is not filled in.
    """

    @property
    def has_state(self) -> bool:
        return self.state_layout != NO_STATE
