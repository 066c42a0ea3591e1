"""All regret bounds for a set of policies on one problem, as a JSON-compatible dict."""

from collections.abc import Callable, Mapping
from math import log
from typing import Any, NamedTuple

from optimist.environments.problem import Problem
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import ProblemSpec
from optimist.theory.conditions import InapplicableTheoremError, require_condition
from optimist.theory.instance import StationaryInstance
from optimist.theory.lower_bounds import compute_lai_robbins_rate, compute_minimax_bound
from optimist.theory.upper_bounds import compute_upper_bound


class _ValueOrReason[Value](NamedTuple):
    value: Value | None
    reason: str | None
    """The condition that failed, if `value` is None."""


def _try_compute[Value](compute: Callable[..., Value], *arguments: object) -> _ValueOrReason[Value]:
    try:
        return _ValueOrReason(compute(*arguments), None)
    except InapplicableTheoremError as error:
        return _ValueOrReason(None, str(error))


def compute_bounds(
    problem: Problem,
    problem_spec: ProblemSpec,
    policies: Mapping[str, Policy],
    horizon: int,
    immediate_rewards: bool = True,
    include_pulls: bool = False,
) -> dict[str, Any]:
    """Return every bound. One that does not apply is None, and its `reason` names the condition.

    Args:
        immediate_rewards: Whether each reward arrives before the next decision.
        include_pulls: Whether to add `pulls_bound`, a bound for each arm (None for a best arm).
    """
    instance, instance_reason = _try_compute(StationaryInstance, problem, problem_spec)

    def apply_theorem[Value](
        compute: Callable[..., Value], *arguments: object
    ) -> _ValueOrReason[Value]:
        if instance is None:
            return _ValueOrReason(None, instance_reason)
        return _try_compute(compute, instance, *arguments)

    def compute_policy_fields(instance: StationaryInstance, policy: Policy) -> dict[str, Any]:
        bound = compute_upper_bound(instance, policy, horizon)
        require_condition(
            immediate_rewards, "its theorem does not allow delayed or batched rewards"
        )
        require_condition(not problem_spec.floor, "its theorem does not allow a floor")
        fields: dict[str, Any] = {
            "upper_bound": bound.regret,
            "gap_free_bound": bound.gap_free_regret,
            "theorem": bound.theorem,
        }
        if include_pulls:
            bound_by_arm = dict(
                zip(instance.suboptimal_arms.tolist(), bound.expected_pulls.tolist(), strict=True)
            )
            fields["pulls_bound"] = [bound_by_arm.get(arm) for arm in range(problem_spec.arm_count)]
        return fields

    null_fields = dict.fromkeys(["upper_bound", "gap_free_bound", "theorem"])
    if include_pulls:
        null_fields["pulls_bound"] = None
    upper_bounds = {}
    for label, policy in policies.items():
        fields, reason = apply_theorem(compute_policy_fields, policy)
        upper_bounds[label] = {**(fields or null_fields), "reason": reason}
    rate, rate_reason = apply_theorem(compute_lai_robbins_rate)
    minimax_regret, minimax_reason = apply_theorem(compute_minimax_bound, horizon)
    largest_regret = None if instance is None else horizon * float(instance.gaps.max(initial=0))
    return {
        "policies": upper_bounds,
        "largest_regret": largest_regret,
        "lai_robbins": {
            "rate": rate,
            "regret": None if rate is None else rate * log(horizon),
            "reason": rate_reason,
        },
        "minimax": {"regret": minimax_regret, "reason": minimax_reason},
    }
