"""The upper quantiles of a beta distribution, precise for counts up to 1e13."""

from math import exp, lgamma, log, log1p, pi

from optimist.maths.divergence import kl_upper


def _compute_stirling_error(x: float) -> float:
    if x < 20:
        return lgamma(x) - (x - 0.5) * log(x) + x - 0.5 * log(2 * pi)
    inverse_square = 1 / (x * x)
    return (1 / 12 - inverse_square * (1 / 360 - inverse_square / 1260)) / x


def _compute_tail_ratio(a: float, b: float, x: float) -> float:
    """Return P(X > x) / (x^a (1 - x)^b / B(a, b)) by a continued fraction, for x above the mean."""
    y, excess = 1 - x, (a + b) * x - a
    value = term = rate = (1 + 1 / b) / (1 + excess)
    for n in range(1, 1000):  # DiDonato and Morris 1992, summed by Steed's method
        span = b + 2 * n - 1
        weight = n * (a - n) * y
        numerator = (b + n - 1) * (a + b + n - 1) * weight * y / (span * span)
        denominator = n + weight / span + (b + n) / (span + 2) * (1 + excess + n * (1 + x))
        rate = 1 / (denominator + numerator * rate)
        term *= denominator * rate - 1
        value += term
        if abs(term) <= 1e-11 * value:
            break
    return value


def compute_beta_upper_quantile(a: float, b: float, tail: float) -> float:
    """Return the x with P(Beta(a, b) > x) = tail, for a, b >= 1 and tail <= 1/2."""
    total = a + b
    mean = a / total
    log_normalizer = 0.5 * log(mean * b / (2 * pi)) + _compute_stirling_error(total)
    log_normalizer -= _compute_stirling_error(a) + _compute_stirling_error(b)
    target = log(tail)
    # The initial guess is Chernoff's bound, corrected by the prefactor of a normal tail.
    x = kl_upper(mean, max(0.05, -target - 0.5 * log(1 - 4 * pi * target)) / total)
    for _ in range(50):  # Newton's method on the log of the tail, as a function of ln(1 - x)
        if x > 1 - 1e-15:
            break
        ratio = _compute_tail_ratio(a, b, x)
        log_tail = (
            log_normalizer + a * log1p((x - mean) / mean) + b * log1p((mean - x) / (1 - mean))
        )
        error = log_tail + log(ratio) - target
        x = 1 - (1 - x) * exp(-error * ratio * x)
        if abs(error) < 1e-5:
            break
    return x
