"""Detection of a sheet's shape and column roles. Ambiguity is an error that names the option."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

from optimist.errors import OptimistError
from optimist.tables import cells
from optimist.tables.column_names import (
    METADATA_WORDS,
    NAMES_BY_ROLE,
    find_column_index,
    matches_role,
    normalize_name,
    split_words,
)
from optimist.tables.options import ROLES, SHAPE_ROLES, TableOptions
from optimist.tables.sheet import Sheet

type Shape = Literal["long", "wide", "summary"]

PROPENSITY_FROM_SHARE = "share"
"""The value of the `propensity` option for a fixed split: an arm's share of rows is used."""

_RESERVED_VALUES = frozendict(by="none", time="none", propensity=PROPENSITY_FROM_SHARE)
"""Option values that do not name a column."""
_DATE_OR_TIME = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b|\d{1,2}:\d\d")
_UNIT_SUFFIX = re.compile(r"(?<=\d) ?[^\W\d]{1,5}$")
_MAX_LISTED_COLUMNS = 30
_SHAPE_HINT = (
    "Give --arm and --reward (a row for each pull), --arm, --trials and --successes (totals), or "
    "--wide with the columns that are arms."
)


class Layout(NamedTuple):
    shape: Shape
    role_indices: dict[str, int]
    """The column index of each role."""
    arm_indices: Sequence[int] = ()
    """The indices of the columns of a wide table that are arms."""


def detect_layout(
    sheet: Sheet, options: TableOptions, filter_indices: Sequence[int], as_log: bool
) -> Layout:
    """Return the layout of `sheet`.

    Args:
        filter_indices: The columns that `where` refers to.
        as_log: Also look for time and propensity columns.
    """
    detector = _LayoutDetector(sheet, options, filter_indices)
    if options.get("by") is None and len(sheet.header) > 2:
        detector.assign_by_name("by", take_first_match=True)
    layout = detector.detect_shape()
    if as_log and options.get("propensity") is None and layout.shape == "long":
        detector.assign_by_name("propensity")
    if as_log and options.get("time") is None:
        detector.assign_time(layout.shape)
    return layout


class _LayoutDetector:
    """Assigns columns to roles in `role_indices`, which the returned `Layout` shares."""

    def __init__(self, sheet: Sheet, options: TableOptions, filter_indices: Sequence[int]) -> None:
        self.sheet = sheet
        self.header = sheet.header
        self.wide_option = options.get("wide")
        self.filter_indices = filter_indices
        self.get_column_sample = cache(sheet.get_column_sample)
        self.role_indices: dict[str, int] = {}
        for role in ROLES:
            name = options.get(role)
            if name is not None and name != _RESERVED_VALUES.get(role):
                column_index = find_column_index(sheet.header, name, sheet.name)
                if column_index in self.role_indices.values():
                    raise OptimistError(f"The column {name!r} is given for two options.")
                self.role_indices[role] = column_index

    def detect_shape(self) -> Layout:
        given_roles = self.role_indices.keys() & SHAPE_ROLES
        if self.wide_option or not (given_roles or self.has_role_names()):
            arm_indices = self.find_wide_arms()
            if self.wide_option or len(arm_indices) > 1 or not self.find_text_columns():
                self.validate_wide_arms(arm_indices)
                return Layout("wide", self.role_indices, arm_indices)
        may_be_summary = "reward" not in given_roles and (
            given_roles - {"arm"} or self.find_by_name("trials")
        )
        if may_be_summary and self.assign_summary_roles():
            self.assign_required("arm", self.find_text_columns())
            return Layout("summary", self.role_indices)
        if not self.assign_by_name("arm") and self.assign_by_name("reward"):
            self.assign_required("arm", self.find_text_columns() or self.find_numeric_columns())
        self.assign_required("arm", self.find_text_columns())
        self.assign_required("reward", self.find_numeric_columns())
        if "reward" not in given_roles:
            self.validate_long_columns(self.role_indices["arm"], self.role_indices["reward"])
        return Layout("long", self.role_indices)

    def validate_long_columns(self, arm_index: int, reward_index: int) -> None:
        """Raise if the header looks like a data row, or the rows look like totals of pulls."""
        reward_name, labels = self.header[reward_index], self.get_column_sample(arm_index)
        if not matches_role(reward_name, "reward") and (
            cells.is_data_value(reward_name) or self.header[arm_index] in labels
        ):
            raise self.make_missing_header_error()
        counts_events = matches_role(reward_name, "successes") and not self.is_binary(reward_index)
        has_one_row_per_arm = 1 < len(set(labels)) == len(labels)
        if self.find_numeric_columns() and (counts_events or has_one_row_per_arm):
            raise self.make_ambiguity_error(
                "whether a row is one pull", _SHAPE_HINT, range(len(self.header))
            )

    def has_role_names(self) -> bool:
        """Whether the column names indicate a long table or a summary, rather than a wide one."""
        # Beside `control`, a numeric column named `treatment` is an arm of a wide table.
        has_control = any(normalize_name(name) in ("control", "baseline") for name in self.header)
        has_arm_column = any(
            not (has_control and self.is_numeric(column_index))
            for column_index in self.find_by_name("arm")
        )
        return has_arm_column or any(map(self.find_by_name, ("reward", "successes", "sd")))

    def assign_summary_roles(self) -> bool:
        """Assign the roles of a summary. Return false if a column like `n` is only a row number."""
        given_roles = self.role_indices.keys() & {"trials", "successes", "mean", "sd"}
        if (
            not given_roles
            and len(self.sheet.sample) > 9
            and all(map(self.is_row_counter, self.find_by_name("trials")))
        ):
            return False
        self.assign_required("trials")
        if "successes" in self.role_indices:
            return True
        if not given_roles & {"mean", "sd"} and not (
            self.find_by_name("mean") and self.find_by_name("sd")
        ):
            # Beside a column like `sessions`, a binary `converted` may be the reward of one pull.
            success_indices = [
                index
                for index in self.find_by_name("successes")
                if given_roles
                or not (matches_role(self.header[index], "reward") and self.is_binary(index))
            ]
            if success_indices or not self.find_by_name("mean"):
                flags = "--successes, or --mean and --sd; or --reward if each row is one pull"
                self.assign_unique("successes", success_indices, flags)
                return True
        self.assign_required("mean")
        self.assign_by_name("sd")
        return True

    def find_wide_arms(self) -> list[int]:
        wide = self.wide_option
        if not wide or wide is True or wide in ("all", ["all"]):
            return self.find_numeric_columns()
        arguments = [wide] if isinstance(wide, str) else list(map(str, wide))
        return [
            find_column_index(self.header, name, self.sheet.name)
            for argument in arguments
            for name in ([argument] if argument in self.header else argument.split(","))
        ]

    def validate_wide_arms(self, arm_indices: Sequence[int]) -> None:
        """Raise if the arm names are not unique, or if the table may not be wide after all."""
        names = [self.header[column_index] for column_index in arm_indices]
        if not self.wide_option:
            are_serial_numbers = any(
                names == list(map(str, range(start, start + len(names)))) for start in (0, 1)
            )
            is_data_row = all(map(cells.is_data_value, filter(None, self.header)))
            if (
                self.sheet.read_records
                and self.header[0]
                and is_data_row
                and not are_serial_numbers
            ):
                raise self.make_missing_header_error()
            if (
                len(arm_indices) < 2
                or self.find_text_columns()
                or self.has_codes_and_binary_rewards(arm_indices)
            ):
                raise self.make_ambiguity_error(
                    "what its columns mean", _SHAPE_HINT, range(len(self.header))
                )
        if "" in names or len(set(names)) < len(names):
            raise OptimistError(
                f"Every arm of {self.sheet.name} needs a unique, non-empty name; the header has "
                f"{', '.join(map(repr, names[:_MAX_LISTED_COLUMNS]))}."
            )

    def has_codes_and_binary_rewards(self, column_indices: Sequence[int]) -> bool:
        """Whether the columns look like a long table in which integer codes identify the arms."""

        def has_integer_codes(column_index: int) -> bool:
            sample = self.get_column_sample(column_index)
            above_one_count = sum(cell > "1" for cell in sample)
            return all(map(str.isdecimal, sample)) and 4 * above_one_count > len(sample)

        return (
            len(self.sheet.sample) >= 20
            and any(map(self.is_binary, column_indices))
            and any(map(has_integer_codes, column_indices))
        )

    def assign_time(self, shape: Shape) -> None:
        if not self.assign_by_name("time", take_first_match=True) or shape != "long":
            return
        column_index = self.role_indices["time"]
        if normalize_name(self.header[column_index]) in ("time", "t"):
            # Small, unordered numbers are durations, which do not define an order of rows.
            times = [
                float(cell)
                for cell in self.get_column_sample(column_index)
                if re.fullmatch(r"\d{1,8}(\.\d*)?", cell)
            ]
            ascending_count = sum(previous <= current for previous, current in pairwise(times))
            if 0.2 * len(times) < ascending_count < 0.8 * len(times):
                del self.role_indices["time"]

    def get_unassigned_columns(self) -> list[int]:
        assigned_indices = self.role_indices.values()
        return [index for index in range(len(self.header)) if index not in assigned_indices]

    def find_by_name(self, role: str) -> list[int]:
        """Return the unassigned columns that match the highest-priority names of `role`."""
        for names in NAMES_BY_ROLE[role]:
            if matching_indices := [
                column_index
                for column_index in self.get_unassigned_columns()
                if normalize_name(self.header[column_index]) in names
            ]:
                return matching_indices
        return []

    def assign_by_name(self, role: str, take_first_match: bool = False) -> bool:
        """Assign `role` if a column name matches it. Return whether `role` now has a column."""
        if role not in self.role_indices and (matching_indices := self.find_by_name(role)):
            if take_first_match or (role == "arm" and self.are_aliases(matching_indices)):
                matching_indices = matching_indices[:1]
            self.assign_unique(role, matching_indices)
        return role in self.role_indices

    def are_aliases(self, column_indices: Sequence[int]) -> bool:
        """Whether the columns map one to one onto each other, as an id and a title do."""
        distinct_rows = {tuple(row[index] for index in column_indices) for row in self.sheet.sample}
        columns = zip(*distinct_rows, strict=True)
        return all(len(set(column)) == len(distinct_rows) for column in columns)

    def assign_required(self, role: str, fallback_indices: Sequence[int] = ()) -> None:
        if not self.assign_by_name(role):
            self.assign_unique(role, fallback_indices)

    def assign_unique(
        self, role: str, candidate_indices: Sequence[int], flags_if_absent: str = ""
    ) -> None:
        """Assign the only candidate to `role`. Raise if there are several, or none."""
        if len(candidate_indices) != 1:
            flags = f"--{role} COLUMN"
            if flags_if_absent and not candidate_indices:
                flags = flags_if_absent
            raise self.make_ambiguity_error(
                f"which column holds the {role}",
                f"Give {flags}.",
                candidate_indices or self.get_unassigned_columns(),
            )
        self.role_indices[role] = candidate_indices[0]

    def make_ambiguity_error(
        self, question: str, hint: str, column_indices: Sequence[int]
    ) -> OptimistError:
        names = [repr(self.header[index]) for index in column_indices if self.header[index]]
        if len(names) > _MAX_LISTED_COLUMNS:
            names = [*names[:_MAX_LISTED_COLUMNS], "..."]
        return OptimistError(
            f"In {self.sheet.name}, it is not clear {question}. {hint} "
            f"Choices: {', '.join(names) or 'none'}."
        )

    def make_missing_header_error(self) -> OptimistError:
        return OptimistError(
            f"{self.sheet.name} seems to have no header: its first row is "
            f"{', '.join(self.header[:5])}. Add a row of column names. If these are the names: "
            f"{_SHAPE_HINT}"
        )

    def find_numeric_columns(self) -> list[int]:
        return [index for index in self.find_data_columns() if self.is_numeric(index)]

    def find_text_columns(self) -> list[int]:
        return [index for index in self.find_data_columns() if not self.is_numeric(index)]

    def find_data_columns(self) -> list[int]:
        """Return the unassigned columns that are neither filtered on nor metadata."""
        return [
            column_index
            for column_index in self.get_unassigned_columns()
            if column_index not in self.filter_indices and not self.is_metadata(column_index)
        ]

    def is_metadata(self, column_index: int) -> bool:
        """Whether a column holds times, ids, row numbers, comments or propensities."""
        name, sample = self.header[column_index], self.get_column_sample(column_index)
        has_dates = bool(sample and _DATE_OR_TIME.match(sample[0]))
        if not name:
            return not sample or (column_index == 0 and self.is_numeric(column_index)) or has_dates
        if normalize_name(name) == "unnamed0" or matches_role(name, "propensity"):
            return True
        if matches_role(name, "by") and len(self.header) > 2:
            return True
        words = split_words(name)
        if words and (words[-1] == "id" or METADATA_WORDS.issuperset(words)):
            return True
        return self.is_row_counter(column_index) or has_dates

    def is_row_counter(self, column_index: int) -> bool:
        sample = self.get_column_sample(column_index)
        if not all(cell.isdecimal() and len(cell) < 20 for cell in sample):
            return False
        steps = {int(current) - int(previous) for previous, current in pairwise(sample)}
        if normalize_name(self.header[column_index]) in ("", "t", "n", "i", "no", "nr"):
            return min(steps, default=0) > 0
        if column_index == 0 and len(sample) >= 20:
            return min(steps) > 0 or max(steps) < 0
        min_row_count = 5 if column_index == 0 else 20
        return steps == {1} and sample[0] in ("0", "1") and len(sample) >= min_row_count

    def is_numeric(self, column_index: int) -> bool:
        """Whether at least half of the sampled cells are numbers, with or without a unit.

        A column with an invalid cell must stay numeric, so that the cell raises an error.
        """
        sample = self.get_column_sample(column_index)[:100]
        number_count = sum(cells.is_number(_UNIT_SUFFIX.sub("", cell)) for cell in sample)
        return 2 * number_count >= len(sample)

    def is_binary(self, column_index: int) -> bool:
        values = {cell.lower().removesuffix(".0") for cell in self.get_column_sample(column_index)}
        return bool(values) and values <= {"0", "1", *cells.TRUE_WORDS, *cells.FALSE_WORDS}
