"""`simulate`, the entry point of the package."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from optimist import checks
from optimist.environments.problem import ArmsLike, Problem, parse_horizon
from optimist.files import PathLike
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.catalogue import Policies, resolve_policies
from optimist.policies.problem_spec import parse_floor
from optimist.simulation.checkpoint import JobCheckpoint
from optimist.simulation.chunk import PolicySimulation
from optimist.simulation.executors import ExecutorLike
from optimist.simulation.experiment import MAX_PENDING_DECISIONS, MAX_RUNS, Experiment
from optimist.simulation.guarantees import describe_theory
from optimist.simulation.outcome import Outcome, OutcomeBuilder
from optimist.simulation.result import Result
from optimist.simulation.workers import Task, run_tasks


def simulate(
    arms: ArmsLike,
    policies: Policies = "auto",
    horizon: int | float | str | None = None,
    runs: int | float | str = 1_000,
    *,
    seed: int | str | None = None,
    minimize: bool = False,
    reward_range: tuple[float, float] | str | None = None,
    delay: int | str = 0,
    batch: int | str = 1,
    floor: float | str = 0,
    workers: int | None = None,
    executor: ExecutorLike | None = None,
    output: PathLike | None = None,
    progress: bool | None = None,
) -> Result:
    """Simulate `runs` independent runs of each policy on the arms, for `horizon` rounds each.

    Args:
        arms: Bernoulli means or arms such as `Normal(1, 2)`, in a list or by name;
            or `RandomArms`, or a `RewardTable`.
        policies: Specs such as "ucb:rho=0.5", or your own policies, in a list or by label.
        horizon: The rounds in each run: by default 10,000, or the length of a `RewardTable`.
        seed: Determines each policy's results exactly. Random by default: see `Result.seed`.
        minimize: Lower rewards are better.
        reward_range: The (low, high) that policies assume; by default, that of the arms.
        delay: Each reward arrives after this many further decisions.
        batch: Rewards are delivered only every `batch` rounds.
        floor: The minimum probability of each arm in every decision.
        workers: The number of threads; one for each core by default.
        executor: A `concurrent.futures.Executor`, a Dask client or its address, to run on instead.
        output: A file for the result. Finished runs are kept, so the same call resumes the job.
        progress: Show a progress bar; by default, in a terminal or a notebook.
    """
    round_count = parse_horizon(horizon, arms)
    problem = Problem(arms, round_count)
    experiment = Experiment(
        problem=problem,
        problem_spec=replace(
            problem.make_spec(round_count, minimize, reward_range), floor=parse_floor(floor)
        ),
        horizon=round_count,
        runs=checks.parse_count("runs", runs, 1, MAX_RUNS),
        seed=checks.parse_seed(seed),
        delay=checks.parse_count("delay", delay, 0, MAX_PENDING_DECISIONS),
        batch=checks.parse_count("batch", batch, 1, MAX_PENDING_DECISIONS),
    )
    policies_by_label = resolve_policies(policies)
    bound_policies = {
        label: policy.bind(experiment.problem_spec) for label, policy in policies_by_label.items()
    }
    experiment.check_memory(len(bound_policies))
    options = _ExecutionOptions(workers, executor, progress)

    def compute_result(experiment: Experiment, checkpoint: JobCheckpoint | None) -> Result:
        return Result(
            experiment.describe_settings(bound_policies),
            _compute_outcomes(experiment, bound_policies, checkpoint, options),
            describe_theory(experiment, policies_by_label),
        )

    if output is None:
        return compute_result(experiment, None)
    with JobCheckpoint(output) as checkpoint:
        if seed is None and checkpoint.seed is not None:
            experiment = replace(experiment, seed=checkpoint.seed)
        checkpoint.start_or_resume(experiment.describe_settings(bound_policies))
        if checkpoint.result is not None:
            return checkpoint.result
        return checkpoint.save_result(compute_result(experiment, checkpoint))


class _ExecutionOptions(NamedTuple):
    workers: int | None
    executor: ExecutorLike | None
    progress: bool | None


def _compute_outcomes(
    experiment: Experiment,
    bound_policies: Mapping[str, BoundPolicy],
    checkpoint: JobCheckpoint | None,
    options: _ExecutionOptions,
) -> dict[str, Outcome]:
    """Run every chunk that `checkpoint` does not hold, and combine the chunks of each policy."""
    builders = [OutcomeBuilder(experiment) for _ in bound_policies]
    missing_chunks, tasks = [], []
    for policy_index, bound_policy in enumerate(bound_policies.values()):
        simulation = PolicySimulation(experiment, bound_policy)
        for runs in simulation.chunks:
            if checkpoint and (chunk := checkpoint.read_chunk(policy_index, runs)):
                builders[policy_index].add_chunk(runs, chunk)
            else:
                missing_chunks.append((policy_index, runs))
                tasks.append(
                    Task(partial(simulation.simulate_chunk, runs), len(runs) * experiment.horizon)
                )
    with closing(run_tasks(tasks, *options)) as finished_tasks:
        for task_index, chunk in finished_tasks:
            policy_index, runs = missing_chunks[task_index]
            builders[policy_index].add_chunk(runs, chunk)
            if checkpoint:
                checkpoint.write_chunk(policy_index, runs, chunk)
    return {
        label: builder.build_outcome()
        for label, builder in zip(bound_policies, builders, strict=True)
    }
