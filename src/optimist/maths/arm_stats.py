"""An arm's sufficient statistics: four floats, in a list or in a row of an array.

The sums are of deviations from the arm's first reward, its origin. That avoids cancellation in the
variance when rewards are large. Unlike a running mean, it is also exact for whole numbers, so arms
with the same rewards in any order tie exactly.
"""

from typing import Any, NamedTuple

type ArmStatistics = Any
"""A list of four floats, or a NumPy view of them."""

PULLS, ORIGIN, SUM, SUM_OF_SQUARES = 0, 1, 2, 3
FIELD_COUNT = 4


class Totals(NamedTuple):
    """Summary statistics of an arm's past rewards, in the user's units."""

    pulls: float
    mean: float
    variance: float
    """The population variance, whose divisor is `pulls`."""
    lowest: float | None = None
    highest: float | None = None


def create_empty() -> list[float]:
    return [0.0] * FIELD_COUNT


def add_reward(statistics: ArmStatistics, reward: float, weight: float = 1.0) -> None:
    """Add `reward` with a weight, which counts as that many pulls; a weight of -1 removes it."""
    origin = reward if statistics[PULLS] == 0 else statistics[ORIGIN]
    deviation = reward - origin
    statistics[PULLS] += weight
    statistics[ORIGIN] = origin
    statistics[SUM] += weight * deviation
    statistics[SUM_OF_SQUARES] += weight * deviation * deviation


def add_aggregate(statistics: ArmStatistics, pulls: float, mean: float, variance: float) -> None:
    """Add `pulls` rewards that have the given mean and population variance."""
    add_reward(statistics, mean, pulls)
    statistics[SUM_OF_SQUARES] += pulls * variance


def scale_weight(statistics: ArmStatistics, factor: float) -> None:
    """Multiply the weight of every reward added so far by `factor`."""
    statistics[PULLS] *= factor
    statistics[SUM] *= factor
    statistics[SUM_OF_SQUARES] *= factor


def get_total(statistics: ArmStatistics) -> float:
    total: float = statistics[ORIGIN] * statistics[PULLS] + statistics[SUM]
    return total


def get_mean(statistics: ArmStatistics) -> float:
    """Return the mean reward, or 0 if there are no pulls."""
    pulls: float = statistics[PULLS]
    return get_total(statistics) / pulls if pulls > 0 else 0.0


def get_variance(statistics: ArmStatistics) -> float:
    """Return the population variance, whose divisor is the number of pulls."""
    pulls: float = statistics[PULLS]
    scaled_variance: float = pulls * statistics[SUM_OF_SQUARES] - statistics[SUM] * statistics[SUM]
    return scaled_variance / (pulls * pulls) if scaled_variance > 0 else 0.0
