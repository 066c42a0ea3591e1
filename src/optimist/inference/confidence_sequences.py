"""Confidence sequences: bounds on a mean that hold for all pull counts simultaneously.

They therefore stay valid under adaptive sampling and peeking. Each needs only the pull count, the
mean and the variance (dividing by the count). `level` is ln(1 / the probability that the bound
ever fails).
"""

from math import exp, expm1, inf, log, log1p, log2, sqrt

BET_COUNT = 48
_LOG_LOSSES = [2.4 / 2**bet for bet in range(BET_COUNT)]
"""The log wealth that each bet loses on a reward of 0. It stakes 1 - exp(-loss) of its wealth."""
_STAKES = [-expm1(-loss) for loss in _LOG_LOSSES]
_UNION_BOUND_PENALTIES = [log((bet + 4) * (bet + 5) / 4) for bet in range(BET_COUNT)]
"""ln(1 / each bet's share of the error probability). The shares sum to less than 1."""

PRIOR_PULLS = 4.0
"""Sets where `compute_student_radius` is tightest: a larger value favours large pull counts."""


def compute_betting_lower_bound(pulls: float, mean: float, variance: float, level: float) -> float:
    """Return a lower bound on the mean of non-negative rewards of any distribution.

    Staking a fraction f on each reward x multiplies wealth by 1 - f + f x / mu. Wealth is a
    martingale if mu is the true mean, so Ville's inequality rejects any mu under which some bet's
    wealth reaches its threshold. Among all samples with this `mean` and `variance`, the two-point
    sample (0 and one other value) minimises the wealth of every bet, because the third derivative
    of ln is positive. Using its wealth gives mu in closed form, and is exact for binary rewards.
    """
    if mean <= 0:
        return 0.0
    nonzero_value = mean + variance / mean
    nonzero_count = pulls * mean / nonzero_value
    zero_count = max(pulls - nonzero_count, 0.0)

    def compute_bound(bet: int) -> float:
        log_growth = level + _UNION_BOUND_PENALTIES[bet] + zero_count * _LOG_LOSSES[bet]
        if log_growth > 700 * nonzero_count:  # expm1 would overflow
            return 0.0
        return nonzero_value * _STAKES[bet] / (expm1(log_growth / nonzero_count) + _STAKES[bet])

    # Every bet gives a valid bound. Start just above the optimal stake, and reduce the stake while
    # the bound improves.
    optimal_loss = (
        sqrt(2 * (level + 3) * nonzero_count / pulls / zero_count) if zero_count > 0 else inf
    )
    first_bet = int(log2(_LOG_LOSSES[0] / min(max(optimal_loss, _LOG_LOSSES[-1]), _LOG_LOSSES[0])))
    best_bound = compute_bound(first_bet)
    for bet in range(first_bet + 1, BET_COUNT):
        bound = compute_bound(bet)
        if bound <= best_bound:
            break
        best_bound = bound
    return best_bound


def compute_student_radius(pulls: float, level: float) -> float:
    """Return the two-sided radius, in sample standard deviations, for normal rewards.

    The variance need not be known: this inverts the scale-invariant mixture martingale of Wang and
    Ramdas. The radius is infinite while `pulls` is small.
    """
    exponent = (2 * level + log1p(pulls / PRIOR_PULLS)) / pulls
    denominator = exp(-exponent) - PRIOR_PULLS / (pulls + PRIOR_PULLS)
    return sqrt(-expm1(-exponent) / denominator) if denominator > 0 and pulls > 1 else inf
