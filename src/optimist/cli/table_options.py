"""The options of every command that reads a table."""

from typing import Annotated, Any

from typer import Argument, Option

from optimist.cli.file_roles import INPUT_TABLES
from optimist.cli.option_groups import Command, add_option_group

type TableOptions = dict[str, Any]
"""The table options that the user set, as keyword arguments for the table reader."""

Files = Annotated[
    list[str],
    Argument(
        metavar="FILE...", help="CSV, TSV, Parquet, JSON Lines or Excel; - is standard input."
    ),
    INPUT_TABLES,
]

_METAVAR_AND_HELP = frozendict(
    {
        "arm": ("COL", "The column of arms."),
        "reward": ("COL", "The column of rewards, with a row for each pull."),
        "trials": ("COL", "In a summary, the column that counts pulls."),
        "successes": ("COL", "In a summary, the column that counts rewards of 1."),
        "mean": ("COL", "In a summary, the column of mean rewards."),
        "sd": ("COL", "In a summary, the column of sample standard deviations."),
        "wide": ("COL,...", "The columns that are arms, with a row for each round; or all."),
        "where": ("COL=VALUE", "Use only such rows; also != < <= > >=. May be repeated."),
        "by": ("COL", "The column that tells experiments apart; none pools them."),
        "decimal": ("MARK", "The decimal mark, . or , where a number could have either."),
        "sheet": ("NAME", "The sheet of a workbook."),
        "encoding": ("NAME", "The encoding of text that is not Unicode, such as cp1252."),
    }
)
_REPEATABLE_OPTION_NAMES = ("wide", "where")
TABLE_OPTION_NAMES = tuple(_METAVAR_AND_HELP)


def add_table_options(command: Command) -> Command:
    """Replace the parameter `columns` of `command` with the table options, which it collects."""
    annotations = {
        name: Annotated[
            list[str] | None if name in _REPEATABLE_OPTION_NAMES else str | None,
            Option(f"--{name}", metavar=metavar, help=description),
        ]
        for name, (metavar, description) in _METAVAR_AND_HELP.items()
    }
    return add_option_group(command, "columns", annotations)
