"""The property that lets engines skip work, and a check of it.

A monotone index is not random, and
- never falls as `mean`, `variance` or `t` rises, nor rises with `best_mean` or `arms`;
- never rises with `pulls`, once the mean is lowered by `get_prior_allowance`.

It may be higher at a variance of exactly 0 than just above, to force arms that show no scale yet.
"""

from itertools import product

from optimist.errors import OptimistError
from optimist.policies.bound_policy import BoundPolicy

_MEANS = (0.0, 0.01, 0.3, 0.5, 0.9, 0.99, 1.0)
_JUST_ABOVE_ZERO = 1e-300
_VARIANCES = (_JUST_ABOVE_ZERO, 0.003, 0.25)
_PULLS = (1.0, 2.0, 5.0, 30.0, 1e3, 1e6, 1e9)
_GROWTH_FACTORS = (1.01, 1.5, 20.0)


def get_prior_allowance(pulls: float, later_pulls: float) -> float:
    """Return how far a prior worth one pull can raise a mean in [0, 1] as its weight falls."""
    return 1 / pulls - 1 / later_pulls


def get_min_variance(variance: float, pulls: float, later_pulls: float) -> float:
    """Return the lowest variance after more pulls: the sum of squared deviations cannot fall."""
    return max(_JUST_ABOVE_ZERO, variance * pulls / later_pulls)


def check_monotone(bound_policy: BoundPolicy) -> None:
    """Raise if a policy that is declared monotone is not, on a grid of cases."""
    if bound_policy.is_random:
        raise OptimistError(f"{bound_policy.name} is random, so it cannot be declared monotone.")
    score, (arm_count, *other_parameters) = bound_policy.score, bound_policy.parameters
    is_negated = bound_policy.rewards == "non-negative" and bound_policy.reward_transform.step < 0

    def compute_index(
        mean: float,
        pulls: float,
        variance: float,
        t: float,
        rival_mean: float = 0.6,
        arm_count: float = arm_count,
    ) -> float:
        parameters = arm_count, *other_parameters
        return score(mean, pulls, variance, t, max(mean, rival_mean), 1.0, 0, 0, parameters)

    for magnitude, pulls, variance, factor in product(_MEANS, _PULLS, _VARIANCES, _GROWTH_FACTORS):
        mean, more_pulls = -magnitude if is_negated else magnitude, pulls * factor // 1 + 1
        higher_mean = mean / factor if is_negated else 1 - (1 - mean) / factor
        higher_variance, adjusted_mean = variance * factor + 1e-4, mean
        if bound_policy.rewards == "unit":
            adjusted_mean = max(0.0, mean - get_prior_allowance(pulls, more_pulls))
        for t in (more_pulls + 1, more_pulls * 1e3):
            case = mean, pulls, variance, t
            try:
                index = compute_index(*case)
                margins = {
                    "falls as mean rises": compute_index(higher_mean, pulls, variance, t) - index,
                    "falls as variance rises": compute_index(mean, pulls, higher_variance, t)
                    - index,
                    "falls as t rises": compute_index(mean, pulls, variance, t * factor) - index,
                    "rises with best_mean": index - compute_index(*case, rival_mean=0.7),
                    "rises with arms": index - compute_index(*case, arm_count=2 * arm_count),
                    "rises with pulls": index
                    - compute_index(adjusted_mean, more_pulls, variance, t),
                }
            except ArithmeticError, ValueError:
                continue  # outside the formula's domain; an engine that gets there reports it
            for violation, margin in margins.items():
                if margin < -1e-9 * max(1.0, abs(index)):
                    raise OptimistError(
                        f"{bound_policy.name} is declared monotone, but its index {violation} at "
                        f"mean={mean:g}, pulls={pulls:g}, variance={variance:g}, t={t:g}. "
                        "Leave monotone out."
                    )
