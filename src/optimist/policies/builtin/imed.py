from math import log

from optimist.maths.divergence import bernoulli_kl
from optimist.policies.decorators import policy


@policy(rewards="unit", monotone=True)
def imed(mean: float, pulls: float, best_mean: float) -> float:
    """-(N kl(m, best m) + ln N)

    Honda and Takemura 2015, with the Bernoulli divergence. It is a score, not a bound on the mean.
    """
    return -(pulls * bernoulli_kl(mean, best_mean) + log(pulls))
