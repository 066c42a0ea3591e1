"""`optimist live`: a stored bandit, one call at a time."""

import csv
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from optimist import checks
from optimist.cli import options
from optimist.cli.file_roles import INPUT_FILE, INPUT_TABLES, OUTPUT_FILE, CheckedTyper
from optimist.cli.option_groups import Command, add_option_group
from optimist.cli.table_options import TableOptions, add_table_options
from optimist.errors import OptimistError
from optimist.files import format_json
from optimist.live.settings import DECLARATIONS
from optimist.report.summary import escape_unprintable
lazy import optimist as op
lazy from optimist.live.names import parse_bandit_name
lazy from optimist.storage.connect import open_store

app = CheckedTyper(help="Make real decisions, and learn from their rewards.", no_args_is_help=True)

_ALLOW_NEGATIVE_NUMBERS = {"ignore_unknown_options": True}
"""Context settings under which a reward of -1 is parsed as an argument, not as an option."""

Name = Annotated[str, Argument(metavar="NAME", help="The bandit's name.")]
Arm = Annotated[str, Argument(metavar="ARM")]
Reward = Annotated[str, Argument(metavar="REWARD")]


def _make_option(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description)


def _add_setting_options(command: Command) -> Command:
    annotations = {
        name: Annotated[
            bool | None if declaration.json_type is bool else str | None,
            Option(
                "--range" if name == "reward_range" else f"--{name.replace('_', '-')}",
                metavar=declaration.metavar,
                help=declaration.description,
            ),
        ]
        for name, declaration in DECLARATIONS.items()
    }
    return add_option_group(command, "settings", annotations)


@app.command("create")
@add_table_options
@_add_setting_options
def create_bandit(
    name: Name,
    arms: Annotated[
        str | None, _make_option("LIST", 'Names, such as a,b,"c, with a comma".')
    ] = None,
    policy: Annotated[str | None, _make_option("SPEC", "NAME or NAME:KEY=VALUE,...")] = None,
    data: Annotated[
        list[str] | None, _make_option("FILE", "Past rewards to start from."), INPUT_TABLES
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
    *,
    settings: dict[str, Any],
    columns: TableOptions,
) -> None:
    """Create a bandit. Repeating the command is harmless."""
    settings |= options.drop_unset(arms=_parse_arm_names(arms) if arms else None, policy=policy)
    if data:
        settings["warm_start"] = totals = op.read_totals(data, **columns)
        settings.setdefault("arms", list(totals))
    elif columns:
        raise OptimistError(f"--{next(iter(columns))} describes a table. Give one with --data.")
    if "arms" not in settings:
        raise OptimistError("Give the arms: --arms a,b or --data FILE.")
    with op.Bandit(**settings, store=store, name=name) as bandit:
        options.output_result(bandit.status(), as_json)


@app.command("select")
def select_arm(
    name: Name,
    unit: Annotated[
        str | None, _make_option("TEXT", "A user or other unit; it keeps its decision.")
    ] = None,
    among: Annotated[str | None, _make_option("LIST", "The arms to choose from.")] = None,
    count: Annotated[str | None, _make_option("N", "Make several decisions.")] = None,
    request: Annotated[
        str | None, _make_option("KEY", "Idempotency key: a retry gets the same.")
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
) -> None:
    """Choose an arm, and print the decision's id, a tab and the arm."""
    if unit is not None and count is not None:
        raise OptimistError("A unit gets one decision: give --unit or --count, not both.")
    allowed_arms = None if among is None else _parse_arm_names(among)
    with op.Bandit(store=store, name=name) as bandit:
        if count is None:
            decisions = [bandit.select(unit, allowed_arms, request=request)]
        else:
            decisions = bandit.select_many(count, allowed_arms, request=request)
    records = [decision._asdict() for decision in decisions]
    lines = "\n".join(
        f"{decision.id}\t{escape_unprintable(str(decision.arm))}" for decision in decisions
    )
    _print_response(lines, records[0] if count is None else {"decisions": records}, as_json)


@app.command("reward", context_settings=_ALLOW_NEGATIVE_NUMBERS)
def record_reward(
    name: Name,
    decision_id: Annotated[str, Argument(metavar="ID")],
    reward: Reward,
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
) -> None:
    """Report a decision's reward. Repeating the same one changes nothing."""
    with op.Bandit(store=store, name=name) as bandit:
        bandit.reward(decision_id, reward)
    _print_response(
        "Recorded.", {"id": decision_id, "reward": checks.parse_number("reward", reward)}, as_json
    )


@app.command("observe", context_settings=_ALLOW_NEGATIVE_NUMBERS)
def record_observation(
    name: Name,
    arm: Arm,
    reward: Reward,
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
) -> None:
    """Learn from a pull that was chosen elsewhere."""
    with op.Bandit(store=store, name=name) as bandit:
        bandit.observe(arm, reward)
    _print_response(
        "Recorded.", {"arm": arm, "reward": checks.parse_number("reward", reward)}, as_json
    )


@app.command("status")
def show_status(
    name: Name,
    confidence: Annotated[float, _make_option("LEVEL", "Of all the intervals together.")] = 0.95,
    store: options.Store = options.DEFAULT_STORE,
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
) -> None:
    """Show each arm's statistics, and whether there is a winner."""
    with op.Bandit(store=store, name=name) as bandit:
        options.output_result(bandit.status(confidence), as_json, report, csv)


@app.command("add-arm")
def add_arm(
    name: Name,
    arm: Arm,
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
) -> None:
    """Add an arm, or reactivate a retired one."""
    with op.Bandit(store=store, name=name) as bandit:
        bandit.add_arm(arm)
    _print_response("Added.", {"arm": arm, "active": True}, as_json)


@app.command("retire-arm")
def retire_arm(
    name: Name,
    arm: Arm,
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
) -> None:
    """Stop choosing an arm."""
    with op.Bandit(store=store, name=name) as bandit:
        bandit.retire_arm(arm)
    _print_response("Retired.", {"arm": arm, "active": False}, as_json)


@app.command("export")
def export_bandit(
    name: Name,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help=".json: the state; .csv, .parquet: the history."),
        OUTPUT_FILE,
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
) -> None:
    """Write the state or the history. With no file, print the state."""
    with op.Bandit(store=store, name=name) as bandit:
        if file is None:
            print(bandit.export_state())
            return
        match file.suffix.lower():
            case ".json":
                bandit.export_state(file)
            case ".csv" | ".parquet":
                bandit.export_history(file)
            case _:
                raise OptimistError(f"FILE must end in .json, .csv or .parquet, not {file}.")
    _print_response(escape_unprintable(f"Wrote {file}."), {"file": str(file)}, as_json)


@app.command("import")
def import_bandit(
    file: Annotated[Path, Argument(metavar="FILE.json"), INPUT_FILE],
    name: Annotated[str | None, _make_option("NAME", "If not the one in the file.")] = None,
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
) -> None:
    """Create a bandit from an exported state."""
    with op.Bandit.import_state(file, store=store, name=name) as bandit:
        options.output_result(bandit.status(), as_json)


@app.command("list")
def list_bandits(
    store: options.Store = options.DEFAULT_STORE, as_json: options.Json = False
) -> None:
    """List the bandits in a store."""
    with open_store(store, create=False) as database:
        names = database.list_bandits()
    _print_response("\n".join(names), {"bandits": [{"name": name} for name in names]}, as_json)


@app.command("delete")
def delete_bandit(
    name: Name, store: options.Store = options.DEFAULT_STORE, as_json: options.Json = False
) -> None:
    """Delete a bandit with all its history."""
    with open_store(store, create=False) as database:
        database.delete_bandit(parse_bandit_name(name))
    _print_response("Deleted.", {"name": name}, as_json)


@app.command("backup")
def back_up_store(
    file: Annotated[Path, Argument(metavar="FILE.db"), OUTPUT_FILE],
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
) -> None:
    """Copy a SQLite store, even while it is in use."""
    with open_store(store, create=False) as database:
        database.back_up(file)
    _print_response(escape_unprintable(f"Wrote {file}."), {"file": str(file)}, as_json)


def _parse_arm_names(text: str) -> list[str]:
    """Split a comma-separated list, in which a name that holds a comma is quoted as in CSV."""
    try:
        return [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error as error:
        raise OptimistError(f"Cannot read the list of arms: {error}.") from None


def _print_response(text: str, fields: dict[str, Any], as_json: bool) -> None:
    print(format_json(fields) if as_json else text)
