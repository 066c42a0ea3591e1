"""The interface of a best-arm identification method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.policies.problem_spec import RewardTransform


class IdentificationInput(NamedTuple):
    """The input for a chunk of consecutive runs."""

    seed: int
    first_run: int
    table: NDArray[np.float64]
    """`Problem.get_segment_tables` for these runs."""
    data: NDArray[np.float64]
    """`Problem.data`: the values of recorded arms."""
    reward_transform: RewardTransform
    statistics: NDArray[np.float64]
    """Of normalised rewards, with shape (runs, arms, FIELD_COUNT). The method updates it."""
    control_flags: NDArray[np.int64]
    """Element 0 is the stop request, and element 1 the number of finished runs."""


class IdentificationOutput(NamedTuple):
    """Both arrays have one element for each run."""

    recommended_arms: NDArray[np.int64]
    is_capped: NDArray[np.bool_]
    """Whether the run reached `max_pulls` before its stopping rule was met."""


type IdentificationMethod = Callable[[IdentificationInput], IdentificationOutput]
