from math import sqrt

from optimist.policies import loss_estimates
from optimist.policies.algorithm import Candidates, Floats, Round

_MAX_ITERATIONS = 50
_TOLERANCE = 1e-10


def _solve_offset(gaps: Floats) -> tuple[float, float]:
    """Return the y at which the sum of (gap + y)^-2 is 1, and that sum. The lowest gap is 0.

    This is Newton's method on the sum to the power -1/2, which is concave and increasing in y.
    From y = 1, where the sum is at least 1, it rises to the root and cannot overshoot to a pole.
    """
    offset, step, total = 1.0, 0.0, 1.0
    for _ in range(_MAX_ITERATIONS):
        offset += step
        total, sum_of_cubes = 0.0, 0.0
        for index in range(len(gaps)):
            inverse = 1 / (gaps[index] + offset)
            total += inverse * inverse
            sum_of_cubes += inverse * inverse * inverse
        if total < 1 + _TOLERANCE:
            break
        step = total * (sqrt(total) - 1) / sum_of_cubes
    return offset, total


@loss_estimates.adversarial_algorithm
def tsallis_inf(
    candidates: Candidates, policy_state: Floats, round: Round, parameters: tuple[float, ...]
) -> None:
    """probabilities (t + 1) / (L - x)^2, for importance-weighted losses L and a normalizer x

    Zimmert and Seldin 2021, with the importance-weighted estimator and eta = 2 / sqrt(t + 1).
    """
    scores, half_learning_rate = candidates.scores, 1 / sqrt(round.t + 1)
    loss_estimates.write_loss_gaps(candidates, policy_state, scores)
    for index in range(len(scores)):
        scores[index] *= half_learning_rate
    offset, total = _solve_offset(scores)
    for index in range(len(scores)):
        inverse = 1 / (scores[index] + offset)
        scores[index] = inverse * inverse / total
