"""`optimist identify`."""

from typing import Annotated

from typer import Option

from optimist.cli import options
lazy import optimist as op


def identify_best_arm(
    arms: options.Arms,
    confidence: Annotated[
        str | None, Option(metavar="P", help="Pull until this sure; 0.95 if there is no budget.")
    ] = None,
    budget: Annotated[str | None, Option(metavar="N", help="Pull at most this often.")] = None,
    tolerance: Annotated[
        str | None, Option(metavar="X", help="An arm this close to the best counts as right.")
    ] = None,
    max_pulls: Annotated[
        str | None, Option(metavar="N", help="Stop a run that is still unsure after this many.")
    ] = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    minimize: options.Minimize = None,
    reward_range: options.Range = None,
    workers: options.Workers = None,
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
) -> None:
    """Measure what it takes to find the best arm.

    By default, 1,000 runs that each stop once they are 95% sure.
    """
    settings = options.drop_unset(
        arms=arms,
        confidence=confidence,
        budget=budget,
        tolerance=tolerance,
        max_pulls=max_pulls,
        runs=runs,
        seed=seed,
        minimize=minimize,
        reward_range=reward_range,
    )
    options.output_result(op.identify(workers=workers, **settings), as_json, report, csv)
