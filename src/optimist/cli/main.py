"""The entry point: the table of commands, and the exit status of an error or an interrupt."""

import os
import sys
from typing import Annotated

import typer

from optimist.cli.commands import (
    advise,
    bounds,
    gallery,
    identify,
    interval,
    live,
    policies,
    replay,
    route,
    serve,
    simulate,
    tune,
    worst_case,
)
from optimist.cli.file_roles import CheckedTyper
from optimist.cli.redaction import RedactingGroup, redact_credentials
from optimist.errors import OptimistError
from optimist.report.summary import escape_unprintable
from optimist.version import __version__

_EXIT_ERROR = 2
_EXIT_INTERRUPTED = 130

app = CheckedTyper(
    cls=RedactingGroup,
    rich_markup_mode=None,
    add_completion=False,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("advise")(advise.show_advice)
app.command("bounds")(bounds.show_bounds)
app.command("gallery")(gallery.build_gallery)
app.command("identify")(identify.identify_best_arm)
app.command("interval")(interval.show_intervals)
app.command("policies")(policies.list_policies)
app.command("replay")(replay.replay_log)
app.command("route")(route.simulate_routing)
app.command("serve")(serve.run_server)
app.command("simulate")(simulate.simulate_policies)
app.command("tune")(tune.tune_policy)
app.command("worst-case")(worst_case.find_worst_case)
app.add_typer(live.app, name="live")


@app.callback(invoke_without_command=True)
def handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Multi-armed bandits built on upper confidence bounds."""
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="optimist")
    except OptimistError as error:
        lines = redact_credentials(str(error)).split("\n")
        print("Error:", *map(escape_unprintable, lines), file=sys.stderr)
        sys.exit(_EXIT_ERROR)
    except SystemExit as system_exit:
        if system_exit.code == _EXIT_INTERRUPTED:
            print("Interrupted.", file=sys.stderr, flush=True)
            os._exit(_EXIT_INTERRUPTED)  # a normal exit would wait for a thread that is compiling
        raise
