"""The options that commands share, and the output of a command's result.

Counts are passed on as text, so that the library parses forms such as `1e6` and reports any error.
"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from optimist.cli.file_roles import OUTPUT_FILE, STORE
from optimist.report.base_result import BaseResult

DEFAULT_STORE = "optimist.db"

Arms = Annotated[
    str | None,
    Option(
        "--arms",
        metavar="LIST",
        help='Such as 0.9,0.8 or "normal(1,1),normal(0,2)" or "random(10)".',
    ),
]
Policies = Annotated[
    list[str] | None,
    Option("--policy", metavar="SPEC", help="NAME or NAME:KEY=VALUE,...; may be repeated."),
]
Horizon = Annotated[str | None, Option("--horizon", metavar="N", help="Rounds in each run.")]
Runs = Annotated[str | None, Option("--runs", metavar="N", help="Independent runs.")]
Seed = Annotated[
    str | None, Option("--seed", metavar="N", help="Fixes the results; drawn and shown if absent.")
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", help="Threads; one for each core by default.")
]
Minimize = Annotated[bool | None, Option("--minimize", help="Lower rewards are better.")]
Range = Annotated[
    str | None,
    Option("--range", metavar="LOW,HIGH", help="The lowest and highest possible reward."),
]
Floor = Annotated[
    str | None, Option("--floor", metavar="SHARE", help="Each arm's minimum probability.")
]
Delay = Annotated[str | None, Option("--delay", metavar="N", help="Rewards come N decisions late.")]
Batch = Annotated[str | None, Option("--batch", metavar="N", help="Learn only every N rounds.")]
Confidence = Annotated[str | None, Option("--confidence", metavar="P", help="0.95 by default.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]
Report = Annotated[
    Path | None,
    Option("--report", metavar="FILE.html", help="Write a self-contained report."),
    OUTPUT_FILE,
]
Csv = Annotated[
    Path | None, Option("--csv", metavar="FILE.csv", help="Write the main table."), OUTPUT_FILE
]
Store = Annotated[
    str,
    Option(
        "--store",
        metavar="PATH_OR_URL",
        envvar="OPTIMIST_STORE",
        help="A SQLite file or a postgresql:// address.",
    ),
    STORE,
]


def drop_unset(**options: Any) -> dict[str, Any]:
    """Return the options that are not None, so that only the library declares defaults."""
    return {name: value for name, value in options.items() if value is not None}


def output_result(
    result: BaseResult, as_json: bool, report: Path | None = None, csv: Path | None = None
) -> None:
    """Print `result`, and write it to the paths `report` and `csv` if they are given."""
    try:
        print(result.to_json() if as_json else result, flush=True)
    finally:  # also after a broken pipe, as in `optimist ... | head`
        if csv:
            result.to_csv(csv)
        if report:
            result.report(report)
