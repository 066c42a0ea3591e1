"""The SQL that turns a sheet into entries: an arm, its parsed numbers, and a validation status.

An entry is a row of a long table or a summary, or a cell of a wide table.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from optimist.errors import OptimistError
from optimist.tables import cells
from optimist.tables.column_names import RATE_NAMES, normalize_name
from optimist.tables.filters import parse_filters
from optimist.tables.layout import detect_layout
from optimist.tables.options import TableOptions
from optimist.tables.sheet import Sheet
from optimist.tables.sql import format_double, quote_strings

USED, MISSING, FILTERED, TOTAL_ROW = 0, -1, -2, -3
"""An entry's status. A positive status is the 1-based number of the first rule that it violates."""
TOTAL_LABELS = ("total", "totals", "grand total", "sum", "overall", "all", "average", "mean")

_NUMERIC_ROLES = ("reward", "trials", "successes", "mean", "sd", "propensity")
_COUNT_ROLES = ("trials", "successes")
_MAX_MAGNITUDE = 1e100
_NOT_FINITE_MESSAGE = "is not a finite number."


class _ValidationRule(NamedTuple):
    violation_sql: str
    """A predicate that is true for an invalid entry."""
    cell_sql: str
    """The query column that holds the invalid text."""
    message: str
    """The error message, which follows the cell's text."""


class SheetQuery:
    """Builds the queries of one sheet's entries."""

    def __init__(
        self,
        sheet: Sheet,
        options: TableOptions,
        declared_range: tuple[float, float] | None,
        as_log: bool,
    ) -> None:
        self.sheet = sheet
        self._declared_range = declared_range
        self._decimal_mark = options.get("decimal")
        self._filters = parse_filters(options.get("where"), sheet)
        filter_indices = [row_filter.column_index for row_filter in self._filters]
        self.shape, self.role_indices, self.arm_indices = detect_layout(
            sheet, options, filter_indices, as_log
        )
        self.numeric_columns = {
            role: [self.role_indices[role]] for role in _NUMERIC_ROLES if role in self.role_indices
        }
        """The column indices of each numeric role. The rewards of a wide table have several."""
        if self.arm_indices:
            self.numeric_columns = {"reward": list(self.arm_indices)}
        self.two_point_support = (0.0, 1.0)
        """The only two rewards that are assumed to occur in a summary without `sd`."""
        if "mean" in self.role_indices and "sd" not in self.role_indices:
            if not declared_range and normalize_name(self.column_names["mean"]) not in RATE_NAMES:
                raise OptimistError(
                    f"The means in {sheet.name} do not determine the variance of the rewards. "
                    "Give --sd COLUMN, or --range 0,1 if they are rates."
                )
            self.two_point_support = declared_range or self.two_point_support

    @property
    def column_names(self) -> dict[str, str]:
        """The column name of each role."""
        return {role: self.sheet.header[index] for role, index in self.role_indices.items()}

    def build_entries_sql(self, with_position: bool = False) -> str:
        """Return a query with the columns `arm`, `status` and one for each numeric role.

        It also has `experiment` if there is a `by` column, and with `with_position`, `position`:
        the 1-based index of the entry's row.
        """
        rows = self.sheet.query
        if with_position:
            rows = f"SELECT *, row_number() OVER () AS position FROM ({rows})"
        entries = f"SELECT {self._select_list_sql} FROM ({self._build_arm_sql(rows)})"
        return f"SELECT *, ({self._status_sql})::TINYINT AS status FROM ({entries})"

    def build_number_sql(self, column_index: int) -> str:
        """Return SQL that parses a column as numbers."""
        return self._detect_number_format([column_index]).build_number_sql(f"c{column_index}")

    def build_first_violation_sql(self) -> str:
        """Return a query whose only row holds the arguments of `make_violation_error`."""
        cell_branches = " ".join(
            f"WHEN {status} THEN {rule.cell_sql}::VARCHAR"
            for status, rule in enumerate(self._rules, 1)
        )
        return (
            f"SELECT position, status, arm, CASE status {cell_branches} END "
            f"FROM ({self.build_entries_sql(with_position=True)}) WHERE status > 0 LIMIT 1"
        )

    def make_violation_error(
        self, position: int, status: int, arm: str, cell: str | None
    ) -> OptimistError:
        _, cell_sql, message = self._rules[status - 1]
        column_name = arm if cell_sql == "cell" else self.sheet.header[int(cell_sql[1:])]
        text = cells.normalize_label(cell)
        if message == _NOT_FINITE_MESSAGE and cells.is_number(text) and set(text) & set(".,"):
            if cells.is_ambiguous_number(text):
                cause = "can be read in two ways"
            else:
                cause = "differs in notation from the rest of the column"
            message = f"{cause}. Give the decimal mark: --decimal . or --decimal ,"
        return OptimistError(
            f"{self.sheet.name}, row {self.sheet.find_row_number(position)}, "
            f"column {column_name!r}: {text[:60]!r} {message}"
        )

    def _build_arm_sql(self, rows: str) -> str:
        """Add the column `arm` to the query `rows`. A wide table is unpivoted into `cell`."""
        if not self.arm_indices:
            return f"SELECT *, c{self.role_indices['arm']}::VARCHAR AS arm FROM ({rows})"
        names = quote_strings(self.sheet.header[index] for index in self.arm_indices)
        values = ", ".join(f"c{index}::VARCHAR" for index in self.arm_indices)
        return f"SELECT *, unnest([{names}]) AS arm, unnest([{values}]) AS cell FROM ({rows})"

    def _get_cell_sql(self, role: str) -> str:
        return "cell" if self.arm_indices else f"c{self.role_indices[role]}"

    @cached_property
    def _select_list_sql(self) -> str:
        expressions = ["*"]
        if "by" in self.role_indices:
            expressions.append(f"c{self.role_indices['by']}::VARCHAR AS experiment")
        for role, column_indices in self.numeric_columns.items():
            number_format = self._detect_number_format(column_indices, role in _COUNT_ROLES)
            number_sql = number_format.build_number_sql(self._get_cell_sql(role))
            expressions.append(f"{number_sql} AS {role}")
        for filter_index, row_filter in enumerate(self._filters):
            predicate = row_filter.build_predicate_sql(self.build_number_sql)
            expressions.append(f"{predicate} AS passes_filter{filter_index}")
        return ", ".join(expressions)

    def _get_sample(self, column_indices: Sequence[int]) -> list[str]:
        return [cell for index in column_indices for cell in self.sheet.get_column_sample(index)]

    def _detect_number_format(
        self, column_indices: Sequence[int], is_count: bool = False
    ) -> cells.NumberFormat:
        sample, delimiter = self._get_sample(column_indices), self.sheet.delimiter
        mark = self._decimal_mark or cells.detect_decimal_mark(sample)
        if not mark and is_count and delimiter != ",":
            mark = cells.detect_decimal_mark_of_counts(sample)
        if not mark and delimiter and len(self.numeric_columns) > 1:
            numeric_indices = [indices[0] for indices in self.numeric_columns.values()]
            mark = cells.detect_decimal_mark(self._get_sample(numeric_indices))
        is_mark_certain = bool(mark) or is_count or delimiter == ","
        default_mark = "," if delimiter == ";" else "."
        return cells.NumberFormat.from_sample(sample, mark or default_mark, is_mark_certain)

    @cached_property
    def _rules(self) -> list[_ValidationRule]:
        rules = [
            _ValidationRule(
                f"passes_filter{filter_index} IS NULL",
                f"c{row_filter.column_index}",
                f"cannot be compared with {row_filter.values[0]}.",
            )
            for filter_index, row_filter in enumerate(self._filters)
        ]

        def add_rule(role: str, violation_sql: str, message: str) -> None:
            if role in self.numeric_columns:
                rules.append(_ValidationRule(violation_sql, self._get_cell_sql(role), message))

        def reject_if(role: str, condition: str, message: str) -> None:
            add_rule(role, f"({condition}) AND NOT isnan({role})", message)

        def require_if(role: str, condition: str) -> None:
            add_rule(role, f"{condition} AND NOT {_build_presence_sql(role)}", f"gives no {role}.")

        for role in self.numeric_columns:
            reject_if(role, f"abs({role}) > {_MAX_MAGNITUDE}", _NOT_FINITE_MESSAGE)
        for role in _COUNT_ROLES:
            reject_if(role, f"{role} < 0 OR {role} != floor({role})", "is not a count.")
        reject_if("successes", "successes > trials", "is more successes than there are trials.")
        reject_if("sd", "sd < 0", "is a negative standard deviation.")
        reject_if("propensity", "propensity <= 0 OR propensity > 1", "is not in the range (0, 1].")
        if self._declared_range:
            low, high = map(format_double, self._declared_range)
            outside = "outside the reward range, {:g} to {:g}.".format(*self._declared_range)
            for role in ("reward", "mean"):
                reject_if(role, f"{role} < {low} OR {role} > {high}", f"is {outside}")
            reject_if(
                "successes", f"{low} > 0 OR {high} < 1", f"counts rewards of 0 or 1, {outside}"
            )
        elif "sd" not in self.numeric_columns:
            reject_if(
                "mean", "mean < 0 OR mean > 1", "is not a rate from 0 to 1. Give --range or --sd."
            )
        require_if("trials", self._has_outcome_sql)
        require_if("propensity", self._has_outcome_sql)
        require_if("sd", f"{_build_presence_sql('mean')} AND trials > 1")
        return rules

    @property
    def _has_outcome_sql(self) -> str:
        outcome_roles = ("reward", "successes", "mean")
        return _build_presence_sql(next(filter(self.numeric_columns.__contains__, outcome_roles)))

    @cached_property
    def _status_sql(self) -> str:
        cases = [(f"NOT passes_filter{index}", FILTERED) for index in range(len(self._filters))]
        if self.arm_indices and 0 not in self.arm_indices:
            is_total_row = f"lower(trim(c0::VARCHAR)) IN ({quote_strings(TOTAL_LABELS)})"
            cases.append((is_total_row, TOTAL_ROW))
        cases += [(rule.violation_sql, status) for status, rule in enumerate(self._rules, 1)]
        if "trials" in self.numeric_columns:
            cases.append(("trials = 0", USED))
        cases.append((self._has_outcome_sql, USED))
        branches = " ".join(f"WHEN {condition} THEN {status}" for condition, status in cases)
        return f"CASE {branches} ELSE {MISSING} END"


def _build_presence_sql(role: str) -> str:
    """Return a predicate that is true if the number of `role` is not missing."""
    return f"({role} IS NOT NULL AND NOT isnan({role}))"
