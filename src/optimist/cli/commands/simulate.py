"""`optimist simulate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from optimist.cli import options
from optimist.cli.experiment_file import EXPERIMENT_FILE, ExperimentFile, read_experiment_file
from optimist.cli.file_roles import INPUT_TABLES, RESUMABLE_OUTPUT
from optimist.cli.table_options import TABLE_OPTION_NAMES, TableOptions, add_table_options
from optimist.errors import OptimistError
from optimist.report.summary import escape_unprintable
lazy import optimist as op


@add_table_options
def simulate_policies(
    experiment: Annotated[
        ExperimentFile | None,
        Argument(
            metavar="[EXPERIMENT.toml]",
            help="Settings, which options override.",
            parser=read_experiment_file,
        ),
        EXPERIMENT_FILE,
    ] = None,
    arms: options.Arms = None,
    data: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Resample the rewards in a table; may be repeated."),
        INPUT_TABLES,
    ] = None,
    policy: options.Policies = None,
    horizon: options.Horizon = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    minimize: options.Minimize = None,
    reward_range: options.Range = None,
    delay: options.Delay = None,
    batch: options.Batch = None,
    floor: options.Floor = None,
    workers: options.Workers = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster.")] = None,
    output: Annotated[
        Path | None,
        Option(metavar="FILE.npz", help="Save the result; an interrupted job resumes."),
        RESUMABLE_OUTPUT,
    ] = None,
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
    *,
    columns: TableOptions,
) -> None:
    """Compare policies over many simulated runs.

    By default, 1,000 runs of 10,000 rounds with the policy auto.
    """
    settings = dict(experiment.settings) if experiment else {}
    if arms or data:
        overridden_keys = ("arms", "data", *(TABLE_OPTION_NAMES if arms else ()))
        settings = {key: value for key, value in settings.items() if key not in overridden_keys}
    settings |= options.drop_unset(
        arms=arms,
        data=data,
        policies=policy,
        horizon=horizon,
        runs=runs,
        seed=seed,
        minimize=minimize,
        reward_range=reward_range,
        delay=delay,
        batch=batch,
        floor=floor,
        workers=workers,
    )
    if ("arms" in settings) == ("data" in settings):
        raise OptimistError(
            "Give the arms in one way: --arms 0.9,0.8, --data FILE or an experiment file."
        )
    columns = {
        name: settings.pop(name) for name in TABLE_OPTION_NAMES if name in settings
    } | columns
    if "data" in settings:
        tables = settings.pop("data")
        resampled_arms = op.read_arms(tables, reward_range=settings.get("reward_range"), **columns)
        print(escape_unprintable(resampled_arms.table_summary.source_description), file=sys.stderr)
        settings["arms"] = resampled_arms
    elif columns:
        raise OptimistError(
            f"--{next(iter(columns))} says how to read a table, so it needs --data."
        )
    result = op.simulate(**settings, executor=cluster, output=output)
    options.output_result(result, as_json, report, csv)
