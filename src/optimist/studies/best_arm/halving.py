"""Sequential halving (Karnin, Koren and Somekh 2013): identification with a fixed budget."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.compiler.kernels import compile_kernel
from optimist.environments.problem import Problem
from optimist.errors import OptimistError
from optimist.maths import keys
from optimist.maths.arm_stats import ORIGIN, PULLS, SUM
from optimist.simulation.engines import hooks
from optimist.studies.best_arm.method import IdentificationInput, IdentificationOutput
from optimist.studies.best_arm.sampling import pull_arm


class Phase(NamedTuple):
    arm_count: int
    """The number of arms that are still active."""
    pulls_per_arm: int


def plan_phases(arm_count: int, budget: int) -> list[Phase]:
    """Split `budget` evenly over the phases, halving the active arms after each.

    >>> [tuple(phase) for phase in plan_phases(5, 300)]
    [(5, 20), (3, 33), (2, 50)]
    """
    phase_count = (arm_count - 1).bit_length()
    active_counts = [-(-arm_count // 2**phase_index) for phase_index in range(phase_count)]
    if budget < sum(active_counts):
        raise OptimistError(
            f"budget must be at least {sum(active_counts):,} for {arm_count:,} arms, so that every "
            f"active arm is pulled in every phase; got budget={budget:,}."
        )
    phases, remaining_budget = [], budget
    for phase_index, active_count in enumerate(active_counts):
        pulls_per_arm = max(1, remaining_budget // (active_count * (phase_count - phase_index)))
        phases.append(Phase(active_count, pulls_per_arm))
        remaining_budget -= active_count * pulls_per_arm
    return phases


def pull_active_arms(
    inputs: IdentificationInput, active_arms: NDArray[np.int64], pulls_per_arm: int
) -> None:
    """Run one phase. `active_arms` has a row of arm indices for each run."""
    for run in range(len(active_arms)):
        for arm in active_arms[run]:
            pull_arm(inputs, run, int(arm), pulls_per_arm)


@dataclass(frozen=True)
class SequentialHalving:
    problem: Problem
    phases: list[Phase]

    def __call__(self, inputs: IdentificationInput) -> IdentificationOutput:
        kernel = compile_kernel(pull_active_arms, hooks.get_arm_bindings(self.problem.families))
        run_count, arm_count, _ = inputs.statistics.shape
        # These two are `Any` because `keys` is annotated for integers, and also accepts arrays.
        runs: Any = np.arange(run_count)[:, None]
        active_arms: Any = np.tile(np.arange(arm_count), (run_count, 1))
        choice_keys = keys.derive_stream_key(inputs.seed, inputs.first_run + runs, keys.CHOICES)
        for phase in self.phases:
            kernel(inputs, active_arms, phase.pulls_per_arm)
            statistics = inputs.statistics[runs, active_arms]
            reward_sums = statistics[..., ORIGIN] * statistics[..., PULLS] + statistics[..., SUM]
            tie_break_keys = keys.branch(choice_keys, phase.arm_count * arm_count + active_arms)
            order = np.lexsort((tie_break_keys, -reward_sums))
            active_arms = active_arms[runs, order[:, : (phase.arm_count + 1) // 2]]
        return IdentificationOutput(active_arms[:, 0], is_capped=np.zeros(run_count, bool))
