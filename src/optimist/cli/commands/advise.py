"""`optimist advise`."""

from typing import Annotated

from typer import Option

from optimist.cli import options
from optimist.cli.table_options import Files, TableOptions, add_table_options
lazy import optimist as op


@add_table_options
def show_advice(
    files: Files,
    policy: Annotated[
        str | None, Option(metavar="SPEC", help="What picks the next arm; auto by default.")
    ] = None,
    batch: Annotated[
        str | None, Option(metavar="N", help="Split the next N pulls among the arms.")
    ] = None,
    reward_range: options.Range = None,
    minimize: options.Minimize = None,
    confidence: options.Confidence = None,
    horizon: Annotated[
        str | None, Option(metavar="N", help="All the pulls planned, past ones included.")
    ] = None,
    seed: Annotated[
        str | None, Option(metavar="N", help="Breaks ties; by default it follows from the data.")
    ] = None,
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
    *,
    columns: TableOptions,
) -> None:
    """Say which arm to play next, and whether there is a winner yet."""
    settings = options.drop_unset(
        policy=policy,
        batch=batch,
        reward_range=reward_range,
        minimize=minimize,
        confidence=confidence,
        horizon=horizon,
        seed=seed,
    )
    options.output_result(op.advise(files, **settings, **columns), as_json, report, csv)
