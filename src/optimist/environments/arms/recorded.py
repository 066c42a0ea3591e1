"""Arms made of recorded rewards.

In their draws, `a` is the offset of the arm's `data` in `Problem.data`, and `b` counts its values.
"""

import hashlib
from functools import cached_property
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from optimist.environments.arms.families import (
    MAX_REWARD_MAGNITUDE,
    Arm,
    BulkDraw,
    FloatArray,
    Profile,
    normalize_reward,
)
from optimist.errors import OptimistError
from optimist.maths import arm_stats, draws
from optimist.maths.keys import branch, uniform


def _parse_numbers(name: str, values: ArrayLike) -> FloatArray:
    try:
        numbers = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise OptimistError(f"An arm's recorded {name} must be numbers: {error}.") from None
    if numbers.ndim != 1 or not len(numbers):
        raise OptimistError(
            f"An arm's recorded {name} must be a list of at least one number; "
            f"got shape {numbers.shape}."
        )
    invalid_indices = np.flatnonzero(~(np.abs(numbers) <= MAX_REWARD_MAGNITUDE))
    if len(invalid_indices):
        index = invalid_indices[0]
        raise OptimistError(
            f"An arm's recorded {name} must be finite and at most {MAX_REWARD_MAGNITUDE:g} in "
            f"magnitude; got {name}[{index}]={numbers[index]}."
        )
    return numbers


class RecordedArm(Arm):
    """`profile` and the digest read all of `data`, so they are cached: stages may share an arm."""

    data: FloatArray

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(self.data.tobytes()).hexdigest()[:12]

    def __repr__(self) -> str:
        return f"{type(self).__name__.lower()}({self._digest})"

    __str__ = __repr__


class Empirical(RecordedArm):
    """Resamples `rewards` with replacement, weighted by `counts` (by default, 1 each)."""

    def __init__(self, rewards: ArrayLike, counts: ArrayLike | None = None) -> None:
        values = _parse_numbers("rewards", rewards)
        weights = np.ones(len(values)) if counts is None else _parse_numbers("counts", counts)
        if len(weights) != len(values):
            raise OptimistError(
                f"Empirical needs one count for each reward; got {len(weights)} counts "
                f"for {len(values)} rewards."
            )
        if weights.min() < 0 or not weights.any():
            raise OptimistError(
                "Empirical's counts must be non-negative and not all 0; "
                f"got counts from {weights.min():g} to {weights.max():g}."
            )
        self.values, value_indices = np.unique(values[weights > 0], return_inverse=True)
        self.counts = np.bincount(value_indices, weights[weights > 0])
        self.data = np.concatenate([self.values, self.counts, *self._build_alias_table()])

    def _build_alias_table(self) -> tuple[FloatArray, FloatArray]:
        """Walker's method: slot i gives values[i] with probabilities[i], otherwise aliases[i]."""
        probabilities = (self.counts * len(self.counts) / self.counts.sum()).tolist()
        aliases = self.values.copy()
        underfull = [slot for slot, probability in enumerate(probabilities) if probability < 1]
        overfull = [slot for slot, probability in enumerate(probabilities) if probability > 1]
        while underfull and overfull:
            slot, alias_slot = underfull.pop(), overfull[-1]
            aliases[slot] = self.values[alias_slot]
            probabilities[alias_slot] -= 1 - probabilities[slot]
            if probabilities[alias_slot] < 1:
                underfull.append(overfull.pop())
        return np.array(probabilities), aliases

    @cached_property
    def profile(self) -> Profile:
        mean = float(np.average(self.values, weights=self.counts))
        variance = float(np.average((self.values - mean) ** 2, weights=self.counts))
        low, high = self.values[0], self.values[-1]
        return Profile(mean, variance, low, high, (high - low) / 3, 0, len(self.values))

    @staticmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        position, value_count = uniform(key) * b, int(b)
        slot = int(a) + int(position)
        keeps_value = position - int(position) < data[slot + 2 * value_count]
        reward: float = data[slot + (0 if keeps_value else 3 * value_count)]
        return reward

    @staticmethod
    def draw_rewards(statistics: arm_stats.ArmStatistics, request: BulkDraw) -> bool:
        key, pulls, a, b, data, reward_transform, _ = request
        if pulls < 16 * b:
            return False
        start, value_count, remaining_weight = int(a), int(b), 0.0
        end = start + value_count
        for slot in range(start, end):
            remaining_weight += data[slot + value_count]
        for slot in range(start, end):  # a multinomial, as a chain of binomials
            weight = data[slot + value_count]
            probability = min(1.0, weight / remaining_weight) if slot < end - 1 else 1.0
            count = draws.binomial(branch(key, slot - start), pulls, probability)
            arm_stats.add_reward(statistics, normalize_reward(data[slot], reward_transform), count)
            pulls, remaining_weight = pulls - count, remaining_weight - weight
        return True


class Tape(RecordedArm):
    """Gives `rewards` in order, one for each pull of this arm, and wraps around at the end."""

    def __init__(self, rewards: ArrayLike) -> None:
        self.data = _parse_numbers("rewards", rewards)

    @cached_property
    def profile(self) -> Profile:
        data = self.data
        # A tape is not random, so no Bernstein bound holds: only its extremes bound its rewards.
        return Profile(
            float(data.mean()), float(data.var()), data.min(), data.max(), inf, 0, len(data)
        )

    @staticmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        reward: float = data[int(a) + pull_index % int(b)]
        return reward
