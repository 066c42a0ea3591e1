"""`bounds`: the regret bounds for a problem, with no simulation."""

from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

from optimist.environments.problem import ArmsLike, Problem, parse_horizon
from optimist.policies.catalogue import Policies, resolve_policies
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import ProblemSpec
from optimist.report.base_result import BaseResult
from optimist.theory.bounds_summary import compute_bounds
from optimist.theory.instance import compute_hoeffding_width


@dataclass(frozen=True, repr=False, eq=False)
class Bounds(BaseResult):
    view = "bounds"

    problem: Problem
    problem_spec: ProblemSpec
    policies: dict[str, Policy]
    horizon: int
    theory: dict[str, Any]
    """As `Result.theory`, with a `pulls_bound` for each arm."""

    @property
    def results(self) -> list[dict[str, Any]]:
        return [{"policy": label, **fields} for label, fields in self.theory["policies"].items()]

    def compute_theory(self, horizon: int) -> dict[str, Any]:
        """Return `theory` for another `horizon`, without `pulls_bound`."""
        problem_spec = replace(self.problem_spec, horizon=horizon)
        return compute_bounds(self.problem, problem_spec, self.policies, horizon)

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {key: value for key, value in result.items() if key != "pulls_bound"}
            for result in self.results
        ]

    def to_dict(self) -> dict[str, Any]:
        settings = {
            "arms": self.problem.to_notation(),
            "names": self.problem.names,
            "horizon": self.horizon,
            "minimize": self.problem_spec.minimize,
        }
        problem_bounds = {key: value for key, value in self.theory.items() if key != "policies"}
        return {"settings": settings, "results": self.results, **problem_bounds}


def bounds(
    arms: ArmsLike,
    policies: Policies | None = None,
    horizon: int | float | str | None = None,
    *,
    minimize: bool = False,
    reward_range: tuple[float, float] | str | None = None,
) -> Bounds:
    """Return upper bounds on each policy's expected regret and pulls, and the lower bounds.

    Args:
        policies: Specs or policies, or a mapping from labels to them. The default is every
            built-in policy that has a theorem for these rewards, with parameters that satisfy it.
        horizon: By default 10,000, or the length of a `RewardTable`.
    """
    horizon = parse_horizon(horizon, arms)
    problem = Problem(arms, horizon)
    problem_spec = problem.make_spec(horizon, minimize, reward_range)
    if policies is None:
        policies = _get_default_specs(problem, problem_spec)
    policy_by_label = resolve_policies(policies)
    for policy in policy_by_label.values():
        policy.bind(problem_spec)  # raises if the policy does not accept these rewards
    theory = compute_bounds(problem, problem_spec, policy_by_label, horizon, include_pulls=True)
    return Bounds(problem, problem_spec, policy_by_label, horizon, theory)


def _get_default_specs(problem: Problem, problem_spec: ProblemSpec) -> list[str]:
    if problem_spec.is_bounded:
        return [
            "ucb1",
            "ucb:rho=1.5",
            "ucb:delta=1/n^2",
            "ucb-v:zeta=1.2,c=1",
            "kl-ucb:c=3",
            "moss",
        ]
    family = problem.families[0].__name__.lower()
    if family in ("poisson", "exponential") and problem_spec.low >= 0:
        return [f"kl-ucb:family={family},c=3"]
    specs = ["ucb1-normal", "kl-ucb:family=normal,c=3"]
    width = compute_hoeffding_width(problem, problem_spec)
    if isfinite(width):
        scale = repr(width).removesuffix(".0")
        specs += [
            f"ucb1:scale={scale}",
            f"ucb:rho=1.5,scale={scale}",
            f"ucb:delta=1/n^2,scale={scale}",
            f"moss:scale={scale}",
        ]
    return specs
