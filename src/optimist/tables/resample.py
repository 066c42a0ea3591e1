"""`read_arms`: simulated arms that resample the rewards of a table."""

from math import sqrt
from typing import Unpack

import numpy as np

from optimist.environments.arms.families import Arm, Bernoulli, Normal
from optimist.environments.arms.recorded import Empirical
from optimist.errors import OptimistError
from optimist.maths.arm_stats import Totals
from optimist.tables.options import RewardRangeLike, TableOptions
from optimist.tables.sheet_query import USED
from optimist.tables.sources import Sources
from optimist.tables.sql import format_double
from optimist.tables.table import Table, open_table
from optimist.tables.table_summary import TableSummary, ValuesByArm

_MAX_UNBINNED_PULLS = 200_000
_BIN_COUNT = 2**16
_FIXED_POINT_STEPS = 2**52
"""The number of integer steps into which the observed reward range is divided."""


def read_arms(
    sources: Sources,
    *,
    reward_range: RewardRangeLike | None = None,
    **table_options: Unpack[TableOptions],
) -> ValuesByArm[Arm]:
    """Return arms for `simulate` that draw a table's rewards at random, with replacement.

    A summary gives Bernoulli arms, or normal arms if it has standard deviations. The arguments are
    those of `read_totals`.
    """
    with open_table(sources, table_options, reward_range) as table:
        table_summary = table.get_single_experiment()
        for label, totals in table_summary.arms.items():
            if not totals.pulls:
                raise OptimistError(
                    f"The arm {label!r} has no rewards to resample. Exclude it with --where or "
                    "--wide."
                )
        if table_summary.shape == "summary":
            arms = {label: _fit_arm(totals) for label, totals in table_summary.arms.items()}
        else:
            arms = _build_empirical_arms(table, table_summary)
    return ValuesByArm.from_summary(arms, table_summary)


def _fit_arm(totals: Totals) -> Arm:
    _, mean, variance, low, high = totals
    if (low, high) == (0, 1):
        return Bernoulli(mean)
    if low is not None and high is not None:
        return Empirical([low, high], [high - mean, mean - low])
    return Normal(mean, sqrt(variance)) if variance else Empirical([mean])


def _build_empirical_arms(table: Table, table_summary: TableSummary) -> dict[str, Arm]:
    """Count every arm's distinct rewards. A large table is binned, which preserves arm means."""
    low, high = table_summary.observed_range
    encoding = table.encode_arms(list(table_summary.arms))
    # Average in fixed point: integer sums do not depend on the thread count, so that a seed
    # still determines the results.
    origin, step = format_double(low), format_double((high - low) / _FIXED_POINT_STEPS or 1.0)
    fixed_point_reward = f"((reward - {origin}) / {step})::BIGINT"
    if table_summary.pull_count > _MAX_UNBINNED_PULLS:
        bin_key = f"{fixed_point_reward} // {_FIXED_POINT_STEPS // _BIN_COUNT}"
    else:
        bin_key = "reward"
    bin_mean = f"{origin} + {step} * avg({fixed_point_reward})"
    results = [
        table.database.execute(
            f"SELECT {encoding.code_sql} AS code, count(*) AS frequency, "
            f"least(max(reward), greatest(min(reward), {bin_mean})) AS bin_mean "
            f"FROM ({sheet_query.build_entries_sql()}) "
            f"WHERE status = {USED} AND code IS NOT NULL GROUP BY code, {bin_key}"
        ).fetchnumpy()
        for sheet_query in table.sheet_queries
    ]
    codes, frequencies, rewards = (
        np.concatenate([result[column] for result in results])
        for column in ("code", "frequency", "bin_mean")
    )
    arm_indices = np.array(encoding.arm_indices)[codes]
    order = np.argsort(arm_indices, kind="stable")
    arm_starts = np.searchsorted(arm_indices[order], np.arange(len(table_summary.arms)))
    bins_by_arm = np.split(order, arm_starts)[1:]  # the first group has arm index -1
    return {
        label: Bernoulli(totals.mean)
        if np.isin(rewards[bins], (0, 1)).all()
        else Empirical(rewards[bins], frequencies[bins])
        for (label, totals), bins in zip(table_summary.arms.items(), bins_by_arm, strict=True)
    }
