"""The estimated value of learning policies, from many replay runs over one log."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.offline import replay_kernel
from optimist.offline.estimators import Estimate, compute_interval
from optimist.offline.pull_log import FloatArray, PullLog
from optimist.offline.replay_kernel import LoggedPullsByArm, ReplayOptions, ReplayOutput
from optimist.policies.bound_policy import BoundPolicy
from optimist.simulation.engines import hooks
from optimist.simulation.engines.compiled_agent import allocate_agent
from optimist.simulation.engines.kernel_io import NOT_A_NUMBER
from optimist.simulation.workers import Task, run_tasks
lazy from optimist.compiler.kernels import compile_kernel

_MAX_PERIOD_COUNT = 120
_ROUNDS_PER_TASK = 500_000
_MAX_ARM_CURVES = 6


class RewardCurve(NamedTuple):
    """Mean rewards over time, with one element for each period."""

    rounds: FloatArray
    """The round at which each period ends."""
    period_means: FloatArray
    cumulative_means: FloatArray

    @classmethod
    def from_period_sums(
        cls, period_sums: FloatArray, horizon: int, last_round: int
    ) -> RewardCurve:
        """Build the curve up to `last_round`, from sums like `ReplayOutput.period_sums`."""
        rewards, weights = period_sums
        rounds = np.arange(1, len(rewards) + 1) * horizon / len(rewards)
        is_included = (weights > 0) & (rounds <= max(last_round, rounds[0]))
        rewards, weights = rewards[is_included], weights[is_included]
        return cls(rounds[is_included], rewards / weights, rewards.cumsum() / weights.cumsum())


class PolicyRuns(NamedTuple):
    """The runs of one policy."""

    on_log: ReplayOutput
    on_resampled_logs: ReplayOutput
    """The same as `on_log` if there is only one run."""


class _TaskSpec(NamedTuple):
    label: str
    resample: bool
    runs: range


def group_pulls_by_arm(log: PullLog, horizon: int | None) -> LoggedPullsByArm:
    """Sort the pulls of `log` by arm, for runs of at most `horizon` rounds."""
    arm_count, pull_count = len(log.table_summary.arms), len(log.arms)
    order = np.argsort(log.arms.astype(np.min_scalar_type(arm_count)), kind="stable")
    arm_starts = np.cumsum([0, *(totals.pulls for totals in log.table_summary.arms.values())])
    acceptance_ratios = np.ones(0 if log.in_order else pull_count)
    mean_weights = np.ones(arm_count)
    max_rounds = log.round_count if log.method == "exact" else pull_count // arm_count
    if log.method == "weighted":
        # Accepting a pull with a probability proportional to 1 / propensity removes the logging
        # policy's bias. One extreme propensity would make all other probabilities tiny, so the
        # weights are capped as by Ionides, and the excess over the cap remains a weight.
        weights, starts = 1 / np.asarray(log.propensities)[order], arm_starts[:-1]
        weight_caps = np.minimum(
            np.maximum.reduceat(weights, starts),
            np.add.reduceat(weights, starts) / np.sqrt(pull_count),
        )
        acceptance_ratios = weights / np.repeat(weight_caps, np.diff(arm_starts))
        expected_accepted = np.add.reduceat(np.minimum(acceptance_ratios, 1), starts)
        mean_weights = np.add.reduceat(acceptance_ratios, starts) / expected_accepted
        max_rounds = round(expected_accepted.max())
    return LoggedPullsByArm(
        arm_starts=arm_starts,
        rewards=log.rewards[order],
        round_indices=log.round_indices[order],
        acceptance_ratios=acceptance_ratios,
        mean_weights=mean_weights,
        reward_offset=0.0 if log.is_binary else float(np.median(log.rewards[:101])),
        in_order=log.in_order,
        horizon=max(1, min(max_rounds, horizon or max_rounds)),
    )


def run_policies(
    bound_policies: Mapping[str, BoundPolicy],
    pulls: LoggedPullsByArm,
    run_count: int,
    seed: int,
    workers: int | None,
    progress: bool | None,
) -> dict[str, PolicyRuns]:
    """Run every policy `run_count` times on the log, and as often on resampled logs."""
    runs_per_task = max(1, _ROUNDS_PER_TASK // pulls.horizon)
    needs_resampling = run_count > 1
    task_specs = [
        _TaskSpec(label, resample, range(first_run, min(run_count, first_run + runs_per_task)))
        for label in bound_policies
        for resample in ((False, True) if needs_resampling else (False,))
        for first_run in range(0, run_count, runs_per_task)
    ]
    tasks = [
        Task(
            partial(_run_kernel, bound_policies[label], pulls, seed, resample, runs),
            len(runs) * pulls.horizon,
        )
        for label, resample, runs in task_specs
    ]
    with closing(run_tasks(tasks, workers=workers, progress=progress)) as completed_tasks:
        outputs_by_task = dict(completed_tasks)

    def merge_outputs(label: str, resample: bool) -> ReplayOutput:
        outputs = [
            outputs_by_task[task_index]
            for task_index, task_spec in enumerate(task_specs)
            if task_spec.label == label and task_spec.resample == resample
        ]
        run_sums, pull_counts, period_sums = zip(*outputs, strict=True)
        return ReplayOutput(
            np.concatenate(run_sums), np.sum(pull_counts, axis=0), np.sum(period_sums, axis=0)
        )

    return {
        label: PolicyRuns(merge_outputs(label, False), merge_outputs(label, needs_resampling))
        for label in bound_policies
    }


def _run_kernel(
    bound_policy: BoundPolicy,
    pulls: LoggedPullsByArm,
    seed: int,
    resample: bool,
    runs: range,
    control_flags: NDArray[np.int64],
) -> ReplayOutput:
    arm_count = len(pulls.arm_starts) - 1
    options = ReplayOptions(bound_policy.reward_transform, seed, runs.start, resample)
    output = ReplayOutput(
        run_sums=np.zeros((len(runs), replay_kernel.RUN_SUM_COUNT)),
        pull_counts=np.zeros(arm_count, np.int64),
        period_sums=np.zeros((2, min(_MAX_PERIOD_COUNT, pulls.horizon))),
    )
    kernel = compile_kernel(replay_kernel.replay_runs, hooks.get_agent_bindings(bound_policy))
    agent = allocate_agent(bound_policy, arm_count)
    if kernel(pulls, options, output, control_flags, agent) == NOT_A_NUMBER:
        raise bound_policy.make_nan_error()
    return output


def estimate_learning_policy(
    label: str, log: PullLog, pulls: LoggedPullsByArm, runs: PolicyRuns, confidence: float
) -> Estimate:
    """Return the mean over runs, with the interval of a single run, since all share one log."""
    sums, resampled_sums = (
        output.run_sums[output.run_sums[:, replay_kernel.ROUND_COUNT] > 0].T for output in runs
    )
    round_counts, sum_w, sum_wx, sum_ww, sum_wwx, sum_wwxx = sums
    run_means = sum_wx / sum_w
    run_variances = (sum_wwxx - 2 * run_means * sum_wwx + run_means**2 * sum_ww) / sum_w**2
    # Resampled runs also include the variance that random rewards cause in the policy's choices.
    resampled_means = resampled_sums[replay_kernel.SUM_WX] / resampled_sums[replay_kernel.SUM_W]
    variance = float(max(0, run_variances.mean(), resampled_means.var()))
    value = float(pulls.reward_offset + run_means.mean())
    effective_size = float((sum_w**2 / sum_ww).mean())
    lower, upper = compute_interval(log, value, variance, effective_size, confidence)
    shares = runs.on_log.pull_counts / runs.on_log.pull_counts.sum()
    return Estimate(
        policy=label,
        value=value,
        lower=lower,
        upper=upper,
        method=log.method,
        rounds=round(round_counts.mean()),
        effective_sample_size=effective_size,
        ips=None,
        snips=None,
        shares=dict(zip(log.table_summary.arms, shares.tolist(), strict=True)),
    )


def compute_arm_curves(log: PullLog, pulls: LoggedPullsByArm) -> dict[str, RewardCurve]:
    """Return every arm's logged rewards over time, or nothing if there are too many to plot."""
    if len(log.table_summary.arms) > _MAX_ARM_CURVES:
        return {}
    period_count, curves = min(_MAX_PERIOD_COUNT, pulls.horizon), {}
    for arm_index, label in enumerate(log.table_summary.arms):
        arm_slice = slice(pulls.arm_starts[arm_index], pulls.arm_starts[arm_index + 1])
        round_indices = pulls.round_indices[arm_slice]
        periods = ((round_indices + 0.5) * period_count / pulls.horizon).astype(int)
        reward_sums = np.bincount(periods, pulls.rewards[arm_slice], period_count)
        pull_counts = np.bincount(periods, minlength=period_count)
        period_sums = np.array([reward_sums, pull_counts], np.float64)[:, :period_count]
        curves[label] = RewardCurve.from_period_sums(period_sums, pulls.horizon, pulls.horizon)
    return curves
