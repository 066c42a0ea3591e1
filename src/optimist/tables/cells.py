"""Parsing of cells, in Python and in SQL: labels, dates, and numbers with either decimal mark."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from optimist.tables.sql import quote_string, quote_strings

TRUE_WORDS = ("true", "yes", "y", "t", "wahr", "vrai", "verdadero")
FALSE_WORDS = ("false", "no", "n", "f", "falsch", "faux", "falso")
MISSING_MARKERS = ("", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "\\n")

_WHITESPACE = " \t\r\n\u00a0\u202f\u3000"
_CURRENCY_SYMBOLS = "$€£¥₹₩"
_UNICODE_MINUS = "\u2212"
_BOOLEAN_SAMPLE_SIZE = 9

# These tables are keyed by the decimal mark.
_THOUSANDS_MARK = frozendict({".": ",", ",": "."})
_GROUP_SEPARATOR_PATTERN = frozendict(
    {mark: f"[{thousands}'\u2019 \u00a0\u202f]" for mark, thousands in _THOUSANDS_MARK.items()}
)
_INDIAN_GROUPING_PATTERN = "[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"
_NUMBER_PATTERN = frozendict(
    {
        mark: f"[+-]?(([0-9]+|[1-9][0-9]{{0,2}}({separator}[0-9]{{3}})+"
        f"|{_INDIAN_GROUPING_PATTERN if mark == '.' else '0'})"
        f"([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"
        for mark, separator in _GROUP_SEPARATOR_PATTERN.items()
    }
)
_NUMBER_REGEX = frozendict({mark: re.compile(pattern) for mark, pattern in _NUMBER_PATTERN.items()})
_AMBIGUOUS_NUMBER_PATTERN = "[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"


def format_cell(value: object) -> str:
    """Return a value as text. A workbook stores integers as floats, so `.0` is dropped."""
    text = "" if value is None else str(value)
    return text.removesuffix(".0") if isinstance(value, float) else text


def normalize_label(cell: str | None) -> str:
    """Strip surrounding whitespace and apply Unicode NFC. The text is otherwise unchanged."""
    return unicodedata.normalize("NFC", (cell or "").strip(_WHITESPACE))


def build_label_sql(cell_sql: str) -> str:
    """Return the SQL equivalent of `normalize_label`."""
    return f"nfc_normalize(trim(coalesce({cell_sql}::VARCHAR, ''), {quote_string(_WHITESPACE)}))"


def build_timestamp_sql(cell_sql: str) -> str:
    """Return SQL that parses an ISO date or time to Unix seconds, or to NULL if it is invalid."""
    return f"epoch(try_cast(trim({cell_sql}::VARCHAR) AS TIMESTAMPTZ))"


def _strip_symbols(cell: str) -> str:
    return cell.replace(_UNICODE_MINUS, "-").strip(_WHITESPACE + _CURRENCY_SYMBOLS + "%")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_MARKERS


def is_numeric_literal(cell: str) -> bool:
    """Whether `cell` is a number in digits, with either decimal mark."""
    return any(regex.fullmatch(_strip_symbols(cell)) for regex in _NUMBER_REGEX.values())


def is_number(cell: str) -> bool:
    """Whether `cell` is a numeric literal or a boolean word."""
    return cell.lower() in TRUE_WORDS + FALSE_WORDS or is_numeric_literal(cell)


def is_data_value(cell: str) -> bool:
    """Whether `cell` is a number other than a single letter: T or N may be a column name."""
    return is_number(cell) and not (len(cell) == 1 and cell.isalpha())


def is_ambiguous_number(cell: str) -> bool:
    """Whether `cell` is valid with both decimal marks, with values that differ, as 1.234 is."""
    return bool(re.fullmatch(_AMBIGUOUS_NUMBER_PATTERN, _strip_symbols(cell)))


def detect_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the majority decimal mark of the unambiguous numbers, or None if there are none."""
    votes: Counter[str] = Counter()
    for cell in set(map(_strip_symbols, cells)):
        valid_marks = [mark for mark, regex in _NUMBER_REGEX.items() if regex.fullmatch(cell)]
        if len(valid_marks) == 1:
            votes.update(valid_marks)
    return max(".,", key=votes.__getitem__) if votes else None


def detect_decimal_mark_of_counts(cells: Iterable[str]) -> str | None:
    """Infer the decimal mark from integers, in which the mark of 1.234 must separate thousands."""
    for cell in cells:
        if is_ambiguous_number(cell) and not cell.endswith(".000"):
            return "." if "," in cell else ","
    return None


class NumberFormat(NamedTuple):
    """The notation of the numbers in one column."""

    decimal_mark: str
    is_mark_certain: bool
    """If false, a number whose only mark may be a thousands separator is invalid."""
    currency_symbol: str
    has_boolean_words: bool

    @classmethod
    def from_sample(
        cls, sample: Sequence[str], decimal_mark: str, is_mark_certain: bool
    ) -> NumberFormat:
        currency_symbol = max(_CURRENCY_SYMBOLS, key="".join(sample).count)
        has_boolean_words = any(
            cell.isalpha() for cell in sample[:_BOOLEAN_SAMPLE_SIZE] if is_number(cell)
        )
        return cls(decimal_mark, is_mark_certain, currency_symbol, has_boolean_words)

    def build_number_sql(self, cell_sql: str) -> str:
        """Return SQL that parses a cell: to NULL or NaN if missing, and to infinity if invalid."""
        mark, raw_text = self.decimal_mark, f"{cell_sql}::VARCHAR"
        text = f"lower(trim({raw_text}, {quote_string(_WHITESPACE)}))"
        literal = f"replace(replace({text}, '{_UNICODE_MINUS}', '-'), '{self.currency_symbol}', '')"
        literal = f"trim({literal}, {quote_string(_WHITESPACE + '%')})"
        is_valid = f"regexp_full_match({literal}, {quote_string(_NUMBER_PATTERN[mark])})"
        if not self.is_mark_certain:
            grouped_pattern = _AMBIGUOUS_NUMBER_PATTERN.replace(".,", _THOUSANDS_MARK[mark])
            is_valid += f" AND NOT regexp_full_match({literal}, '{grouped_pattern}')"
        separator_pattern = quote_string(_GROUP_SEPARATOR_PATTERN[mark])
        digits = f"replace(regexp_replace({literal}, {separator_pattern}, '', 'g'), ',', '.')"
        # Fast path: one cast parses nearly every cell, and `coalesce` then skips the rest.
        if self.has_boolean_words:
            fast_cast = f"try_cast({raw_text} AS BOOLEAN)::DOUBLE"
        elif mark == ".":
            fast_cast = f"try_cast({cell_sql} AS DOUBLE)"
        else:
            fast_cast = f"try_cast(replace(replace({raw_text}, '.', '?'), ',', '.') AS DOUBLE)"
        return f"""coalesce({fast_cast}, CASE
            WHEN {cell_sql} IS NULL OR {text} IN ({quote_strings(MISSING_MARKERS)}) THEN NULL
            WHEN {text} IN ({quote_strings(TRUE_WORDS)}) THEN 1
            WHEN {text} IN ({quote_strings(FALSE_WORDS)}) THEN 0
            WHEN {is_valid}
                THEN try_cast({digits} AS DOUBLE) / if(contains({raw_text}, '%'), 100, 1)
            ELSE 'inf'::DOUBLE END)"""
