from math import log, sqrt

from optimist import checks
from optimist.policies.decorators import family, policy
from optimist.policies.formula import get_forced_index
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import ProblemSpec


def _compute_budget(pulls: float, t: float, arms: float, known_horizon: float) -> float:
    """Return the divergence that an arm's bound allows. It falls as the arm uses up its share."""
    effective_horizon = known_horizon / 6 if t <= known_horizon else 0.6 * (t + 1000)
    return log(1 + effective_horizon / (arms * pulls)) / pulls


@policy(rewards="unit", monotone=True)
def _bounded(
    mean: float, pulls: float, variance: float, t: float, arms: float, known_horizon: float = 0
) -> float:
    budget, headroom = _compute_budget(pulls, t, arms, known_horizon), max(1 - mean, 1e-50)
    odds = variance / (
        headroom * headroom
    )  # m / (1 - m) for rewards of 0 or 1; less for any others
    z = sqrt(2 * budget * (odds + 1 / pulls)) + budget * (2 + odds) / 3
    return 1 - headroom * (8 / (8 + z)) ** 8  # approximates exp(-z), which would not vectorise


@policy(monotone=True)
def _unbounded(
    mean: float,
    pulls: float,
    variance: float,
    t: float,
    arms: float,
    spread: float,
    known_horizon: float = 0,
) -> float:
    # An arm that has only ever paid one amount may hide a rare reward far beyond any seen so far.
    if spread == 0 or (variance == 0 and pulls * arms < 4 * sqrt(t)):
        return get_forced_index(pulls)
    budget = _compute_budget(pulls, t, arms, known_horizon)
    return mean + sqrt(2 * budget * (variance + spread * spread * budget / 4))


@family(anytime=checks.parse_flag)
def auto(problem_spec: ProblemSpec, anytime: bool = False) -> Policy:
    """a variance-aware upper bound that explores no more than the horizon can repay"""
    formula = _bounded if problem_spec.is_bounded else _unbounded
    return formula(known_horizon=0 if anytime else problem_spec.horizon or 0)
