"""Risk measures of a sample of losses, such as the final regrets of many runs."""

from math import nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray


def standard_error(sample: NDArray[Any]) -> float:
    """Return the standard error of the mean, or NaN for a single value."""
    return float(np.std(sample, ddof=1)) / sqrt(len(sample)) if len(sample) > 1 else nan


def value_at_risk(sample: NDArray[Any], level: float) -> float:
    """Return the loss that a fraction 1 - level of the sample exceeds."""
    return float(np.quantile(sample, level))


def conditional_value_at_risk(sample: NDArray[Any], level: float) -> float:
    """Return the mean of the largest fraction 1 - level of the sample.

    This is Rockafellar and Uryasev's formula, which is exact when values tie.
    """
    threshold = np.quantile(sample, level, method="inverted_cdf")
    return float(threshold + np.maximum(sample - threshold, 0).mean() / (1 - level))
