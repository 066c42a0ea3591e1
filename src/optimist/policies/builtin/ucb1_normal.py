from math import log, sqrt

from optimist.policies.decorators import policy
from optimist.policies.formula import get_forced_index


@policy(monotone=True)
def ucb1_normal(mean: float, pulls: float, variance: float, t: float) -> float:
    """m + sqrt(16 V ln t / (N - 1)), after forcing N up to 8 ln(t + 1)

    Auer, Cesa-Bianchi and Fischer 2002, for normal rewards of unknown variance.
    """
    if pulls < max(2.0, 8 * log(t + 1)):
        return get_forced_index(pulls)
    return mean + sqrt(16 * variance * log(t) / (pulls - 1))
