"""Simulate one policy in chunks of runs: select an engine, run it, and summarize its output."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.compiler.linking import Bindings, has_loop
from optimist.compiler.machine import vector_log
from optimist.environments.arms.families import FloatArray
from optimist.policies.bound_policy import BoundPolicy
from optimist.simulation.engines import hooks, simd, ties
from optimist.simulation.engines.compiled_agent import allocate_agent
from optimist.simulation.engines.general import run_general_engine
from optimist.simulation.engines.kernel_io import (
    NOT_A_NUMBER,
    REALISED_REGRET,
    REGRET,
    IntArray,
    KernelInput,
    KernelOutput,
)
from optimist.simulation.engines.skip_ahead import run_skip_ahead_engine
from optimist.simulation.experiment import MAX_QUANTILE_RUNS, Experiment
lazy from optimist.compiler.kernels import compile_kernel

type Engine = Callable[..., int]
"""Takes a `KernelInput` and a `KernelOutput`; the general engine takes a `CompiledAgent` too."""

_SCORES_PER_CHUNK = 300_000_000
"""The target for runs * rounds * arms in a chunk: enough to amortize the cost of scheduling it."""
_MAX_CHUNK_COUNT = 100_000


class Chunk(NamedTuple):
    """The results of consecutive runs. The first five fields are slices of `Outcome`'s."""

    pulls: NDArray[np.signedinteger]
    kept: NDArray[np.int32]
    regret: FloatArray
    realised_regret: FloatArray
    simple_regret: FloatArray
    curve_means: FloatArray
    curve_squared_deviations: FloatArray
    """Sums of squared deviations from `curve_means`."""
    regret_paths: FloatArray
    """The regret curve of each run that is among the experiment's first `BAND_RUNS`."""


class EnginePlan(NamedTuple):
    engine: Engine
    allows_bulk_draws: bool


@dataclass(frozen=True)
class PolicySimulation:
    """The runs of one policy in an experiment."""

    experiment: Experiment
    bound_policy: BoundPolicy

    @cached_property
    def plan(self) -> EnginePlan:
        """The fastest engine for this experiment and policy.

        Engines agree exactly unless they draw in bulk, so only `allows_bulk_draws` affects the
        results, and it does not depend on the number of runs.
        """
        experiment, bound_policy = self.experiment, self.bound_policy
        arm_count = experiment.problem_spec.arm_count
        has_late_rewards = experiment.delay or experiment.batch > 1
        is_plain_index = bound_policy.is_index and not (bound_policy.forgets or bound_policy.floor)
        depends_on_round = experiment.problem.changing or experiment.problem.reward_table
        if has_late_rewards or depends_on_round or not is_plain_index:
            return EnginePlan(run_general_engine, allows_bulk_draws=False)
        quick_score = hooks.get_index_bindings(bound_policy)[hooks.quick_score]
        can_vectorize = arm_count <= simd.MAX_ARMS and not has_loop(quick_score)
        # Skip-ahead overtakes SIMD sooner for an index that compares an arm with the others:
        # it computes a logarithm for each arm, and its leader seldom changes.
        compares_arms = not bound_policy.inputs.isdisjoint(("arms", "best_mean"))
        min_rounds_per_arm = 300 if compares_arms else 50_000
        is_long = experiment.horizon >= min_rounds_per_arm * arm_count
        if bound_policy.monotone and (is_long or not can_vectorize):
            return EnginePlan(run_skip_ahead_engine, allows_bulk_draws=True)
        if can_vectorize and experiment.runs >= simd.LANE_COUNT // 4:
            return EnginePlan(simd.run_simd_engine, allows_bulk_draws=False)
        engine = run_skip_ahead_engine if bound_policy.monotone else run_general_engine
        return EnginePlan(engine, allows_bulk_draws=False)

    @cached_property
    def chunks(self) -> list[range]:
        """The runs of each chunk. The split does not depend on the workers or the executor."""
        engine, allows_bulk_draws = self.plan
        experiment = self.experiment
        run_count, arm_count = experiment.runs, experiment.problem_spec.arm_count
        scored_rounds = min(experiment.horizon, 10**6) if allows_bulk_draws else experiment.horizon
        block_size = simd.LANE_COUNT if engine is simd.run_simd_engine else 1
        size = min(
            _SCORES_PER_CHUNK // (scored_rounds * arm_count),
            2**20 // arm_count,
            1024,
            run_count // 16,
        )
        size = max(block_size, size // block_size * block_size, run_count // _MAX_CHUNK_COUNT)
        return [range(start, min(start + size, run_count)) for start in range(0, run_count, size)]

    @cached_property
    def bindings(self) -> Bindings:
        engine, problem = self.plan.engine, self.experiment.problem
        bindings = dict(hooks.get_arm_bindings(problem.families))
        if engine is run_general_engine:
            return bindings | dict(hooks.get_agent_bindings(self.bound_policy))
        bindings |= hooks.get_index_bindings(self.bound_policy)
        if engine is simd.run_simd_engine:
            bindings[log] = vector_log
        if self.bound_policy.inputs and not problem.has_constant_arms:
            bindings[ties.skip_tied_rounds] = ties.skip_no_rounds
        return bindings

    @cached_property
    def _kernel(self) -> Engine:
        return compile_kernel(self.plan.engine, self.bindings)

    def __reduce__(self) -> tuple[type[PolicySimulation], tuple[Experiment, BoundPolicy]]:
        """Omit the cached kernel from pickles: each worker compiles its own."""
        return PolicySimulation, (self.experiment, self.bound_policy)

    def simulate_chunk(self, runs: range, control_flags: IntArray) -> Chunk:
        """Simulate `runs`. After a stop request in `control_flags`, the chunk is invalid."""
        inputs = self._make_kernel_input(runs)
        output = KernelOutput(
            pulls=np.zeros((len(runs), self.experiment.problem_spec.arm_count), np.int64),
            recommended_arms=np.zeros(len(runs), np.int32),
            curves=np.zeros((3, len(runs), len(inputs.checkpoints))),
            control_flags=control_flags,
        )
        arguments: list[object] = [inputs, output]
        if self.plan.engine is run_general_engine:
            arguments.append(allocate_agent(self.bound_policy, output.pulls.shape[1]))
        if self._kernel(*arguments) == NOT_A_NUMBER:
            raise self.bound_policy.make_nan_error()
        return self._summarize_output(inputs, output)

    def _make_kernel_input(self, runs: range) -> KernelInput:
        experiment, bound_policy = self.experiment, self.bound_policy
        _, allows_bulk_draws = self.plan
        return KernelInput(
            seed=experiment.seed,
            first_run=runs.start,
            segment_tables=experiment.problem.get_segment_tables(experiment.seed, runs),
            recorded_data=experiment.problem.data,
            checkpoints=experiment.checkpoints,
            parameters=bound_policy.parameters,
            reward_transform=bound_policy.reward_transform,
            has_unit_rewards=bound_policy.rewards == "unit",
            allows_bulk_draws=allows_bulk_draws,
            delay=min(experiment.delay, experiment.horizon),
            batch_size=min(experiment.batch, experiment.horizon),
        )

    def _summarize_output(self, inputs: KernelInput, output: KernelOutput) -> Chunk:
        experiment = self.experiment
        means = experiment.problem.compute_means(inputs.segment_tables, experiment.horizon - 1)
        signed_means = np.sign(inputs.reward_transform.step) * means
        final_gaps = np.broadcast_to(
            signed_means.max(axis=1, keepdims=True) - signed_means, output.pulls.shape
        )
        curve_means = output.curves.mean(axis=1)
        deviations = output.curves - curve_means[:, None]
        return Chunk(
            pulls=output.pulls.astype(experiment.pull_count_dtype),
            kept=output.recommended_arms,
            regret=output.curves[REGRET, :, -1].copy(),
            realised_regret=output.curves[REALISED_REGRET, :, -1].copy(),
            simple_regret=final_gaps[np.arange(len(final_gaps)), output.recommended_arms],
            curve_means=curve_means,
            curve_squared_deviations=np.einsum("crp,crp->cp", deviations, deviations),
            regret_paths=output.curves[
                REGRET, : max(0, MAX_QUANTILE_RUNS - inputs.first_run)
            ].copy(),
        )
