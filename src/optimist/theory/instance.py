"""A problem instance as the theorems assume it: fixed arms with i.i.d. rewards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from optimist.environments.arms.families import Arm, Normal
from optimist.environments.problem import FAMILY_INDEX, HIGH, LOW, MEAN, VARIANCE, Problem
from optimist.policies.problem_spec import ProblemSpec
from optimist.theory.conditions import require_condition, require_iid_rewards

type FloatArray = NDArray[np.float64]


def compute_hoeffding_width(problem: Problem, problem_spec: ProblemSpec) -> float:
    """Return a range width with which every arm obeys Hoeffding's inequality; inf if none."""
    if problem_spec.is_bounded:
        return problem_spec.high - problem_spec.low
    table = problem.get_segment_tables()[0]
    is_normal_family = np.array([family is Normal for family in problem.families])
    is_normal = is_normal_family[table[:, FAMILY_INDEX].astype(int)]
    widths = np.where(is_normal, 2 * np.sqrt(table[:, VARIANCE]), table[:, HIGH] - table[:, LOW])
    return float(widths.max()) or 1.0


@dataclass(frozen=True)
class StationaryInstance:
    """`gaps`, `means` and `variances` have one entry for each of `suboptimal_arms`.

    Construction raises `InapplicableTheoremError` unless the arms meet that assumption.
    """

    problem: Problem
    problem_spec: ProblemSpec

    def __post_init__(self) -> None:
        require_condition(self.problem.random is None, "the arms are drawn afresh for each run")
        require_iid_rewards(self.problem)

    @cached_property
    def _arm_table(self) -> FloatArray:
        table: FloatArray = self.problem.get_segment_tables()[0]
        return table

    @cached_property
    def best_mean(self) -> float:
        means = self._arm_table[:, MEAN]
        return float(means.min() if self.problem_spec.minimize else means.max())

    @cached_property
    def suboptimal_arms(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._arm_table[:, MEAN] != self.best_mean)

    @cached_property
    def means(self) -> FloatArray:
        return self._arm_table[:, MEAN].take(self.suboptimal_arms)

    @cached_property
    def variances(self) -> FloatArray:
        return self._arm_table[:, VARIANCE].take(self.suboptimal_arms)

    @cached_property
    def gaps(self) -> FloatArray:
        return np.abs(self.best_mean - self.means)

    @cached_property
    def hoeffding_width(self) -> float:
        return compute_hoeffding_width(self.problem, self.problem_spec)

    def has_only_family(self, family: type[Arm]) -> bool:
        return self.problem.families == [family]
