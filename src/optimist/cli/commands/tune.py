"""`optimist tune`."""

from typing import Annotated

from typer import Option

from optimist.cli import options
lazy import optimist as op


def tune_policy(
    arms: options.Arms,
    policy: Annotated[str, Option(metavar="SPEC", help="The policy, with any fixed parameters.")],
    vary: Annotated[
        list[str], Option(metavar="KEY=A,B,...", help="Values to try; repeat it for a grid.")
    ],
    objective: Annotated[
        str | None,
        Option(metavar="NAME", help="mean (the default), var95 or cvar95; or another percentage."),
    ] = None,
    horizon: options.Horizon = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    minimize: options.Minimize = None,
    reward_range: options.Range = None,
    delay: options.Delay = None,
    batch: options.Batch = None,
    workers: options.Workers = None,
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
) -> None:
    """Find the parameters with the lowest regret or risk.

    By default, 1,000 runs of 10,000 rounds for each combination.
    """
    settings = options.drop_unset(
        arms=arms,
        objective=objective,
        horizon=horizon,
        runs=runs,
        seed=seed,
        minimize=minimize,
        reward_range=reward_range,
        delay=delay,
        batch=batch,
    )
    result = op.tune(policy=policy, vary=vary, workers=workers, **settings)
    options.output_result(result, as_json, report, csv)
