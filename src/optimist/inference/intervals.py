"""`interval`: confidence intervals for one arm's mean, by each of the classic inequalities."""

from dataclasses import dataclass, replace
from math import inf, isfinite, log, sqrt
from typing import Any, NamedTuple

from optimist import checks
from optimist.errors import OptimistError, make_unknown_name_error
from optimist.inference.evidence import assess_evidence
from optimist.maths import arm_stats
from optimist.maths.divergence import kl_lower, kl_upper
from optimist.report.base_result import BaseResult


class Interval(NamedTuple):
    lower: float
    upper: float


@dataclass(frozen=True, repr=False)
class Intervals(BaseResult):
    """Intervals for one mean, by method.

    `lower` and `upper` are those of the confidence sequence, which stays valid under peeking.
    """

    view = "intervals"

    mean: float
    pulls: int
    variance: float
    confidence: float
    low: float
    high: float

    @property
    def methods(self) -> list[str]:
        if isfinite(self.high - self.low):
            return ["sequence", "hoeffding", "bernstein", "kl"]
        return ["sequence"]

    @property
    def lower(self) -> float:
        return self["sequence"].lower

    @property
    def upper(self) -> float:
        return self["sequence"].upper

    def with_pulls(self, pulls: int) -> Intervals:
        """Return the intervals for the same mean and variance from a sample of size `pulls`."""
        return replace(self, pulls=checks.parse_count("pulls", pulls))

    def __getitem__(self, method: str) -> Interval:
        if method not in self.methods:
            raise make_unknown_name_error("method", method, self.methods)
        if method == "sequence":
            arm_statistics = arm_stats.create_empty()
            arm_stats.add_aggregate(arm_statistics, self.pulls, self.mean, self.variance)
            evidence = assess_evidence([arm_statistics], self.low, self.high, self.confidence)
            return Interval(evidence.lower[0], evidence.upper[0])
        width, error_probability = self.high - self.low, 1 - self.confidence
        level_per_pull = log((3 if method == "bernstein" else 2) / error_probability) / self.pulls
        if method == "kl":
            normalized_mean = (self.mean - self.low) / width
            return Interval(
                self.low + width * kl_lower(normalized_mean, level_per_pull),
                self.low + width * kl_upper(normalized_mean, level_per_pull),
            )
        if method == "hoeffding":
            radius = width * sqrt(level_per_pull / 2)
        else:
            radius = sqrt(2 * self.variance * level_per_pull) + 3 * width * level_per_pull
        return Interval(max(self.low, self.mean - radius), min(self.high, self.mean + radius))

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {"method": method, **self[method]._asdict(), "allows_peeking": method == "sequence"}
            for method in self.methods
        ]

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "lower": self.lower, "upper": self.upper, "results": self.to_rows()}


def interval(
    mean: float | str,
    pulls: int | str,
    variance: float | str | None = None,
    *,
    confidence: float | str = 0.95,
    reward_range: tuple[float, float] | str | None = (0, 1),
) -> Intervals:
    """Return confidence intervals for the true mean of `pulls` rewards with sample mean `mean`.

    >>> [round(bound, 4) for bound in interval(0.5, 200)["hoeffding"]]
    [0.404, 0.596]

    Args:
        variance: The sample variance, dividing by `pulls`. The default is the maximum that `mean`
            and `reward_range` allow.
        reward_range: The lowest and highest possible reward, or None for unbounded rewards.
    """
    low, high = (-inf, inf) if reward_range is None else checks.parse_reward_range(reward_range)
    sample_mean = checks.parse_number("mean", mean)
    if not low <= sample_mean <= high:
        raise OptimistError(
            f"mean={sample_mean:g} lies outside the reward_range {low:g} to {high:g}. "
            "Widen reward_range."
        )
    max_variance = (sample_mean - low) * (high - sample_mean)
    if variance is None and reward_range is None:
        raise OptimistError("variance is required when there is no reward_range.")
    sample_variance = (
        max_variance if variance is None else checks.parse_number("variance", variance, 0)
    )
    return Intervals(
        mean=sample_mean,
        pulls=checks.parse_count("pulls", pulls),
        # A variance that divides by pulls - 1 can exceed the maximum.
        variance=min(sample_variance, max_variance),
        confidence=checks.parse_probability("confidence", confidence),
        low=low,
        high=high,
    )
