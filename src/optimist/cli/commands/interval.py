"""`optimist interval`."""

from typing import Annotated

from typer import Option

from optimist.cli import options
lazy import optimist as op


def show_intervals(
    mean: Annotated[str, Option(metavar="X", help="The average reward, such as 0.3 or 30/100.")],
    pulls: Annotated[str, Option(metavar="N", help="How many rewards there were.")],
    variance: Annotated[
        str | None, Option(metavar="X", help="Of the rewards; the largest possible if absent.")
    ] = None,
    confidence: options.Confidence = None,
    reward_range: Annotated[
        str, Option("--range", metavar="LOW,HIGH", help="The possible rewards, or none.")
    ] = "0,1",
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
) -> None:
    """Show confidence intervals for one arm's mean."""
    range_or_none = None if reward_range.lower() == "none" else reward_range
    result = op.interval(
        mean,
        pulls,
        variance,
        reward_range=range_or_none,
        **options.drop_unset(confidence=confidence),
    )
    options.output_result(result, as_json, report, csv)
