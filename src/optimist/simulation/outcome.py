"""One policy's results over all runs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist import checks
from optimist.maths import risk
from optimist.simulation.chunk import Chunk
from optimist.simulation.engines.kernel_io import BEST_PLAYS, REALISED_REGRET, REGRET
from optimist.simulation.experiment import MAX_QUANTILE_RUNS, Experiment

type Floats = NDArray[np.float64]
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
_PER_RUN_FIELDS = ("pulls", "kept", "regret", "realised_regret", "simple_regret")


@dataclass(frozen=True)
class Curves:
    """Means over runs, after each number of `rounds`."""

    rounds: NDArray[np.int64]
    regret: Floats
    regret_se: Floats
    realised_regret: Floats
    realised_regret_se: Floats
    best_share: Floats
    """The share of plays so far that went to a best arm."""
    regret_quantiles: Floats
    """Shape (QUANTILES, rounds), from at most `BAND_RUNS` runs."""


@dataclass(frozen=True)
class Outcome:
    regret: Floats
    """Each run's pseudo-regret: the sum, over its plays, of the gap to the best mean.

    On a `RewardTable`, it is the best column's total minus the rewards earned, and can be negative.
    """
    realised_regret: Floats
    """The horizon times the best mean, minus the rewards that the run earned."""
    simple_regret: Floats
    """The gap between the best mean and that of the `kept` arm."""
    kept: NDArray[np.int32]
    """The arm that each run recommends at the end."""
    pulls: NDArray[np.signedinteger]
    """Shape (runs, arms)."""
    curves: Curves

    @property
    def regret_mean(self) -> float:
        return float(self.regret.mean())

    @property
    def regret_se(self) -> float:
        return risk.standard_error(self.regret)

    @property
    def best_share(self) -> float:
        return float(self.curves.best_share[-1])

    def value_at_risk(self, level: float = 0.95) -> float:
        """Return the regret that a fraction 1 - level of the runs exceeds."""
        return risk.value_at_risk(self.regret, checks.parse_probability("level", level))

    def conditional_value_at_risk(self, level: float = 0.95) -> float:
        """Return the mean regret of the worst fraction 1 - level of the runs."""
        return risk.conditional_value_at_risk(self.regret, checks.parse_probability("level", level))

    def get_summary(self) -> dict[str, Any]:
        quantiles = np.quantile(self.regret, QUANTILES).tolist()
        return {
            "regret_mean": self.regret_mean,
            "regret_se": self.regret_se,
            "regret_quantiles": dict(zip(map(str, QUANTILES), quantiles, strict=True)),
            "regret_var95": self.value_at_risk(),
            "regret_cvar95": self.conditional_value_at_risk(),
            "realised_regret_mean": float(self.realised_regret.mean()),
            "realised_regret_se": risk.standard_error(self.realised_regret),
            "simple_regret_mean": float(self.simple_regret.mean()),
            "simple_regret_se": risk.standard_error(self.simple_regret),
            "best_share": self.best_share,
            "pulls_mean": self.pulls.mean(axis=0).tolist(),
        }


class _ChunkCurves(NamedTuple):
    run_count: int
    means: Floats
    sum_of_squared_deviations: Floats


class OutcomeBuilder:
    """Combines chunks, added in any order, into an `Outcome` that does not depend on the order."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._per_run_arrays: dict[str, NDArray[Any]] = {}
        self._curves_by_first_run: dict[int, _ChunkCurves] = {}
        self._regret_paths = np.empty(
            (min(experiment.runs, MAX_QUANTILE_RUNS), len(experiment.checkpoints))
        )

    def add_chunk(self, runs: range, chunk: Chunk) -> None:
        for name in _PER_RUN_FIELDS:
            values = getattr(chunk, name)
            if name not in self._per_run_arrays:
                shape = (self._experiment.runs, *values.shape[1:])
                self._per_run_arrays[name] = np.empty(shape, values.dtype)
            self._per_run_arrays[name][runs.start : runs.stop] = values
        self._curves_by_first_run[runs.start] = _ChunkCurves(
            len(runs), chunk.curve_means, chunk.curve_squared_deviations
        )
        self._regret_paths[runs.start : runs.stop] = chunk.regret_paths

    def build_outcome(self) -> Outcome:
        run_count, rounds = self._experiment.runs, self._experiment.checkpoints
        chunks = [self._curves_by_first_run[run] for run in sorted(self._curves_by_first_run)]
        means = np.divide(sum(chunk.run_count * chunk.means for chunk in chunks), run_count)
        sum_of_squared_deviations = sum(
            chunk.sum_of_squared_deviations + chunk.run_count * (chunk.means - means) ** 2
            for chunk in chunks
        )
        divisor = run_count * (run_count - 1) if run_count > 1 else np.nan
        standard_errors = np.sqrt(sum_of_squared_deviations / divisor)
        curves = Curves(
            rounds=rounds,
            regret=means[REGRET],
            regret_se=standard_errors[REGRET],
            realised_regret=means[REALISED_REGRET],
            realised_regret_se=standard_errors[REALISED_REGRET],
            best_share=means[BEST_PLAYS] / rounds,
            regret_quantiles=np.quantile(np.sort(self._regret_paths.T), QUANTILES, axis=1),
        )
        return Outcome(**self._per_run_arrays, curves=curves)
