from math import exp, inf, log, sqrt

from optimist.policies import loss_estimates
from optimist.policies.algorithm import Candidates, Floats, Round


@loss_estimates.adversarial_algorithm
def exp3(
    candidates: Candidates, policy_state: Floats, round: Round, parameters: tuple[float, ...]
) -> None:
    """probabilities in proportion to exp(-L sqrt(2 ln K / nK)), for importance-weighted losses L

    Auer, Cesa-Bianchi, Freund and Schapire 2002, in the form with losses and no uniform mixing.
    If the horizon is unknown or has passed, the learning rate is sqrt(ln K / (t + 1)K).
    """
    scores, count, horizon = candidates.scores, len(candidates.arms), parameters[1]
    effective_horizon = horizon / 2 if round.t < horizon < inf else round.t + 1
    learning_rate = sqrt(log(count) / (count * effective_horizon))
    loss_estimates.write_loss_gaps(candidates, policy_state, scores)
    total = 0.0
    for index in range(count):
        scores[index] = exp(-learning_rate * scores[index])
        total += scores[index]
    for index in range(count):
        scores[index] /= total
