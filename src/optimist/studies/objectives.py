"""The objectives of `tune`: statistics of the regret over runs, with their standard errors."""

import re
from dataclasses import dataclass
from math import nan, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.errors import OptimistError
from optimist.maths import risk


class Estimate(NamedTuple):
    value: float
    standard_error: float


@dataclass(frozen=True)
class Objective:
    name: str
    """`mean`, or `var` or `cvar` followed by a percentage."""
    kind: str
    """`name` without the percentage."""
    level: float
    """The percentage as a fraction; 0 for `mean`."""

    @classmethod
    def from_name(cls, text: str) -> Objective:
        name = str(text).strip().lower()
        if name == "mean":
            return cls(name, name, 0.0)
        if match := re.fullmatch(r"(c?var)([1-9]\d(?:\.\d+)?)", name):
            return cls(name, match[1], float(match[2]) / 100)
        raise OptimistError(
            f"objective must be mean, var95 or cvar95 (or another percentage), not {text!r}."
        )

    def __str__(self) -> str:
        label = {"mean": "mean regret", "var": "VaR", "cvar": "CVaR"}[self.kind]
        return f"{label} {100 * self.level:g}" if self.level else label

    def compute_estimate(self, regret: NDArray[np.float64]) -> Estimate:
        """Estimate the objective from `regret`, which has one element for each run."""
        level, run_count = self.level, len(regret)
        if self.kind == "mean":
            return Estimate(float(regret.mean()), risk.standard_error(regret))
        quantile = risk.value_at_risk(regret, level)
        if self.kind == "cvar":
            standard_error = risk.standard_error(np.maximum(regret - quantile, 0)) / (1 - level)
            return Estimate(risk.conditional_value_at_risk(regret, level), standard_error)
        # The rank of a quantile is binomial. A window of two standard deviations on each side
        # detects a nearby jump in regret, such as that between the runs that abandon the best arm
        # and the others.
        radius = 2 * sqrt(level * (1 - level) / run_count)
        low, high = np.quantile(regret, np.clip([level - radius, level + radius], 0, 1))
        return Estimate(quantile, float(high - low) / 4 if run_count > 1 else nan)
