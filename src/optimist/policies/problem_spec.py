"""What a policy knows of a problem, and the transform from the user's rewards to its own.

Higher normalized rewards are always better, so `minimize` needs no formula of its own.
"""

from dataclasses import dataclass
from math import inf, isfinite
from typing import Literal, NamedTuple

from optimist import checks
from optimist.errors import OptimistError

RewardKind = Literal["unit", "bounded", "known-sd", "non-negative", "any"]
"""What a policy assumes of its normalized rewards.

unit: they lie in [0, 1].  bounded: their range has width 1, or `scale` says what counts as 1.
known-sd: their standard deviation is at most 1.  non-negative, any: they are the rewards as given.
"""


@dataclass(frozen=True)
class ProblemSpec:
    """What a policy may know about a problem before it starts."""

    arm_count: int
    horizon: int | None = None
    low: float = -inf
    high: float = inf
    minimize: bool = False
    sd: float | None = None
    """The largest standard deviation of any arm, where it is known."""
    floor: float = 0.0
    """The minimum probability of each arm in every decision."""

    @property
    def is_bounded(self) -> bool:
        return isfinite(self.high - self.low)


class RewardTransform(NamedTuple):
    """A reward is `zero + normalized_reward * step`. The step is negative if lower is better."""

    zero: float
    step: float

    def normalize(self, reward: float) -> float:
        return (reward - self.zero) / self.step

    def denormalize(self, normalized_reward: float) -> float:
        return self.zero + normalized_reward * self.step


def make_reward_transform(
    policy_name: str, rewards: RewardKind, scale: float | None, problem_spec: ProblemSpec
) -> RewardTransform:
    """Return the transform that gives a policy the `rewards` it assumes, or raise if none can."""
    low, high = problem_spec.low, problem_spec.high
    sign, width = -1.0 if problem_spec.minimize else 1.0, high - low
    if rewards == "non-negative" and low < 0:
        raise OptimistError(
            f"{policy_name} needs rewards known not to be negative. Use auto instead."
        )
    if rewards in ("non-negative", "any"):
        return RewardTransform(0.0, sign * (scale or 1.0))
    if rewards == "unit" and scale is not None and scale < width:
        raise OptimistError(
            f"{policy_name} needs every reward to lie within its scale of {scale:g}, but they run "
            f"from {low:g} to {high:g}. Leave scale out, or use auto or ucb1."
        )
    step = scale or ((problem_spec.sd or width / 2) if rewards == "known-sd" else width)
    if not isfinite(step):
        remedy = "a reward range" if rewards == "unit" else "a reward range or a scale (scale=1)"
        raise OptimistError(
            f"{policy_name} needs bounded rewards, and these have no bounds. Use a policy that "
            f"learns the scale (auto, ucb1-normal or thompson:family=normal), or give {remedy}."
        )
    worst_reward = high if problem_spec.minimize else low
    return RewardTransform(worst_reward if problem_spec.is_bounded else 0.0, sign * step)


def parse_floor(value: object) -> float:
    return checks.parse_number("floor", value, 0, 1)


def check_floor(floor: float, arm_count: int) -> None:
    if floor * arm_count > 1 + 1e-9:
        raise OptimistError(
            f"A floor of {floor:g} for each of {arm_count:,} arms is more than 100%."
        )
