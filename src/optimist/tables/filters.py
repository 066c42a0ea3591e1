"""Row filters such as `country=DE` or `date>=2026-03-01`. Their text is never executed as SQL."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from optimist import checks
from optimist.errors import OptimistError
from optimist.tables import cells
from optimist.tables.column_names import find_column_index
from optimist.tables.options import Conditions
from optimist.tables.sheet import Sheet
from optimist.tables.sql import format_double, quote_string, quote_strings

_CONDITION = re.compile(r"(?P<column>.+?)(?P<operator>!=|<=|>=|==|=|<|>)(?P<value>.*)", re.DOTALL)
_SECONDS_PER_DAY = 86_400


class _Condition(NamedTuple):
    column_name: object
    operator: str
    value: object


class RowFilter(NamedTuple):
    column_index: int
    operator: str
    values: list[str]
    """The operand. Only `=` can have several, of which any one may match."""

    def build_predicate_sql(self, build_number_sql: Callable[[int], str]) -> str:
        """Return SQL that is true for rows to keep, and NULL if the cell cannot be compared."""
        cell, value = f"c{self.column_index}", self.values[0]
        label = cells.build_label_sql(cell)
        if self.operator in ("=", "!="):
            membership = "IN" if self.operator == "=" else "NOT IN"
            if all(operand.lower() in ("true", "false") for operand in self.values):
                return f"lower({label}) {membership} ({quote_strings(self.values).lower()})"
            return f"{label} {membership} ({quote_strings(self.values)})"
        if _is_iso_date(value):
            left = cells.build_timestamp_sql(cell)
            right = cells.build_timestamp_sql(quote_string(value))
            if len(value) == len("YYYY-MM-DD"):  # compare days, so that <= includes the whole day
                left = f"floor({left} / {_SECONDS_PER_DAY}) * {_SECONDS_PER_DAY}"
        else:
            left = f"nullif({build_number_sql(self.column_index)}, 'inf'::DOUBLE)"
            description = f"In where, an operand of {self.operator} that is not an ISO date"
            right = format_double(checks.parse_number(description, value))
        is_missing = f"lower({label}) IN ({quote_strings(cells.MISSING_MARKERS)})"
        return f"if({is_missing}, false, {left} {self.operator} {right})"


def parse_filters(where: Conditions | None, sheet: Sheet) -> list[RowFilter]:
    """Return the filters that a row must all pass. Several `=` on one column merge into one."""
    filters: list[RowFilter] = []
    allowed_values_by_column: dict[int, list[str]] = {}
    for column_name, operator, value in _parse_conditions(where):
        column_index = find_column_index(sheet.header, column_name, sheet.name)
        values = [cells.normalize_label(str(value))]
        if operator == "=":
            if column_index in allowed_values_by_column:
                allowed_values_by_column[column_index] += values
                continue
            allowed_values_by_column[column_index] = values
        filters.append(RowFilter(column_index, operator, values))
    return filters


def _parse_conditions(where: Conditions | None) -> list[_Condition]:
    if isinstance(where, Mapping):
        return [
            _Condition(column_name, "=", value)
            for column_name, values in where.items()
            for value in (values if isinstance(values, list | tuple | set) else [values])
        ]
    return list(map(_parse_condition, [where] if isinstance(where, str) else where or ()))


def _parse_condition(condition: object) -> _Condition:
    match = _CONDITION.fullmatch(str(condition))
    if not match:
        raise OptimistError(
            f"where takes COLUMN=VALUE, or one of != < <= > >= instead of =; got {condition!r}."
        )
    return _Condition(match["column"], match["operator"].replace("==", "="), match["value"])


def _is_iso_date(value: str) -> bool:
    try:
        datetime.fromisoformat(value)
    except ValueError:
        return False
    return "-" in value
