"""The simulation settings and the benchmark problem that exhibits share."""

from dataclasses import dataclass
from typing import TypedDict

from optimist.policies.catalogue import Policies
from optimist.simulation.result import Result
from optimist.simulation.simulate import simulate

TEN_LOW_ARMS = [0.1] + [0.05] * 3 + [0.02] * 3 + [0.01] * 3
"""The Bernoulli means of an experiment in Garivier and Cappe 2011."""


class RunOptions(TypedDict):
    """Keyword arguments that `simulate` and the studies accept."""

    seed: int
    workers: int | None
    progress: bool


@dataclass(frozen=True)
class GalleryRunner:
    run_count: int
    seed: int
    workers: int | None

    @property
    def options(self) -> RunOptions:
        return {"seed": self.seed, "workers": self.workers, "progress": False}

    def run_simulation(
        self, means: list[float], policies: Policies, horizon: int, run_multiplier: int = 1
    ) -> Result:
        """Simulate `run_multiplier * run_count` runs on Bernoulli arms with these `means`."""
        return simulate(means, policies, horizon, self.run_count * run_multiplier, **self.options)
