"""Binding a policy to link costs: which policies qualify, and what `auto` means for links."""

from dataclasses import replace
from math import exp, inf, log, sqrt

from optimist.errors import OptimistError
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.builtin.auto import auto
from optimist.policies.decorators import policy
from optimist.policies.forgetting.cusum import CUSUM_DETECTOR
from optimist.policies.parameters import COMMON_PARAMETERS
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import ProblemSpec


@policy(name="auto", rewards="non-negative")
def _relative_cost_bound(mean: float, pulls: float, variance: float, t: float) -> float:
    """A bound proportional to the link's mean cost, so expensive links do not widen cheap ones.

    `mean` is the negated mean cost. Because costs are non-negative, m exp(-kl_radius) is the KL
    lower bound of a link that has always cost m; the square root adds the usual variance term.
    The radius is half of KL-UCB+'s, because a path sums the confidence widths of all its links.
    """
    kl_radius = log(max(1.0, t / pulls)) / (2 * pulls)
    return mean * exp(-kl_radius + sqrt(2 * variance * kl_radius) / mean) if mean < 0 else 0.0


def bind_link_policy(
    link_policy: Policy, link_count: int, horizon: int | None = None, max_cost: float = inf
) -> BoundPolicy:
    """Bind `link_policy` to costs in [0, `max_cost`]. `horizon` counts link traversals."""
    problem_spec = ProblemSpec(link_count, horizon, 0.0, max_cost, minimize=True)
    if link_policy.function is auto.function:
        options = {
            name: value for name, value in link_policy.given.items() if name in COMMON_PARAMETERS
        }
        bound_policy = _relative_cost_bound(**options).bind(problem_spec)
        if bound_policy.forgets:
            return bound_policy
        return replace(bound_policy, forgetting=CUSUM_DETECTOR)
    try:
        bound_policy = link_policy.bind(problem_spec)
    except OptimistError as error:
        if "range" not in str(error):
            raise
        raise OptimistError(f"{error} A router's reward range is 0 to its max_cost.") from None
    inputs = bound_policy.inputs
    if "mean" not in inputs or not inputs.isdisjoint(("best_mean", "coin")):
        raise OptimistError(
            f"Policy {link_policy.name} ranks arms without bounding their means, so its scores "
            "cannot be added along a path. Use auto, or another confidence bound such as kl-ucb "
            "or ucb1."
        )
    return bound_policy
