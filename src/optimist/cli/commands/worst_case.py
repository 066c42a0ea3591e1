"""`optimist worst-case`."""

from typing import Annotated

from typer import Option

from optimist.cli import options
lazy import optimist as op


def find_worst_case(
    policy: options.Policies = None,
    horizon: options.Horizon = None,
    arm_count: Annotated[
        str | None, Option(metavar="N", help="How many arms; 2 by default.")
    ] = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
) -> None:
    """Find the gap at which a policy's regret is largest.

    By default, 1,000 runs of 10,000 rounds with the policy auto.
    """
    settings = options.drop_unset(
        policies=policy, horizon=horizon, arm_count=arm_count, runs=runs, seed=seed
    )
    options.output_result(op.worst_case(workers=workers, **settings), as_json, report, csv)
