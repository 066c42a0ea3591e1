from functools import partial
from math import asinh, copysign, cosh, erfc, exp, inf, log, log1p, pi, sinh, sqrt

from optimist import checks
from optimist.policies.algorithm import Candidates, Floats, Round, StateLayout
from optimist.policies.decorators import algorithm

_GRID_SIZE = 40
_LOWER_REACH, _UPPER_REACH = 12.0, 6.0
"""How far the grid extends in log-odds: below the leader's mean in its standard deviations, and
above the highest of K uniform priors."""
_MAX_EXPONENT = 40.0
"""A tail below exp(-40) is lost in the rounding of 1 - tail."""
_MIN_CDF = 1e-100
"""Lets a product of CDFs be divided by any of its factors."""
_ROUNDING_ERROR = 1e-16
_MIN_INFORMATION = 1e-300
_RAMP_ROUNDS_PER_ARM = 250
"""Thompson sampling's share starts at 0, since its exploration costs most in the first rounds."""

# A candidate's row in the workspace: its posterior, Beta(alpha, beta), ...
_ALPHA, _BETA, _MEAN, _LOG_MEAN, _LOG_COMPLEMENT, _SCALE = 0, 1, 2, 3, 4, 5
# ... functions at the current grid point and the previous one, ...
_CDF, _KERNEL, _LAST_CDF, _LAST_KERNEL, _LAST_OTHERS_CDF = 6, 7, 8, 9, 10
# ... integrals over the grid, and the two terms of the information ratio.
_BEST_PROBABILITY, _COVARIANCE, _REGRET, _INFORMATION = 11, 12, 13, 14
_ROW_SIZE = 15


def _init_posteriors(candidates: Candidates) -> int:
    """Reset the workspace, and return the row of the leader: the highest posterior mean."""
    table, leader = candidates.workspace, 0
    for index in range(len(candidates.arms)):
        row, pulls = index * _ROW_SIZE, candidates.pulls[index]
        successes = min(max(candidates.means[index], 0.0), 1.0) * pulls
        alpha, beta, total = 1 + successes, 1 + (pulls - successes), 2 + pulls
        for column in range(_ROW_SIZE):
            table[row + column] = 0.0
        table[row + _ALPHA], table[row + _BETA], table[row + _MEAN] = alpha, beta, alpha / total
        table[row + _LOG_MEAN] = -log1p(beta / alpha)
        table[row + _LOG_COMPLEMENT] = -log1p(alpha / beta)
        table[row + _SCALE] = sqrt(alpha * beta / total) / total
        if table[row + _MEAN] > table[leader + _MEAN]:
            leader = row
    return leader


def _evaluate_posterior(
    table: Floats, row: int, x: float, log_x: float, log_complement: float
) -> tuple[float, float]:
    """Return the CDF at `x`, and the Stein kernel x (1 - x) density / (alpha + beta).

    Both are saddlepoint approximations, whose relative error stays bounded far into the tails.
    """
    alpha, beta, scale = table[row + _ALPHA], table[row + _BETA], table[row + _SCALE]
    z = (x - table[row + _MEAN]) / scale
    if abs(z) <= 1e-3 * scale * (alpha + beta):  # a series, since the other form would cancel
        correction = (alpha - beta) / (3 * scale * (alpha + beta) * (alpha + beta))
        root = z * (1 + correction * z)
    else:
        exponent = alpha * (table[row + _LOG_MEAN] - log_x)
        exponent += beta * (table[row + _LOG_COMPLEMENT] - log_complement)
        root = copysign(sqrt(2 * max(exponent, _ROUNDING_ERROR)), z)
        correction = 1 / z - 1 / root
    if root * root > 2 * _MAX_EXPONENT:
        return 1.0 if z > 0 else _MIN_CDF, 0.0
    normal_density = exp(-root * root / 2) / sqrt(2 * pi)
    cdf = erfc(-root / sqrt(2)) / 2 - normal_density * correction
    return min(max(cdf, _MIN_CDF), 1.0), scale * normal_density


def _integrate_cell(table: Floats, row: int, cdf: float, kernel: float, others_cdf: float) -> None:
    """Extend a candidate's integrals to the next grid point, by the trapezoidal rule.

    With G the CDF of the highest other mean, P(best) is the integral of G dF. By Stein's identity,
    Cov(mean, is best) is the integral of the kernel dG, which has no negative terms to cancel.
    """
    last_others_cdf = table[row + _LAST_OTHERS_CDF]
    mass, others_mass = cdf - table[row + _LAST_CDF], others_cdf - last_others_cdf
    table[row + _BEST_PROBABILITY] += mass * (others_cdf + last_others_cdf) / 2
    table[row + _COVARIANCE] += others_mass * (kernel + table[row + _LAST_KERNEL]) / 2
    table[row + _LAST_CDF], table[row + _LAST_KERNEL] = cdf, kernel
    table[row + _LAST_OTHERS_CDF] = others_cdf


def _integrate_posteriors(table: Floats, leader: int) -> float:
    """Fill in every candidate's integrals, and return the leader's expected regret.

    The grid is sinh-spaced in log-odds. It is as fine as the leader's posterior near the leader's
    mean, however many pulls that has, and still reaches the tail of an arm with none.
    """
    alpha, beta = table[leader + _ALPHA], table[leader + _BETA]
    center, scale = log(alpha / beta), sqrt(1 / alpha + 1 / beta)
    upper_distance = max(-center, 0.0) + log(len(table) / _ROW_SIZE) + _UPPER_REACH
    start = -asinh(_LOWER_REACH)
    step = (asinh(upper_distance / scale) - start) / (_GRID_SIZE - 1)
    leader_regret = 0.0
    for point in range(_GRID_SIZE):
        position = start + point * step
        odds = exp(center + scale * sinh(position))
        x, log_x, log_complement = odds / (1 + odds), -log1p(1 / odds), -log1p(odds)
        max_cdf = 1.0
        for row in range(0, len(table), _ROW_SIZE):
            cdf, kernel = _evaluate_posterior(table, row, x, log_x, log_complement)
            table[row + _CDF], table[row + _KERNEL] = cdf, kernel
            max_cdf *= cdf
        for row in range(0, len(table), _ROW_SIZE):
            cdf = table[row + _CDF]
            _integrate_cell(table, row, cdf, table[row + _KERNEL], max_cdf / cdf)
        # E[max] - E[leader] is the integral of P(leader <= x < max).
        width = x / (1 + odds) * scale * cosh(position) * step
        leader_regret += (table[leader + _CDF] - max_cdf) * width
    for row in range(0, len(table), _ROW_SIZE):
        _integrate_cell(table, row, 1.0, 0.0, 1.0)
    return leader_regret


def _compute_ratio_terms(table: Floats, leader: int, leader_regret: float) -> None:
    """Scale the P(best) to a sum of 1, then fill in every candidate's regret and information."""
    total_probability = 0.0
    for row in range(0, len(table), _ROW_SIZE):
        total_probability += table[row + _BEST_PROBABILITY]
    for row in range(0, len(table), _ROW_SIZE):
        probability = max(table[row + _BEST_PROBABILITY] / total_probability, 0.0)
        table[row + _BEST_PROBABILITY], covariance = probability, table[row + _COVARIANCE]
        variance = max(probability * (1 - probability), _ROUNDING_ERROR)
        table[row + _INFORMATION] = max(covariance * covariance / variance, _MIN_INFORMATION)
        table[row + _REGRET] = leader_regret + (table[leader + _MEAN] - table[row + _MEAN])


def _mix_pair(table: Floats, row: int, partner: int) -> tuple[float, float]:
    """Return the lowest information ratio of any mixture of two rows, and the partner's share."""
    regret, information = table[row + _REGRET], table[row + _INFORMATION]
    partner_regret, partner_information = table[partner + _REGRET], table[partner + _INFORMATION]
    extra_regret, extra_information = partner_regret - regret, partner_information - information
    if extra_regret >= 0 and extra_information <= 0:
        share = 0.0
    elif extra_regret <= 0 and extra_information >= 0:
        share = 1.0
    else:
        share = min(max(regret / extra_regret - 2 * information / extra_information, 0.0), 1.0)
    regret = (1 - share) * regret + share * partner_regret
    return regret * regret / ((1 - share) * information + share * partner_information), share


def _find_best_pair(table: Floats, leader: int) -> tuple[int, int, float]:
    """Return the two rows whose mixture has the lowest information ratio, and the second's share.

    The ratio is convex, so a pair is optimal once neither member has a better partner.
    """
    first, second, second_share, min_ratio = leader, leader, 0.0, inf
    while True:
        row, has_improved = second, False
        for partner in range(0, len(table), _ROW_SIZE):
            ratio, share = _mix_pair(table, row, partner)
            if ratio < min_ratio * (1 - 1e-12):  # so that rounding does not replace a pair
                first, second, second_share, min_ratio = row, partner, share, ratio
                has_improved = True
        if not has_improved:
            return first, second, second_share


def _add_probability(candidates: Candidates, row: int, probability: float) -> None:
    """Share `probability` equally among the candidates that have the same posterior as `row`."""
    means, pulls, tie_count = candidates.means, candidates.pulls, 0
    mean, pull_count = means[row // _ROW_SIZE], pulls[row // _ROW_SIZE]
    for index in range(len(means)):
        tie_count += means[index] == mean and pulls[index] == pull_count
    for index in range(len(means)):
        if means[index] == mean and pulls[index] == pull_count:
            candidates.scores[index] += probability / tie_count


@algorithm(
    rewards="unit",
    defaults={"thompson": 0.3},
    parsers={"thompson": partial(checks.parse_number, low=0, high=1)},
    yields_probabilities=True,
    workspace_layout=StateLayout(arm_size=_ROW_SIZE),
)
def ids(
    candidates: Candidates, policy_state: Floats, round: Round, parameters: tuple[float, ...]
) -> None:
    """the probabilities that minimize (expected regret)^2 / information, under Beta posteriors

    Russo and Van Roy's variance-based information-directed sampling, with the posteriors
    Beta(1 + S, 1 + N - S). An arm's information is Var(E[its mean | whether it is best]). That is
    a lower bound on their Var(E[its mean | which arm is best]), equal to it for two arms, and
    takes O(K) work instead of O(K^2). The integrals are deterministic, on a grid of 40 points.

    A share `thompson` t / (t + 250 K) of the probability follows P(best), as in Thompson sampling.
    With none, a best arm whose first few rewards were poor can go unplayed for 10,000 rounds.
    """
    table, count = candidates.workspace, len(candidates.arms)
    thompson_share = parameters[2] * round.t / (round.t + _RAMP_ROUNDS_PER_ARM * count)
    leader = _init_posteriors(candidates)
    _compute_ratio_terms(table, leader, _integrate_posteriors(table, leader))
    first, second, second_share = _find_best_pair(table, leader)
    for index in range(count):
        candidates.scores[index] = thompson_share * table[index * _ROW_SIZE + _BEST_PROBABILITY]
    _add_probability(candidates, first, (1 - thompson_share) * (1 - second_share))
    _add_probability(candidates, second, (1 - thompson_share) * second_share)
