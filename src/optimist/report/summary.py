"""The text and tables of a result, independent of the output format."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from math import isinf, isnan
from numbers import Integral, Real
from types import ModuleType
from typing import ClassVar, Protocol


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    label_column_count: int = 1
    """The number of leading columns that hold labels. The others hold numbers, aligned right."""


@dataclass(frozen=True)
class Summary:
    """Every string is plain text, which each renderer escapes for its format."""

    title: str
    subtitle: str
    findings: Sequence[str]
    tables: Sequence[Table]
    notes: Sequence[str] = ()


class Viewable(Protocol):
    view: ClassVar[str]
    """The name of the module in `optimist.views` that describes and plots this result."""


def import_view(result: Viewable) -> ModuleType:
    return import_module(f"optimist.views.{result.view}")


def build_summary(result: Viewable) -> Summary:
    summary: Summary = import_view(result).build_summary(result)
    return summary


def format_value(value: object, digits: int = 4) -> str:
    """Return a cell as text, with a float rounded to `digits` significant digits or an integer.

    >>> format_value(12345.6), format_value(0.123456), format_value(None)
    ('12,346', '0.1235', '-')
    """
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if not isinstance(value, Real):
        return "-" if value is None else str(value)
    number = float(value) + 0.0  # turns -0.0 into 0.0
    if isnan(number) or isinf(number):
        return "-" if isnan(number) else str(number)
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:,.{digits}g}"


def format_with_error(mean: float, error: float) -> str:
    if isnan(error):
        return format_value(mean)
    is_rounding_error = error < 1e-12 * abs(mean)  # as when every run has the same result
    return f"{format_value(mean)} ± {format_value(0 if is_rounding_error else error, 2)}"


def escape_unprintable(text: str) -> str:
    """Return `text` with unprintable characters escaped, so that a terminal interprets none."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
