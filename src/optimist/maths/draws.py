"""Random variates, each a pure function of a PRNG key. Invalid parameters give NaN.

The common path of `normal`, `gamma` and `beta` is straight-line code. Their rejection loops are in
`RARE_PATHS`, which a vectorised loop replaces with NaN and then evaluates separately. Every
function here must therefore return NaN if a variate that it uses is NaN.
"""

import sys
from math import exp, floor, inf, isnan, log, log1p, nan, sqrt

from optimist.maths.keys import branch, uniform

_LAYER_COUNT = 1024
_TAIL_START = 4.038849846109505  # the right edge of the lowest of 1,024 layers of equal area
_LAYER_AREA = 0.001226324646353088

_MIN_DIRECT_SHAPE = 0.5
"""Marsaglia and Tsang's method is exact above a shape of 1/3, but rejects ever more near it."""
_MIN_NORMAL_FLOAT = sys.float_info.min


def _compute_layer_edges() -> list[float]:
    edges = [_LAYER_AREA / exp(-(_TAIL_START**2) / 2), _TAIL_START]
    while len(edges) < _LAYER_COUNT:
        edges.append(sqrt(-2 * log(_LAYER_AREA / edges[-1] + exp(-(edges[-1] ** 2) / 2))))
    return [*edges, 0.0]


_LAYER_EDGES = _compute_layer_edges()


def _draw_ziggurat_candidate(key: int) -> tuple[float, int]:
    layer = key & (_LAYER_COUNT - 1)
    return (2 * uniform(key) - 1) * _LAYER_EDGES[layer], layer


def normal(key: int) -> float:
    """Draw a standard normal variate, by Marsaglia and Tsang's ziggurat."""
    x, layer = _draw_ziggurat_candidate(key)
    return x if abs(x) < _LAYER_EDGES[layer + 1] else _draw_normal_by_rejection(key)


def _draw_normal_by_rejection(key: int) -> float:
    while True:
        x, layer = _draw_ziggurat_candidate(key)
        if abs(x) < _LAYER_EDGES[layer + 1]:
            return x
        while layer == 0:
            key = branch(key, -2)
            excess = exponential(key) / _TAIL_START
            if 2 * exponential(branch(key, -3)) > excess * excess:
                return _TAIL_START + excess if x > 0 else -_TAIL_START - excess
        low = exp(-(_LAYER_EDGES[layer] ** 2) / 2)
        high = exp(-(_LAYER_EDGES[layer + 1] ** 2) / 2)
        if low + uniform(branch(key, -3)) * (high - low) < exp(-x * x / 2):
            return x
        key = branch(key, -2)


def exponential(key: int) -> float:
    """Draw an exponential variate with mean 1."""
    return -log(uniform(key))


def gamma(key: int, shape: float) -> float:
    """Draw from Gamma(shape, 1) for shape > 0."""
    variate = _draw_gamma_directly(key, shape)
    return _draw_gamma_of_small_shape(key, shape) if isnan(variate) else variate


def _draw_gamma_directly(key: int, shape: float) -> float:
    """Draw by Marsaglia and Tsang's cubed normal. A shape below `_MIN_DIRECT_SHAPE` gives NaN."""
    d = max(shape, _MIN_DIRECT_SHAPE) - 1 / 3
    y = normal(key) / sqrt(9 * d)
    # A squeeze from the series of log(1 + y), which almost always passes once the shape is large.
    is_accepted = 0.75 * d * (y * y) * (y * y) < uniform(branch(key, 0)) * min(1.0, 1 + y)
    if is_accepted & (shape >= _MIN_DIRECT_SHAPE):  # `and` would add a branch
        return d * (1 + y) * (1 + y) * (1 + y)
    return _draw_gamma_by_rejection(key, shape)


def _draw_gamma_of_small_shape(key: int, shape: float) -> float:
    if not shape > 0:
        return nan
    return _draw_gamma_by_rejection(key, shape + 1) * exp(-exponential(branch(key, 2)) / shape)


def _draw_gamma_by_rejection(key: int, shape: float) -> float:
    if not _MIN_DIRECT_SHAPE <= shape < inf:
        return nan
    d = shape - 1 / 3
    while True:
        y = normal(key) / sqrt(9 * d)
        threshold = log(1 - uniform(branch(key, 0)))
        if y > -1 and threshold < 3 * d * (log1p(y) - y + y * y / 2 - y * y * y / 3):
            return d * (1 + y) * (1 + y) * (1 + y)
        key = branch(key, 1)


def log_gamma(key: int, shape: float) -> float:
    """Draw the logarithm of Gamma(shape, 1), which does not underflow when `shape` is small."""
    if not shape > 0:
        return nan
    return log(gamma(key, shape + 1)) - exponential(branch(key, 2)) / shape


def beta(key: int, a: float, b: float) -> float:
    """Draw from Beta(a, b) for a, b > 0."""
    # An early return for small shapes would stop vectorisation, so they get NaN here instead.
    first, second = _draw_gamma_directly(key, a), _draw_gamma_directly(branch(key, 3), b)
    ratio = first / (first + second)
    return _draw_beta_of_small_shape(key, (a, b)) if isnan(ratio) else ratio


def _draw_beta_of_small_shape(key: int, shapes: tuple[float, float]) -> float:
    return _draw_beta_in_log_space(key, shapes[0], shapes[1])


def _draw_beta_in_log_space(key: int, a: float, b: float) -> float:
    log_odds = log_gamma(branch(key, 3), b) - log_gamma(key, a)
    return 1 / (1 + exp(700.0 if log_odds > 700 else log_odds))  # `min` would drop a NaN


RARE_PATHS = (
    _draw_normal_by_rejection,
    _draw_gamma_by_rejection,
    _draw_gamma_of_small_shape,
    _draw_beta_of_small_shape,
)
"""Each takes a key and at most one more argument."""


def any_beta(key: int, a: float, b: float) -> float:
    """Draw from Beta(a, b), in log space if a shape is below 1. It defines a Beta arm's rewards."""
    return beta(key, a, b) if min(a, b) >= 1 else _draw_beta_in_log_space(key, a, b)


def chi_squared(key: int, degrees: float) -> float:
    """Draw a chi-squared variate with `degrees` > 0 degrees of freedom."""
    return 2 * gamma(key, degrees / 2) if degrees >= 2 else 2 * exp(log_gamma(key, degrees / 2))


def student(key: int, degrees: float) -> float:
    """Draw from Student's t with `degrees` > 0 degrees of freedom."""
    divisor = gamma(branch(key, 3), degrees / 2) + _MIN_NORMAL_FLOAT  # it can underflow to 0
    return normal(key) * sqrt(degrees / 2 / divisor)


def _round_down(value: float) -> float:
    """Return `floor(value)` as a float. Compiled `floor` returns an int64, which can overflow."""
    return float(floor(value)) if value < 2.0**53 else value


def binomial(key: int, trials: float, probability: float) -> float:
    """Draw from Binomial(trials, probability), exactly for any whole number of `trials`.

    The successes are the uniforms below `probability`. Drawing the order statistic nearest to it,
    a beta variate, classifies all but about the square root of them (Devroye 1986, X.4).
    """
    if not (0 <= probability <= 1 and 0 <= trials < inf and trials == _round_down(trials)):
        return nan
    offset, sign = 0.0, 1.0  # the result is offset + sign * Binomial(trials, probability)
    while True:
        if probability > 0.5:
            offset, sign, probability = offset + sign * trials, -sign, 1 - probability
        if trials * probability < 16:
            break
        rank = _round_down(trials * probability)
        x = beta(key, rank, trials + 1 - rank)
        if isnan(x):
            return nan
        if x <= probability:
            offset, trials = offset + sign * rank, trials - rank
            probability = (probability - x) / (1 - x)
        else:
            trials, probability = rank - 1, probability / x
        key = branch(key, 4)
    successes, mass, remaining_mass = 0.0, exp(trials * log1p(-probability)), uniform(key)
    while remaining_mass > mass > 0 and successes < trials:
        remaining_mass -= mass
        mass *= (trials - successes) * probability / ((successes + 1) * (1 - probability))
        successes += 1
    return offset + sign * successes


def poisson(key: int, mean: float) -> float:
    """Draw from Poisson(mean), exactly for any `mean` >= 0.

    A gamma variate gives the time of an arrival near `mean`, which accounts for all earlier ones.
    """
    if not 0 <= mean < inf:
        return nan
    offset = 0.0
    while mean >= 32:
        rank = _round_down(mean)
        arrival_time = gamma(key, rank)
        key = branch(key, 4)
        if isnan(arrival_time):
            return nan
        if arrival_time > mean:
            return offset + binomial(key, rank - 1, mean / arrival_time)
        offset, mean = offset + rank, mean - arrival_time
    arrival_count, mass, remaining_mass = 0.0, exp(-mean), uniform(key)
    while remaining_mass > mass > 0:
        remaining_mass -= mass
        arrival_count += 1
        mass *= mean / arrival_count
    return offset + arrival_count
