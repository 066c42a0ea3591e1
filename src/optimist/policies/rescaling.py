"""Converting stored statistics when an edited policy asks for another reward transform."""

from collections.abc import Iterable

from optimist.maths.arm_stats import ORIGIN, SUM, SUM_OF_SQUARES, ArmStatistics
from optimist.policies.algorithm import Floats
from optimist.policies.forgetting.strategies import ForgettingStrategy
from optimist.policies.problem_spec import RewardTransform


def rescale_state(
    statistics: Iterable[ArmStatistics],
    policy_state: Floats,
    forgetting: ForgettingStrategy,
    old: RewardTransform,
    new: RewardTransform,
) -> None:
    """Convert `statistics`, and the rewards in `policy_state`, from `old` to `new` in place."""
    for row in statistics:
        row[ORIGIN] = new.normalize(old.denormalize(row[ORIGIN]))
        row[SUM] *= old.step / new.step
        row[SUM_OF_SQUARES] *= (old.step / new.step) ** 2
    rewards = map(old.denormalize, policy_state[forgetting.reward_slice])
    policy_state[forgetting.reward_slice] = list(map(new.normalize, rewards))
