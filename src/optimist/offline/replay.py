"""`replay`: off-policy estimates of what other policies would have earned on a log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from optimist import checks
from optimist.errors import OptimistError, make_unknown_name_error
from optimist.offline.estimators import Estimate, estimate_fixed_policy, estimate_logging_policy
from optimist.offline.learning_policies import (
    RewardCurve,
    compute_arm_curves,
    estimate_learning_policy,
    group_pulls_by_arm,
    run_policies,
)
from optimist.offline.pull_log import FloatArray, PullLog, ReplayMethod, read_pull_log
from optimist.policies.builtin.uniform import uniform
from optimist.policies.catalogue import Policies, PolicyLike, label_specs, resolve_policy
from optimist.policies.exploration import apply_floor
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import check_floor, parse_floor
from optimist.report.base_result import BaseResult
from optimist.tables import cells
from optimist.tables.options import RewardRangeLike, TableOptions
from optimist.tables.sources import Sources
from optimist.tables.table import open_table
from optimist.tables.table_summary import TableSummary

MAX_RUNS = 100_000
MIN_EFFECTIVE_SAMPLE_SIZE = 10
_ALWAYS_PREFIX = "always:"
_DEFAULT_SCORE_BUDGET = 4_000_000
"""The default run count is the one that takes about this many score evaluations."""
_MIN_DEFAULT_RUNS, _MAX_DEFAULT_RUNS = 10, 200


@dataclass(frozen=True, repr=False)
class Replay(BaseResult, Mapping[str, Estimate]):
    """The `Estimate` of each policy, by label."""

    view = "replay"

    estimates: Mapping[str, Estimate]
    logged: Estimate
    """The value of the logging policy; for a wide table, the mean of all cells."""
    curves: Mapping[str, RewardCurve]
    """By learning policy."""
    arm_curves: Mapping[str, RewardCurve]
    """By arm, for exact replay of a table with few arms."""
    method: ReplayMethod
    runs: int
    confidence: float
    minimize: bool
    seed: int
    table_summary: TableSummary
    notes: Sequence[str]

    def __getitem__(self, label: str) -> Estimate:
        return self.estimates[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.estimates)

    def __len__(self) -> int:
        return len(self.estimates)

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {field: value for field, value in estimate._asdict().items() if field != "shares"}
            for estimate in (*self.values(), self.logged)
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "results": [estimate._asdict() for estimate in self.values()],
            "logged": self.logged._asdict(),
            "method": self.method,
            "runs": self.runs,
            "confidence": self.confidence,
            "minimize": self.minimize,
            "seed": self.seed,
            "notes": self.notes,
            **self.table_summary.to_dict(),
        }


def replay(
    sources: Sources,
    policies: Policies = ("auto", "uniform"),
    *,
    reward_range: RewardRangeLike | None = None,
    minimize: bool = False,
    confidence: float | str = 0.95,
    horizon: int | str | None = None,
    runs: int | str | None = None,
    floor: float | str = 0,
    seed: int | str | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    **table_options: Unpack[TableOptions],
) -> Replay:
    """Estimate the mean reward that each policy would have earned instead of the logging policy.

    Args:
        sources: A file, a data frame, or a list of them.
        policies: Specs or policies, or a mapping from labels to them, as for `simulate`. The spec
            "always:ARM" plays one arm.
        reward_range: The lowest and highest possible reward. It is (0, 1) if all rewards fit.
        minimize: Lower rewards are better.
        confidence: The confidence level of each interval.
        horizon: Stop the learning policies after this many rounds.
        runs: The number of runs to average; by default from 200 down to 10 as the log grows.
        floor: The minimum probability of each arm in every decision, for all the policies.
        seed: Determines the results exactly. By default it is random: see `Replay.seed`.
        workers: The number of threads; one for each core by default.
        progress: Show a progress bar; by default, in a terminal or a notebook.
        table_options: How to read the table: see `optimist.tables.options.TableOptions`.
    """
    policies_by_label = {label: _resolve_spec(spec) for label, spec in label_specs(policies)}
    minimize = checks.parse_flag("minimize", minimize)
    confidence = checks.parse_probability("confidence", confidence)
    horizon = None if horizon is None else checks.parse_count("horizon", horizon)
    requested_runs = None if runs is None else checks.parse_count("runs", runs, 1, MAX_RUNS)
    floor, seed = parse_floor(floor), checks.parse_seed(seed)
    with open_table(sources, table_options, reward_range, as_log=True) as table:
        log = read_pull_log(table)
    table_summary = log.table_summary
    check_floor(floor, len(table_summary.arms))
    notes = [*table_summary.warnings, *log.notes]
    if floor:
        notes.append(f"Each policy gives every arm a probability of at least {floor:g}.")

    estimates, learning_policies = {}, {}
    for label, policy in policies_by_label.items():
        if isinstance(policy, Policy) and policy.function is not uniform.function:
            learning_policies[label] = policy
        else:
            shares = _compute_fixed_shares(policy, table_summary, floor)
            estimates[label] = estimate_fixed_policy(label, log, shares, confidence)
            _validate_sample_size(estimates[label], log)

    run_count, curves, arm_curves = 0, {}, {}
    if learning_policies:
        pulls, bound_policies = group_pulls_by_arm(log, horizon), {}
        for label, policy in learning_policies.items():
            bound_policy, range_notes = table_summary.bind_policy(
                policy, pulls.horizon, minimize, floor
            )
            if bound_policy.forgets and not log.in_order:
                raise OptimistError(
                    f"Policy {label} tracks changes over time, which this log cannot show. It "
                    "needs a full wide table, or arms logged uniformly and in chronological order."
                )
            bound_policies[label] = bound_policy
            notes += range_notes
        affordable_runs = _DEFAULT_SCORE_BUDGET // (pulls.horizon * len(table_summary.arms))
        default_runs = min(_MAX_DEFAULT_RUNS, max(_MIN_DEFAULT_RUNS, affordable_runs))
        run_count = requested_runs or default_runs
        runs_by_label = run_policies(bound_policies, pulls, run_count, seed, workers, progress)
        for label, policy_runs in runs_by_label.items():
            estimates[label] = estimate_learning_policy(label, log, pulls, policy_runs, confidence)
            if pulls.horizon != horizon:  # a short run that the caller requested is no error
                _validate_sample_size(estimates[label], log)
            curves[label] = RewardCurve.from_period_sums(
                policy_runs.on_log.period_sums, pulls.horizon, estimates[label].rounds
            )
        if log.method == "exact":
            arm_curves = compute_arm_curves(log, pulls)
    return Replay(
        estimates={label: estimates[label] for label in policies_by_label},
        logged=estimate_logging_policy(log, confidence),
        curves=curves,
        arm_curves=arm_curves,
        method=log.method,
        runs=run_count,
        confidence=confidence,
        minimize=minimize,
        seed=seed,
        table_summary=table_summary,
        notes=list(dict.fromkeys(notes)),
    )


def _resolve_spec(spec: PolicyLike) -> Policy | str:
    """Return the policy of `spec`, or the arm label of an `always:ARM` spec."""
    if isinstance(spec, str) and spec.lower().startswith(_ALWAYS_PREFIX):
        return cells.normalize_label(spec[len(_ALWAYS_PREFIX) :])
    return resolve_policy(spec)


def _compute_fixed_shares(
    policy: Policy | str, table_summary: TableSummary, floor: float
) -> FloatArray:
    """Return every arm's probability under the uniform policy, or when one arm is always played."""
    arms = table_summary.arms
    if isinstance(policy, Policy):
        return np.full(len(arms), 1 / len(arms))
    if policy not in arms:
        raise make_unknown_name_error("arm", policy, arms)
    return np.array([apply_floor(arm == policy, floor, len(arms)) for arm in arms])


def _validate_sample_size(estimate: Estimate, log: PullLog) -> None:
    """Raise if `estimate` is based on too little data. An exact replay is valid at any size."""
    if log.method == "exact":
        return
    min_rounds = MIN_EFFECTIVE_SAMPLE_SIZE
    if estimate.ips is None:  # a learning policy needs two rounds for each arm
        min_rounds = max(min_rounds, 2 * len(estimate.shares))
    effective_size = estimate.effective_sample_size
    if not (effective_size >= MIN_EFFECTIVE_SAMPLE_SIZE and estimate.rounds >= min_rounds):
        raise OptimistError(
            f"The log cannot support an estimate for {estimate.policy}: it yields "
            f"{estimate.rounds:,} rounds, with an effective sample size of {effective_size:.3g}, "
            f"and at least {min_rounds:,} are needed. Log more rounds, with a sufficient "
            "probability for every arm."
        )
