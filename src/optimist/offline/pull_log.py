"""A table's pulls as arrays, and the replay method that they support. A biased log is an error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from optimist.errors import OptimistError
from optimist.tables import cells
from optimist.tables.layout import PROPENSITY_FROM_SHARE
from optimist.tables.sheet_query import USED, SheetQuery
from optimist.tables.table import Table
from optimist.tables.table_summary import TableSummary

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.integer]
type ReplayMethod = Literal["exact", "rejection", "weighted"]

MAX_PULLS = 50_000_000
_SIGNIFICANCE_LEVEL = 1e-4
_MAX_EMPTY_CELL_FRACTION = 0.1
"""A wide table with more empty cells than this is replayed by weights, not exactly."""
_UNIFORMITY_PERIOD_COUNT = 8
_MAX_EXCESS_REPEAT_FRACTION = 0.1
"""A log counts as grouped by arm if this fraction of the expected arm changes is absent."""


@dataclass(frozen=True)
class PullLog:
    """Arrays with one element for each pull, in chronological order if that is known."""

    table_summary: TableSummary
    arms: IntArray
    rewards: FloatArray
    round_indices: IntArray
    """Non-decreasing. The pulls in one row of a wide table have the same round index."""
    propensities: FloatArray | float
    """A scalar applies to every pull."""
    method: ReplayMethod
    in_order: bool
    """Whether a policy replays the rows in sequence, rather than shuffled."""
    notes: list[str]

    @property
    def round_count(self) -> int:
        return int(self.round_indices[-1]) + 1

    @cached_property
    def is_binary(self) -> bool:
        return bool(((self.rewards == 0) | (self.rewards == 1)).all())


class _PullColumns(NamedTuple):
    """The fetched columns; None for those that the table lacks."""

    arms: IntArray
    rewards: FloatArray
    row_positions: IntArray | None
    times: FloatArray | None
    propensities: FloatArray | None

    def select_pulls(self, selector: IntArray | NDArray[np.bool]) -> _PullColumns:
        return _PullColumns._make(None if column is None else column[selector] for column in self)


def read_pull_log(table: Table) -> PullLog:
    """Fetch the pulls of `table`, sort them by time, and select the replay method."""
    table_summary = table.get_single_experiment()
    _validate_table(table_summary)
    pulls = _fetch_pulls(table, table_summary)
    notes = []
    if pulls.times is not None and not np.isfinite(pulls.times).all():
        time_column = table_summary.columns.get("time")
        if table.options.get("time"):
            raise OptimistError(
                f"Every row needs a time in {time_column!r}: a number, or a date like 2026-03-01."
            )
        notes.append(f"{time_column!r} is not all numbers or ISO dates, so the row order is used.")
        pulls = pulls._replace(times=None)
    if pulls.times is not None and not (np.diff(pulls.times) >= 0).all():
        pulls = pulls.select_pulls(np.argsort(pulls.times, kind="stable"))
    arms, rewards, row_positions, times, logged_propensities = pulls
    if row_positions is None:
        round_indices = np.arange(len(arms))
    else:
        round_indices = np.cumsum(np.diff(row_positions, prepend=row_positions[0]) != 0)
    pull_counts = np.array([totals.pulls for totals in table_summary.arms.values()])

    method: ReplayMethod = "weighted"
    in_order = False
    propensities: FloatArray | float
    is_wide = table_summary.shape == "wide"
    if is_wide or table.options.get("propensity") == PROPENSITY_FROM_SHARE:
        propensities = (pull_counts / len(arms))[arms]
        min_cells = (1 - _MAX_EMPTY_CELL_FRACTION) * (round_indices[-1] + 1) * len(pull_counts)
        if is_wide and len(arms) >= min_cells:
            method, in_order = "exact", True
    elif logged_propensities is not None and (
        np.ptp(logged_propensities) > 0 or logged_propensities[0] == 1
    ):
        _validate_propensities(logged_propensities, table_summary)
        propensities = logged_propensities
    else:
        _validate_uniform_logging(arms, pull_counts, times, table_summary)
        method, propensities = "rejection", 1 / len(pull_counts)
        in_order = not _is_grouped(arms, rewards, pull_counts)
        if not in_order:
            notes.append("The rows are grouped by arm or reward, so each run shuffles them.")
    return PullLog(
        table_summary, arms, rewards, round_indices, propensities, method, in_order, notes
    )


def _validate_table(table_summary: TableSummary) -> None:
    if table_summary.shape == "summary":
        raise OptimistError(
            "A summary has no individual pulls to replay. Use simulate --data, which draws new "
            "rewards."
        )
    if len(table_summary.arms) < 2:
        raise OptimistError("Replay needs at least two arms, and this table has one.")
    if table_summary.pull_count > MAX_PULLS:
        raise OptimistError(
            f"Replay holds up to {MAX_PULLS:,} rewards in memory, and this table has "
            f"{table_summary.pull_count:,}. Select a period with --where."
        )
    for arm, totals in table_summary.arms.items():
        if not totals.pulls:
            raise OptimistError(
                f"The arm {arm!r} has no rewards to replay. Exclude it with --where or --wide."
            )


def _fetch_pulls(table: Table, table_summary: TableSummary) -> _PullColumns:
    encoding = table.encode_arms(list(table_summary.arms))
    results, position_offset = [], 0
    for sheet_query in table.sheet_queries:
        is_wide = bool(sheet_query.arm_indices)
        expressions = [f"{encoding.code_sql} AS code", "reward"]
        if is_wide:
            expressions.append("position")
        if "time" in sheet_query.role_indices:
            expressions.append(f"{_build_time_sql(sheet_query)} AS time")
        if "propensity" in sheet_query.numeric_columns:
            expressions.append("propensity")
        result = table.database.execute(
            f"SELECT {', '.join(expressions)} "
            f"FROM ({sheet_query.build_entries_sql(with_position=is_wide)}) "
            f"WHERE status = {USED} AND code IS NOT NULL"
        ).fetchnumpy()
        if is_wide:
            result["position"] += position_offset
            position_offset = result["position"].max(initial=position_offset)
        results.append(result)
    columns = {
        name: np.concatenate([result[name] for result in results])
        for name in results[0]
        if all(name in result for result in results)
    }
    pulls = _PullColumns(
        arms=np.array(encoding.arm_indices, np.int32)[columns["code"]],
        rewards=columns["reward"],
        row_positions=columns.get("position"),
        times=columns.get("time"),
        propensities=columns.get("propensity"),
    )
    return pulls.select_pulls(pulls.arms >= 0) if min(encoding.arm_indices) < 0 else pulls


def _build_time_sql(sheet_query: SheetQuery) -> str:
    """Return SQL that parses the time column as numbers or ISO dates; NaN where that fails."""
    column_index = sheet_query.role_indices["time"]
    if all(map(cells.is_number, sheet_query.sheet.get_column_sample(column_index)[:20])):
        time_sql = sheet_query.build_number_sql(column_index)
    else:
        time_sql = cells.build_timestamp_sql(f"c{column_index}")
    return f"coalesce({time_sql}, 'nan')"


def _fails_chi_squared_test(
    observed: IntArray, expected: FloatArray | float, degrees_of_freedom: int
) -> bool:
    statistic = ((observed - expected) ** 2 / expected).sum()
    return bool(chdtrc(degrees_of_freedom, statistic) < _SIGNIFICANCE_LEVEL)


def _validate_uniform_logging(
    arms: IntArray, pull_counts: IntArray, times: FloatArray | None, table_summary: TableSummary
) -> None:
    """Without propensities, replay is unbiased only if arms were selected uniformly at random."""
    hint = (
        "Name the column of each choice's probability with --propensity. If the split was fixed "
        "in advance and the rewards do not change with time, give --propensity "
        f"{PROPENSITY_FROM_SHARE}."
    )
    arm_count = len(pull_counts)
    if _fails_chi_squared_test(pull_counts, pull_counts.mean(), arm_count - 1):
        labels = list(table_summary.arms)
        raise OptimistError(
            f"The arms were not logged uniformly: {labels[pull_counts.argmax()]!r} has "
            f"{pull_counts.max():,} pulls and {labels[pull_counts.argmin()]!r} has "
            f"{pull_counts.min():,}. {hint}"
        )
    if times is None:
        return
    # Split at time values, not row indices: rows with equal times may be in any order.
    quantile_indices = (
        np.arange(1, _UNIFORMITY_PERIOD_COUNT) * len(times) // _UNIFORMITY_PERIOD_COUNT
    )
    periods = np.split(arms, np.searchsorted(times, np.unique(times[quantile_indices])))
    observed = np.array(
        [np.bincount(period, minlength=arm_count) for period in periods if len(period)]
    )
    expected = np.outer(observed.sum(axis=1), pull_counts / len(arms))
    degrees_of_freedom = (len(observed) - 1) * (arm_count - 1)
    if len(observed) > 1 and _fails_chi_squared_test(observed, expected, degrees_of_freedom):
        raise OptimistError(
            f"The arms were not logged uniformly over {table_summary.columns['time']!r}: they ran "
            f"at different times, so a trend would look like a difference between them. {hint}"
        )


def _is_grouped(arms: IntArray, rewards: FloatArray, pull_counts: IntArray) -> bool:
    """Whether an arm repeats more often than in a random order, or the rewards are sorted."""
    repeat_probability, pair_count = ((pull_counts / len(arms)) ** 2).sum(), len(arms) - 1
    excess_repeats = np.count_nonzero(arms[1:] == arms[:-1]) - repeat_probability * pair_count
    threshold = max(
        3 * np.sqrt(pair_count * repeat_probability * (1 - repeat_probability)),
        _MAX_EXCESS_REPEAT_FRACTION * pair_count * (1 - repeat_probability),
    )
    is_monotonic = (rewards[1:] > rewards[:-1]).any() != (rewards[1:] < rewards[:-1]).any()
    return bool(excess_repeats > threshold or is_monotonic)


def _validate_propensities(propensities: FloatArray, table_summary: TableSummary) -> None:
    """If every arm had a positive probability in every round, E[1 / propensity] = arm count."""
    arm_count, weights = len(table_summary.arms), 1 / propensities
    mean_weight, standard_error = weights.mean(), weights.std() / np.sqrt(len(weights))
    if abs(mean_weight - arm_count) > max(0.2 * arm_count, 5 * standard_error):
        raise OptimistError(
            f"The propensities in {table_summary.columns['propensity']!r} cannot support an "
            f"estimate: 1 / propensity averages {mean_weight:.3g}, but should be about the number "
            f"of arms, {arm_count}. Either they are not the probabilities of the logged choices, "
            "or some arms had a probability near 0 in some rounds."
        )
