from math import log, sqrt

from optimist.policies.decorators import policy


@policy(rewards="bounded", monotone=True)
def ucb1_tuned(mean: float, error: float, variance: float, t: float) -> float:
    """m + sqrt(ln t / N min(1/4, V + sqrt(2 ln t / N)))

    Auer, Cesa-Bianchi and Fischer 2002, who prove no bound for it.
    """
    return mean + sqrt(log(t) * min(0.25, variance + sqrt(2 * log(t)) * error)) * error
