"""Parametric reward distributions. Each draws one reward, and most draw many in bulk too."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist import checks
from optimist.errors import OptimistError
from optimist.maths import arm_stats, draws
from optimist.maths.keys import branch, uniform
from optimist.policies.problem_spec import RewardTransform

type FloatArray = NDArray[np.float64]
MAX_REWARD_MAGNITUDE = 1e100
"""The limit on a reward's absolute value, which keeps sums of squares finite."""
MIN_BULK_PULLS = 24
"""Below this count, drawing rewards one at a time is faster than a bulk draw."""


class Profile(NamedTuple):
    """An arm's moments, support and draw parameters, as engines read them."""

    mean: float
    variance: float
    low: float
    high: float
    bernstein_scale: float
    """The c in Bernstein's bound on the deviation of a sum: sqrt(2 n variance x) + c x."""
    a: float
    b: float
    """`a` and `b` are the parameters of the family's `draw_reward` and `draw_rewards`."""


class BulkDraw(NamedTuple):
    """A request for many rewards of one arm."""

    key: int
    pulls: float
    a: float
    b: float
    data: FloatArray
    reward_transform: RewardTransform
    needs_variance: bool
    """Whether the sample variance must be drawn too, and not only the sample mean."""


class Arm(ABC):
    """A distribution of rewards."""

    @property
    @abstractmethod
    def profile(self) -> Profile: ...

    @staticmethod
    @abstractmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        """Return the reward of the arm's pull number `pull_index`, counted from 0."""

    @staticmethod
    def draw_rewards(statistics: arm_stats.ArmStatistics, request: BulkDraw) -> bool:
        """Add the normalized rewards to `statistics`; return False if no bulk draw applies."""
        return False

    def __str__(self) -> str:
        values = ",".join([f"{value:.12g}" for value in vars(self).values()])
        return f"{type(self).__name__.lower()}({values})"

    def _parse_field(
        self,
        field: str,
        low: float = -MAX_REWARD_MAGNITUDE,
        high: float = MAX_REWARD_MAGNITUDE,
        allow_zero: bool = True,
    ) -> None:
        name = f"A {type(self).__name__} arm's {field}"
        value = checks.parse_number(name, getattr(self, field), low, high)
        object.__setattr__(self, field, value if allow_zero else checks.parse_positive(name, value))


_normalize = RewardTransform.normalize


def normalize_reward(reward: float, reward_transform: RewardTransform) -> float:
    """`RewardTransform.normalize` as a function, since compiled code cannot call methods."""
    return _normalize(reward_transform, reward)


@dataclass(frozen=True)
class Bernoulli(Arm):
    """1 with probability `mean`, otherwise 0."""

    mean: float

    def __post_init__(self) -> None:
        self._parse_field("mean", 0, 1)

    @property
    def profile(self) -> Profile:
        p = self.mean
        return Profile(p, p * (1 - p), float(p == 1), float(p > 0), 1 / 3, p, 0)

    @staticmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        return 1.0 if uniform(key) < a else 0.0

    @staticmethod
    def draw_rewards(statistics: arm_stats.ArmStatistics, request: BulkDraw) -> bool:
        key, pulls, a, _, _, reward_transform, _ = request
        success_count = draws.binomial(key, pulls, a)
        arm_stats.add_reward(statistics, normalize_reward(1.0, reward_transform), success_count)
        arm_stats.add_reward(
            statistics, normalize_reward(0.0, reward_transform), pulls - success_count
        )
        return True


@dataclass(frozen=True)
class Normal(Arm):
    mean: float
    sd: float = 1

    def __post_init__(self) -> None:
        self._parse_field("mean")
        self._parse_field("sd", 0)

    @property
    def profile(self) -> Profile:
        return Profile(self.mean, self.sd**2, -inf, inf, 0, self.mean, self.sd)

    @staticmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        return a + b * draws.normal(key)

    @staticmethod
    def draw_rewards(statistics: arm_stats.ArmStatistics, request: BulkDraw) -> bool:
        key, pulls, a, b, _, reward_transform, needs_variance = request
        mean = a + b * draws.normal(key) / sqrt(pulls)
        chi_squared = draws.chi_squared(branch(key, 5), pulls - 1) if needs_variance else 0.0
        arm_stats.add_aggregate(
            statistics,
            pulls,
            normalize_reward(mean, reward_transform),
            (b / reward_transform.step) ** 2 * chi_squared / pulls,
        )
        return True


@dataclass(frozen=True)
class Beta(Arm):
    a: float
    b: float

    def __post_init__(self) -> None:
        self._parse_field("a", 0, allow_zero=False)
        self._parse_field("b", 0, allow_zero=False)

    @property
    def profile(self) -> Profile:
        mean = self.a / (self.a + self.b)
        return Profile(mean, mean * (1 - mean) / (self.a + self.b + 1), 0, 1, 1 / 3, self.a, self.b)

    @staticmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        return draws.any_beta(key, a, b)


@dataclass(frozen=True)
class Uniform(Arm):
    low: float = 0
    high: float = 1

    def __post_init__(self) -> None:
        self._parse_field("low")
        self._parse_field("high", self.low)

    @property
    def profile(self) -> Profile:
        low, width = self.low, self.high - self.low
        return Profile(low + width / 2, width**2 / 12, low, self.high, width / 6, low, width)

    @staticmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        return a + b * uniform(key)

    @staticmethod
    def draw_rewards(statistics: arm_stats.ArmStatistics, request: BulkDraw) -> bool:
        key, pulls, a, b, _, reward_transform, needs_variance = request
        if needs_variance or pulls < 4000:
            return False
        total = 0.5 * pulls
        for digit in range(52):  # the binary digits of a uniform are independent Bernoulli(0.5)
            total = (total + draws.binomial(branch(key, digit), pulls, 0.5)) / 2
        mean = a + b * total / pulls
        arm_stats.add_reward(statistics, normalize_reward(mean, reward_transform), pulls)
        return True


@dataclass(frozen=True)
class Poisson(Arm):
    mean: float

    def __post_init__(self) -> None:
        self._parse_field("mean", 0, 1e12)

    @property
    def profile(self) -> Profile:
        return Profile(self.mean, self.mean, 0, inf, 1 / 3, self.mean, 0)

    @staticmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        return draws.poisson(key, a)

    @staticmethod
    def draw_rewards(statistics: arm_stats.ArmStatistics, request: BulkDraw) -> bool:
        key, pulls, a, _, _, reward_transform, needs_variance = request
        if needs_variance or a * pulls > 2.0**52:
            return False
        mean = draws.poisson(key, a * pulls) / pulls
        arm_stats.add_reward(statistics, normalize_reward(mean, reward_transform), pulls)
        return True


@dataclass(frozen=True)
class Exponential(Arm):
    """Parametrized by its mean, not its rate."""

    mean: float

    def __post_init__(self) -> None:
        self._parse_field("mean", 0, allow_zero=False)

    @property
    def profile(self) -> Profile:
        return Profile(self.mean, self.mean**2, 0, inf, self.mean, self.mean, 0)

    @staticmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        return a * draws.exponential(key)

    @staticmethod
    def draw_rewards(statistics: arm_stats.ArmStatistics, request: BulkDraw) -> bool:
        key, pulls, a, _, _, reward_transform, needs_variance = request
        if needs_variance:
            return False
        mean = a * draws.gamma(key, pulls) / pulls
        arm_stats.add_reward(statistics, normalize_reward(mean, reward_transform), pulls)
        return True


def coerce_arm(value: Arm | float | str) -> Arm:
    """Return `value` if it is an arm, and otherwise a Bernoulli arm with that mean."""
    if isinstance(value, Arm):
        return value
    try:
        return Bernoulli(value)  # type: ignore[arg-type]  # it parses a string
    except OptimistError as error:
        raise OptimistError(
            f"{error} For other rewards use a family, such as normal(1.2,1)."
        ) from None
