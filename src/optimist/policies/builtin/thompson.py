from math import log, sqrt

from optimist.maths import draws
from optimist.policies.decorators import family, policy
from optimist.policies.formula import get_forced_index
from optimist.policies.parameters import make_choice_parser
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import ProblemSpec


@policy(rewards="unit", plays_first=False)
def _bernoulli(mean: float, pulls: float, random: int) -> float:
    return draws.beta(random, 1 + mean * pulls, 1 + (1 - mean) * pulls)


@policy
def _normal(mean: float, pulls: float, variance: float, t: float, random: int) -> float:
    # Discrete rewards can show no variance at first, which would freeze the arm for good.
    if pulls < 4 or (variance == 0 and pulls < 8 * log(t)):
        return get_forced_index(pulls)
    return mean + sqrt(variance / (pulls - 2)) * draws.student(random, pulls - 2)


@family(family=make_choice_parser("bernoulli", "normal"))
def thompson(problem_spec: ProblemSpec, family: str = "bernoulli") -> Policy:
    """a draw from Beta(1 + S, 1 + N - S), or m + sqrt(V / (N - 2)) Student(N - 2)

    Thompson 1933. A reward between the ends of the range counts as a fraction of a success. The
    normal form, for unknown variance, uses Honda and Takemura's optimal prior (2014).
    """
    return _bernoulli if family == "bernoulli" else _normal
