from math import log, sqrt

from optimist.policies.decorators import policy


@policy(rewards="bounded", monotone=True)
def moss(mean: float, error: float, arms: float, horizon: float) -> float:
    """m + sqrt(max(0, ln(n / KN)) / N)

    Audibert and Bubeck's minimax-optimal index, with their constant.
    """
    return mean + sqrt(max(0.0, log(horizon / arms * error * error))) * error
