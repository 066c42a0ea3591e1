from math import log, sqrt

from optimist.policies.decorators import policy
from optimist.policies.parameters import parse_non_negative


@policy(rewards="bounded", monotone=True, zeta=parse_non_negative, c=parse_non_negative)
def ucb_v(
    mean: float, error: float, variance: float, t: float, zeta: float = 1, c: float = 8 / 9
) -> float:
    """m + sqrt(2 V zeta ln t / N) + 3 c zeta ln t / N

    Audibert, Munos and Szepesvari 2009. The defaults are Lazaric's (2017).
    """
    budget = zeta * log(t) * error * error
    return mean + sqrt(2 * variance * budget) + 3 * c * budget
