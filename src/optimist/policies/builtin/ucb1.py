from math import log, sqrt

from optimist.policies.decorators import policy
from optimist.policies.parameters import parse_non_negative


@policy(rewards="bounded", monotone=True, beta=parse_non_negative)
def ucb1(mean: float, error: float, t: float, beta: float = 1) -> float:
    """m + beta sqrt(2 ln t / N)

    Auer, Cesa-Bianchi and Fischer 2002.

    >>> round(ucb1.function(mean=0.4, error=1 / sqrt(5), t=50), 4)
    1.6509
    """
    return mean + beta * sqrt(2 * log(t)) * error
