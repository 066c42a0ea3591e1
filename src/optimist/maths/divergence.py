"""Kullback-Leibler divergences between means, and the confidence bounds that invert them."""

from math import exp, inf, log, sqrt


def bernoulli_kl(p: float, q: float) -> float:
    """Return the divergence from Bernoulli(p) to Bernoulli(q), with 0 ln 0 = 0."""
    if (q <= 0 < p) or (p < 1 <= q):
        return inf
    success_term = p * log(p / q) if p > 0 else 0.0
    failure_term = (1 - p) * log((1 - p) / (1 - q)) if p < 1 else 0.0
    return max(0.0, success_term + failure_term)


def poisson_kl(p: float, q: float) -> float:
    return q - p + (p * log(p / q) if p > 0 else 0.0)


def exponential_kl(p: float, q: float) -> float:
    return p / q - 1 - log(p / q)


def _evaluate_inverse_kl_series(r: float, skew: float, v: float) -> float:
    """Return (q - p) / v by its series in r = sqrt(2 kl(p, q) / v).

    Here v = p (1 - p) and skew = 1 - 2p.
    """
    c3 = (1 - 13 * v) * (1 / 36)
    c4 = (1 + 23 * v) * (-1 / 270)
    c5 = (1 + v * (313 * v - 26)) * (1 / 4320)
    c6 = (1 + v * (241 * v + 10)) * (1 / 17010)
    c7 = (139 + v * (v * (56201 * v - 4695) - 237)) * (-1 / 5443200)
    c8 = (1 - v * (v * (361 * v + 15) + 3)) * (1 / 204120)
    x = r * r
    odd = (1 + x * c3) + x * x * (c5 + x * c7)
    even = (1 / 3 + x * c4) + x * x * (c6 + x * c8)
    return r * odd + x * skew * even


def kl_upper(p: float, budget: float) -> float:
    """Return the largest q with kl(p, q) <= budget."""
    if p >= 1 or budget == inf:
        return 1.0
    if p <= 1e-300:
        return 1 - exp(-budget) if budget > 1e-5 else budget * (1 - budget / 2)
    variance = p * (1 - p)
    if budget < min(4 * p, 0.5 * (1 - p)):
        ratio = sqrt(2 * budget / variance)
        q = p + variance * _evaluate_inverse_kl_series(ratio, 1 - 2 * p, variance)
        if ratio < 0.25:  # the series is accurate to 1e-12 here
            return q
    else:
        bound_near_one = 1 - (1 - p) * exp((p * log(p) - budget) / (1 - p))
        q = min(bound_near_one, p + budget + sqrt(budget * (budget + 2 * p)))
        if q > 1 - 1e-13:
            return q
    for _ in range(20):  # Halley's method; one or two steps are usual
        excess = p * log(p / q) + (1 - p) * log((1 - p) / (1 - q)) - budget
        gap = q - p
        step = excess * gap * q * (1 - q) / (gap * gap - excess * (gap * gap + variance) / 2)
        q -= step
        if abs(step) < 5e-4 * min(gap, 1 - q):
            break
    return q


def kl_lower(p: float, budget: float) -> float:
    """Return the smallest q with kl(p, q) <= budget."""
    return 1 - kl_upper(1 - p, budget)


def _solve_log_equation(level: float, is_above_one: bool) -> float:
    """Return the root of x - 1 - ln x = level that is above 1 if `is_above_one`, else below 1."""
    width = sqrt(2 * level) if is_above_one else -sqrt(2 * level)
    x = 1 + width * (1 + width * (1 / 3 + width / 36))
    if level < 1e-6:
        return x
    if level > 0.5:
        x = 1 + level + log(1 + level + width) if is_above_one else exp(-1 - min(level, 700.0))
    for _ in range(20):
        step = (x - 1 - log(x) - level) / (x - 1)
        x -= step * x
        if abs(step) < 1e-8:
            break
    return x


def poisson_upper(mean: float, budget: float) -> float:
    """Return the largest q with poisson_kl(mean, q) <= budget.

    For a negated `mean`, as when minimising, return the negated smallest q.
    """
    return budget if mean == 0 else mean * _solve_log_equation(budget / abs(mean), mean > 0)


def exponential_upper(mean: float, budget: float) -> float:
    """Return the largest q with exponential_kl(mean, q) <= budget.

    For a negated `mean`, as when minimising, return the negated smallest q.
    """
    return mean / _solve_log_equation(budget, mean < 0)
