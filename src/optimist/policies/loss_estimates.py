"""The state of an adversarial algorithm: each arm's importance-weighted cumulative loss.

A reward's loss is 1 - reward. It is divided by the probability that its arm had when it was chosen,
not by the current one, so the estimates stay unbiased when rewards are delayed.
"""

from math import inf

from optimist.policies.algorithm import Candidates, Floats, StateLayout
from optimist.policies.decorators import algorithm

_TOTAL_LOSS, _MIN_EXCESS, _IS_MIN_EXCESS_STALE = 0, 1, 2
"""The shared items. The total is the unweighted loss of all rewards, on all arms."""
_LOSS, _EXCESS = 0, 1
"""An arm's items. The excess is its loss less the total, as of its last reward."""
_SHARED_SIZE, _ARM_SIZE = 3, 2
STATE_LAYOUT = StateLayout(_SHARED_SIZE, _ARM_SIZE)

_MIN_PROBABILITY = 2.0**-53
"""A less probable arm is drawn only through rounding, and its weight could overflow."""


def _get_row(arm: int) -> int:
    return _SHARED_SIZE + _ARM_SIZE * arm


def init_loss(policy_state: Floats, arm: int) -> None:
    """Start `arm` from the lowest cumulative loss of the existing arms.

    Each of those is first charged the total loss since its last reward. Otherwise a retired arm,
    whose loss has stopped growing, would give the new arm all the traffic.
    """
    if policy_state[_IS_MIN_EXCESS_STALE]:  # one scan serves any number of new arms
        min_excess = inf
        for other_arm in range(arm):
            min_excess = min(min_excess, policy_state[_get_row(other_arm) + _EXCESS])
        policy_state[_MIN_EXCESS], policy_state[_IS_MIN_EXCESS_STALE] = min_excess, 0.0
    row = _get_row(arm)
    policy_state[row + _EXCESS] = policy_state[_MIN_EXCESS]
    policy_state[row + _LOSS] = policy_state[_TOTAL_LOSS] + policy_state[_MIN_EXCESS]


def add_loss(
    policy_state: Floats, arm: int, reward: float, probability: float, parameters: tuple[float, ...]
) -> None:
    row, loss = _get_row(arm), 1 - reward
    policy_state[_TOTAL_LOSS] += loss
    policy_state[row + _LOSS] += loss / max(probability, _MIN_PROBABILITY)
    policy_state[row + _EXCESS] = policy_state[row + _LOSS] - policy_state[_TOTAL_LOSS]
    policy_state[_IS_MIN_EXCESS_STALE] = 1.0


def write_loss_gaps(candidates: Candidates, policy_state: Floats, gaps: Floats) -> None:
    """Write each candidate's cumulative loss, less the lowest among the candidates, to `gaps`."""
    min_loss = inf
    for index in range(len(candidates.arms)):
        gaps[index] = policy_state[_get_row(candidates.arms[index]) + _LOSS]
        min_loss = min(min_loss, gaps[index])
    for index in range(len(candidates.arms)):
        gaps[index] -= min_loss


adversarial_algorithm = algorithm(
    rewards="unit",
    yields_probabilities=True,
    needs_probability=True,
    state_layout=STATE_LAYOUT,
    init_state=init_loss,
    update_state=add_loss,
)
"""Makes a policy from a function that turns the cumulative losses into probabilities."""
