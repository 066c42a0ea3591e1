"""`optimist serve`."""

from typing import Annotated

from typer import Option

from optimist.cli import options
from optimist.errors import import_optional


def run_server(
    store: options.Store = options.DEFAULT_STORE,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs OPTIMIST_ADMIN_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 takes any free port.")] = 8000,
) -> None:
    """Serve live decisions over HTTP, with a dashboard.

    Set OPTIMIST_ADMIN_TOKEN and OPTIMIST_DECIDE_TOKEN to require bearer tokens.
    """
    import_optional("optimist.service.server", "service").serve(store, host, port)
