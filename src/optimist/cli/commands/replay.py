"""`optimist replay`."""

from typing import Annotated

from typer import Option

from optimist.cli import options
from optimist.cli.table_options import Files, TableOptions, add_table_options
lazy import optimist as op


@add_table_options
def replay_log(
    files: Files,
    policy: options.Policies = None,
    propensity: Annotated[
        str | None,
        Option(metavar="COL", help="Each logged choice's probability; share for a fixed split."),
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="The column that orders rows; none for the file's.")
    ] = None,
    reward_range: options.Range = None,
    minimize: options.Minimize = None,
    confidence: options.Confidence = None,
    horizon: options.Horizon = None,
    runs: options.Runs = None,
    floor: options.Floor = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
    *,
    columns: TableOptions,
) -> None:
    """Estimate what policies would have earned on a log.

    By default, auto and uniform. The policy always:ARM plays one arm.
    """
    settings = options.drop_unset(
        policies=policy,
        propensity=propensity,
        time=time,
        reward_range=reward_range,
        minimize=minimize,
        confidence=confidence,
        horizon=horizon,
        runs=runs,
        floor=floor,
        seed=seed,
        workers=workers,
    )
    options.output_result(op.replay(files, **settings, **columns), as_json, report, csv)
