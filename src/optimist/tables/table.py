"""`open_table`: validates any sources and computes every arm's totals, in a single pass."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import isclose
from pathlib import Path
from typing import NamedTuple

import duckdb

from optimist import checks
from optimist.errors import OptimistError
from optimist.maths.arm_stats import Totals
from optimist.tables import cells
from optimist.tables.column_names import normalize_name
from optimist.tables.database import Database, make_read_error, open_temporary_database
from optimist.tables.options import RewardRangeLike, TableOptions, validate_table_options
from optimist.tables.sheet_query import (
    FILTERED,
    MISSING,
    TOTAL_LABELS,
    TOTAL_ROW,
    USED,
    SheetQuery,
)
from optimist.tables.sources import Sources, open_sheet
from optimist.tables.sql import format_double, quote_string
from optimist.tables.table_summary import TableSummary, merge_totals

MAX_ARMS = 100_000
_FETCH_ROW_COUNT = 10_000


@contextmanager
def open_table(
    sources: Sources,
    options: TableOptions,
    reward_range: RewardRangeLike | None = None,
    as_log: bool = False,
) -> Iterator[Table]:
    """Read and validate `sources`. Inside the `with` block, their rows can be queried again.

    With `as_log`, time and propensity columns are detected too.
    """
    validate_table_options(options)
    declared_range = None if reward_range is None else checks.parse_reward_range(reward_range)
    is_collection = isinstance(sources, list | tuple | Iterator) and not hasattr(sources, "read")
    source_list = list(sources) if is_collection else [sources]
    if not source_list:
        raise OptimistError("Give at least one table.")
    path_counts = Counter(
        os.path.realpath(source) for source in source_list if isinstance(source, str | os.PathLike)
    )
    for path, count in path_counts.items():
        if count > 1:
            raise OptimistError(f"The table {path} is given twice.")
    with open_temporary_database() as (database, temporary_directory):
        sheets = [
            open_sheet(source, options, database, temporary_directory / str(source_index))
            for source_index, source in enumerate(source_list)
        ]
        sheet_queries = [
            SheetQuery(sheet, options, declared_range, as_log) for sheet in sheets if sheet.sample
        ]
        if not sheet_queries:
            raise OptimistError(f"{sheets[0].name} has a header but no rows.")
        yield Table(sheet_queries, options, declared_range, database, temporary_directory)


class ArmEncoding(NamedTuple):
    """Integer codes of the raw arm labels, so that a query returns no strings."""

    code_sql: str
    """The code of an entry's arm; NULL if no used entry has its label."""
    arm_indices: list[int]
    """The arm index of each code; -1 if the label is not an arm, such as a row of totals."""


class _Schema(NamedTuple):
    """What the sheets of one table must have in common."""

    shape: str
    roles: set[str]
    outcome_name: str


class Table:
    """The sheets of all sources, with a `TableSummary` for each experiment in `experiments`."""

    def __init__(
        self,
        sheet_queries: list[SheetQuery],
        options: TableOptions,
        declared_range: tuple[float, float] | None,
        database: Database,
        temporary_directory: Path,
    ) -> None:
        self.sheet_queries = sheet_queries
        self.options = options
        self.database = database
        self._temporary_directory = temporary_directory
        self._raw_labels: set[str] = set()
        """Every spelling of every arm label, before normalisation."""
        self._partial_totals: dict[str, dict[str, list[Totals]]] = defaultdict(
            lambda: defaultdict(list)
        )
        """By experiment, then by arm."""
        self._missing_counts: dict[str, Counter[str]] = defaultdict(Counter)
        """By experiment, then by arm."""
        self._skipped_counts: Counter[str] = Counter()
        for sheet_query in sheet_queries:
            self._validate_schema(sheet_query)
            self._aggregate_sheet(sheet_query)
        for experiment in self._missing_counts.keys() - self._partial_totals.keys():
            self._skipped_counts["no_rewards"] += self._missing_counts[experiment].total()
        self.experiments = {
            experiment: self._summarize_experiment(experiment, declared_range)
            for experiment in sorted(self._partial_totals, key=_make_natural_sort_key)
        }
        if not any(table_summary.pull_count for table_summary in self.experiments.values()):
            is_filtered = self._skipped_counts["filtered"] > 0
            cause = "no row passes the filter" if is_filtered else "they are all missing"
            raise OptimistError(f"{sheet_queries[0].sheet.name} has no rewards: {cause}.")

    def get_single_experiment(self, hint: str = "") -> TableSummary:
        """Return the only experiment. If there are several, raise an error that includes `hint`."""
        if len(self.experiments) > 1:
            column_name = self.sheet_queries[0].column_names["by"]
            example = quote_string(f"{column_name}={next(iter(self.experiments))}")
            raise OptimistError(
                f"The column {column_name!r} names {len(self.experiments):,} experiments. {hint}"
                f"Select one with --where {example}, or pool them with --by none."
            )
        return next(iter(self.experiments.values()))

    def encode_arms(self, arms: Sequence[str]) -> ArmEncoding:
        """Define an ENUM type of the raw labels. Call this at most once for a table."""
        raw_labels = sorted(self._raw_labels)
        indices_by_arm = {arm: arm_index for arm_index, arm in enumerate(arms)}
        self.database.execute(
            "CREATE TYPE label AS ENUM (SELECT unnest(?::VARCHAR[]))", [raw_labels]
        )
        return ArmEncoding(
            "enum_code(try_cast(arm AS label))",
            [indices_by_arm.get(cells.normalize_label(label), -1) for label in raw_labels],
        )

    def _execute_query(self, sheet_query: SheetQuery, build_sql: Callable[[], str]) -> Database:
        """Execute `build_sql()`. If DuckDB cannot parse the sheet, retry on a regularised copy."""
        sheet = sheet_query.sheet
        try:
            try:
                return self.database.execute(build_sql())
            except duckdb.Error:
                if sheet.read_records is None:
                    raise
                sheet_index = self.sheet_queries.index(sheet_query)
                sheet.switch_to_csv_copy(self._temporary_directory / f"copy{sheet_index}")
                return self.database.execute(build_sql())
        except duckdb.Error as error:
            raise make_read_error(sheet.name, error) from None

    def _validate_schema(self, sheet_query: SheetQuery) -> None:
        first_query = self.sheet_queries[0]
        if _get_schema(sheet_query) != _get_schema(first_query):
            raise OptimistError(
                f"The tables do not match: {_describe_layout(first_query)}, and "
                f"{_describe_layout(sheet_query)}. Give them the same columns."
            )

    def _aggregate_sheet(self, sheet_query: SheetQuery) -> None:
        self._execute_query(sheet_query, lambda: _build_totals_sql(sheet_query))
        while groups := self.database.fetchmany(_FETCH_ROW_COUNT):
            for raw_experiment, raw_label, status, entry_count, *totals_fields in groups:
                if status > 0:
                    result = self._execute_query(sheet_query, sheet_query.build_first_violation_sql)
                    raise sheet_query.make_violation_error(*result.fetchall()[0])
                experiment = cells.normalize_label(raw_experiment)
                totals = Totals(*totals_fields)
                self._record_group(sheet_query, experiment, raw_label, status, entry_count, totals)
            if len(self._raw_labels) > MAX_ARMS:
                raise OptimistError(
                    f"{sheet_query.sheet.name} has more than {MAX_ARMS:,} arms, which is the "
                    f"limit. If {sheet_query.column_names.get('arm')!r} is not the column of arms, "
                    "give --arm COLUMN."
                )

    def _record_group(
        self,
        sheet_query: SheetQuery,
        experiment: str,
        raw_label: str | None,
        status: int,
        entry_count: int,
        totals: Totals,
    ) -> None:
        arm = cells.normalize_label(raw_label)
        if status in (FILTERED, TOTAL_ROW):
            row_count = entry_count // max(1, len(sheet_query.arm_indices))
            self._skipped_counts["filtered" if status == FILTERED else "totals"] += row_count
        elif not arm:
            if status == USED:
                self._skipped_counts["no_arm"] += entry_count
        elif status == MISSING:
            self._missing_counts[experiment][arm] += entry_count
        else:
            self._raw_labels.add(str(raw_label))
            self._partial_totals[experiment][arm].append(totals)

    def _summarize_experiment(
        self, experiment: str, declared_range: tuple[float, float] | None
    ) -> TableSummary:
        first_query = self.sheet_queries[0]
        partial_totals = self._partial_totals[experiment]
        missing_counts = self._missing_counts[experiment]
        skipped_counts = self._skipped_counts.copy()
        wide_labels = [
            sheet_query.sheet.header[column_index]
            for sheet_query in self.sheet_queries
            for column_index in sheet_query.arm_indices
        ]
        # A label that occurs once, without a reward, is likelier a footnote or a truncated row.
        unrewarded_labels = {arm for arm, count in missing_counts.items() if count > 1}
        labels = wide_labels or sorted(
            {*partial_totals, *unrewarded_labels}, key=_make_natural_sort_key
        )
        arms = {arm: merge_totals(partial_totals.get(arm, ())) for arm in labels}
        for arm in [arm for arm in arms if _is_total_of_other_arms(arm, arms)]:
            del arms[arm]
            if first_query.shape != "wide":
                skipped_counts["totals"] += 1
        ignored_columns = []
        if first_query.arm_indices:
            ignored_columns = [
                name for name in first_query.sheet.header if name and name not in arms
            ]
        return TableSummary(
            source_names=[sheet_query.sheet.name for sheet_query in self.sheet_queries],
            shape=first_query.shape,
            columns=first_query.column_names,
            ignored_columns=ignored_columns,
            arms=arms,
            missing={
                arm: missing_counts[arm]
                for arm in sorted(missing_counts, key=_make_natural_sort_key)
            },
            skipped={reason: count for reason, count in sorted(skipped_counts.items()) if count},
            declared_range=declared_range,
        )


def _get_schema(sheet_query: SheetQuery) -> _Schema:
    column_names = sheet_query.column_names
    roles = set(sheet_query.numeric_columns) | (column_names.keys() & {"by"})
    outcome_name = column_names.get("reward") or column_names.get("successes") or ""
    return _Schema(sheet_query.shape, roles, normalize_name(outcome_name))


def _describe_layout(sheet_query: SheetQuery) -> str:
    columns = sheet_query.column_names or "a column for each arm"
    return f"{sheet_query.sheet.name} is {sheet_query.shape}, with {columns}"


def _build_totals_sql(sheet_query: SheetQuery) -> str:
    """Return a query of experiment, arm, status, entry count and the fields of `Totals`."""
    numeric_roles = sheet_query.numeric_columns.keys()
    if "reward" in numeric_roles:
        outcome = "reward"
        fields = "count(*), fsum(outcome) / count(*), var_pop(outcome), min(outcome), max(outcome)"
    elif "sd" in numeric_roles:
        # The mean is a grouping key too, since a sum of squared means would lose precision.
        outcome = "mean"
        sum_of_squared_deviations = "fsum((trials - 1) * if(trials > 1, sd * sd, 0))"
        fields = f"fsum(trials), outcome, {sum_of_squared_deviations} / fsum(trials), NULL, NULL"
    else:
        outcome = "successes" if "successes" in numeric_roles else "mean * trials"
        mean = "fsum(outcome) / fsum(trials)"
        low, high = map(format_double, sheet_query.two_point_support)
        fields = f"fsum(trials), {mean}, ({mean} - {low}) * ({high} - {mean}), {low}, {high}"
    if "trials" in numeric_roles:
        outcome = f"if(trials > 0, {outcome}, NULL)"
    entries = (
        f"SELECT *, if(status = {USED}, {outcome}, NULL) AS outcome "
        f"FROM ({sheet_query.build_entries_sql()})"
    )
    # NULL is not a grouping key, whereas a constant `experiment` column would slow the query.
    experiment = "experiment" if "by" in sheet_query.role_indices else "NULL"
    return f"SELECT {experiment}, arm, status, count(*), {fields} FROM ({entries}) GROUP BY ALL"


def _is_total_of_other_arms(label: str, arms: Mapping[str, Totals]) -> bool:
    """Whether `label` is named like a total and has its value. An arm may be a brand "Total"."""
    if label.lower() not in TOTAL_LABELS or len(arms) < 3:
        return False
    candidate = arms[label]
    others = merge_totals([totals for arm, totals in arms.items() if arm != label])
    if candidate.pulls not in (1, others.pulls, others.pulls / (len(arms) - 1)):
        return False
    if label.lower() in ("average", "mean"):
        return isclose(candidate.mean, others.mean, rel_tol=1e-2)
    return isclose(candidate.pulls * candidate.mean, others.pulls * others.mean, rel_tol=1e-2)


def _make_natural_sort_key(label: str) -> tuple[list[tuple[int, str]], str]:
    """Return a key that sorts "Ad 2" before "Ad 10": runs of digits compare by length first."""
    segments = re.split(r"([0-9]+)", label)  # the segments at odd indices are digits
    return [
        (len(segment) if index % 2 else 0, segment.casefold())
        for index, segment in enumerate(segments)
    ], label
