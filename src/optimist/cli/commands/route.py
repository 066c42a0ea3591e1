"""`optimist route`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from optimist.cli import options
from optimist.cli.file_roles import INPUT_FILE
lazy import optimist as op


def simulate_routing(
    graph: Annotated[
        Path, Argument(metavar="GRAPH", help="GML, GraphML or an edge-list CSV."), INPUT_FILE
    ],
    source: Annotated[str, Option("--from", metavar="NODE", help="Where packets start.")],
    target: Annotated[str, Option("--to", metavar="NODE", help="Where they go.")],
    cost: Annotated[
        str | None,
        Option(metavar="ATTRIBUTE", help="Links' mean cost, or a mix such as delay=1,loss=50."),
    ] = None,
    directed: Annotated[
        bool | None,
        Option("--directed/--undirected", help="Whether links run one way; as the file says."),
    ] = None,
    policy: options.Policies = None,
    horizon: options.Horizon = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    noise: Annotated[
        str | None, Option(metavar="SHARE", help="Costs vary by up to this share; 0.5.")
    ] = None,
    bursts: Annotated[
        str | None,
        Option(metavar="SHARE", help="Time under interference, or an attribute that holds it."),
    ] = None,
    failures: Annotated[
        str | None,
        Option(metavar="SHARE", help="Time that a link is down, or an attribute that holds it."),
    ] = None,
    duration: Annotated[
        str | None, Option(metavar="N", help="Mean rounds in a burst or a failure; 500.")
    ] = None,
    burst_factor: Annotated[
        str | None, Option(metavar="X", help="A burst multiplies costs by this; 5.")
    ] = None,
    timeout: Annotated[
        str | None, Option(metavar="COST", help="The cost of trying a link that is down.")
    ] = None,
    baselines: Annotated[
        bool, Option(help="Compare with fewest hops, and with UCB1 on whole paths.")
    ] = True,
    workers: options.Workers = None,
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
) -> None:
    """Learn the cheapest path through a network from noisy link costs.

    By default, up to 100 runs of 10,000 rounds with the policy auto.
    """
    settings = options.drop_unset(
        cost=cost,
        directed=directed,
        policies=policy,
        horizon=horizon,
        runs=runs,
        seed=seed,
        noise=noise,
        bursts=bursts,
        failures=failures,
        duration=duration,
        burst_factor=burst_factor,
        timeout=timeout,
        workers=workers,
    )
    result = op.route(graph, source, target, baselines=baselines, **settings)
    options.output_result(result, as_json, report, csv)
