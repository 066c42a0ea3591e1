from math import log, sqrt

from optimist.maths.divergence import exponential_upper, kl_upper, poisson_upper
from optimist.policies.decorators import family, policy
from optimist.policies.parameters import make_choice_parser, parse_non_negative
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import ProblemSpec


def _compute_exploration(t: float, c: float) -> float:
    """Return ln t + c ln ln t, held at its value for t = 3 until then."""
    if c == 0:
        return log(t)
    level = log(max(t, 3.0))
    return level + c * log(level)


@policy(rewards="unit", monotone=True)
def _bernoulli(mean: float, pulls: float, t: float, c: float = 0) -> float:
    return kl_upper(mean, _compute_exploration(t, c) / pulls)


@policy(rewards="known-sd", monotone=True)
def _normal(mean: float, error: float, t: float, c: float = 0) -> float:
    return mean + sqrt(2 * _compute_exploration(t, c)) * error


@policy(rewards="non-negative", monotone=True)
def _poisson(mean: float, pulls: float, t: float, c: float = 0) -> float:
    return poisson_upper(mean, _compute_exploration(t, c) / pulls)


@policy(rewards="non-negative", monotone=True)
def _exponential(mean: float, pulls: float, t: float, c: float = 0) -> float:
    return exponential_upper(mean, _compute_exploration(t, c) / pulls)


_FAMILIES = {member.name: member for member in (_bernoulli, _normal, _poisson, _exponential)}


@family(family=make_choice_parser(*_FAMILIES), c=parse_non_negative)
def kl_ucb(problem_spec: ProblemSpec, family: str = "bernoulli", c: float = 0) -> Policy:
    """the largest q with N d(m, q) <= ln t + c ln ln t

    Cappe, Garivier, Maillard, Munos and Stoltz 2013. d is the family's divergence; the Bernoulli
    one serves any bounded reward. For the normal family, `scale` is the standard deviation.
    """
    return _FAMILIES[family](c=c)
