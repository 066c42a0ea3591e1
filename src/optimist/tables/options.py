"""The keyword options of every function that reads a table."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from optimist.errors import OptimistError, make_unknown_name_error

type RewardRangeLike = tuple[float, float] | str
"""A pair (low, high), or the text `LOW,HIGH`."""
type Conditions = str | Sequence[str] | Mapping[str, object]
"""Conditions such as `country=DE`, or a mapping from column names to allowed values."""

SHAPE_ROLES = ("arm", "reward", "trials", "successes", "mean", "sd")
"""The column roles that determine whether a table is long, wide or a summary."""
ROLES = (*SHAPE_ROLES, "propensity", "time", "by")
"""The options that name one column."""


class UngroupedTableOptions(TypedDict, total=False):
    """`TableOptions` without `by`, for a function that declares that parameter itself."""

    arm: str | None
    reward: str | None
    trials: str | None
    successes: str | None
    mean: str | None
    sd: str | None
    wide: str | Sequence[str] | bool | None
    """The columns that are arms; True or "all" for every numeric column."""
    propensity: str | None
    time: str | None
    where: Conditions | None
    decimal: str | None
    sheet: str | None
    encoding: str | None


class TableOptions(UngroupedTableOptions, total=False):
    """How to read a table. An option that is absent or None is inferred from the table."""

    by: str | None
    """The column that identifies the experiment; "none" pools all experiments."""


def validate_table_options(options: TableOptions) -> None:
    """Raise `OptimistError` for an unknown option, or for options of two table shapes."""
    for name in options:
        if name not in TableOptions.__annotations__:
            raise make_unknown_name_error("option", name, TableOptions.__annotations__)
    if options.get("decimal") not in (None, ".", ","):
        raise OptimistError(f"decimal must be '.' or ',', not {options['decimal']!r}.")
    exclusive_flags = {
        "--wide": options.get("wide"),
        "--reward": options.get("reward"),
        "--successes": options.get("successes"),
        "--mean": options.get("mean") or options.get("sd"),
        "--trials": options.get("trials") and (options.get("wide") or options.get("reward")),
        "--arm": options.get("arm") and options.get("wide"),
    }
    given_flags = [flag for flag, value in exclusive_flags.items() if value]
    if len(given_flags) > 1:
        raise OptimistError(
            f"{given_flags[0]} and {given_flags[1]} describe different shapes of table."
        )
