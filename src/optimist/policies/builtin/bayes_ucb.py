from optimist.maths.beta_quantile import compute_beta_upper_quantile
from optimist.policies.decorators import policy


@policy(rewards="unit", monotone=True, plays_first=False)
def bayes_ucb(mean: float, pulls: float, t: float) -> float:
    """the quantile 1 - 1/(t + 1) of Beta(1 + S, 1 + N - S)

    Kaufmann, Cappe and Garivier 2012.
    """
    if t < 1:
        return 0.0
    return compute_beta_upper_quantile(1 + mean * pulls, 1 + (1 - mean) * pulls, 1 / (t + 1))
