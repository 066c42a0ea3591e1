"""Runs the application under Uvicorn until SIGINT or SIGTERM."""

import gc
import logging
import os
import signal
import socket
import sys
import threading
from contextlib import closing
from typing import override

import uvicorn

from optimist import checks
from optimist.errors import OptimistError
from optimist.files import PathLike
from optimist.service.access import AccessControl
from optimist.service.app import create_app
from optimist.service.protocol import BoundedHttpProtocol
from optimist.service.service import Service

SHUTDOWN_TIMEOUT_SECONDS = 18.0
"""This leaves a margin within the 20 seconds that the manual promises."""
KEEP_ALIVE_SECONDS = 75
"""Longer than a load balancer's idle timeout, so that the load balancer disconnects first."""

logger = logging.getLogger("optimist")


def serve(store: PathLike, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve a store's bandits. SIGINT or SIGTERM lets requests in progress finish, then returns.

    If they have not finished after `SHUTDOWN_TIMEOUT_SECONDS`, the process exits.
    """
    access_control = AccessControl.from_environment()
    access_control.check_bind_address(host)
    watchdog = threading.Timer(SHUTDOWN_TIMEOUT_SECONDS, _exit_immediately)
    try:
        with (
            _create_listener(host, port) as listener,
            closing(Service(store, access_control)) as service,
        ):
            server = _Server(service, watchdog)
            # Uvicorn raises the signal again once it has stopped, which would kill the process.
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(signal_number, server.handle_exit)
            logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
            gc.freeze()  # or each full collection would pause to traverse every imported module
            url_host = f"[{host}]" if ":" in host else host
            url = f"http://{url_host}:{listener.getsockname()[1]}"
            print(f"Serving {service.store_description} at {url}", file=sys.stderr, flush=True)
            server.run([listener])
    finally:
        watchdog.cancel()


class _Server(uvicorn.Server):
    """Starts `watchdog` on shutdown. Uvicorn's own timeout cannot stop a blocked thread."""

    def __init__(self, service: Service, watchdog: threading.Timer) -> None:
        config = uvicorn.Config(
            create_app(service),
            http=BoundedHttpProtocol,
            access_log=False,
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self._watchdog = watchdog

    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._watchdog.start()
        await super().shutdown(sockets)


def _exit_immediately() -> None:
    """Exit without joining threads. Every acknowledged change is on disk; the rest rolls back."""
    logger.error("Exiting with requests unfinished after %g seconds.", SHUTDOWN_TIMEOUT_SECONDS)
    os._exit(0)


def _create_listener(host: str, port: int) -> socket.socket:
    address = host, checks.parse_count("port", port, 0, 65_535)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family, backlog=2_048)
    except (OSError, TypeError) as error:
        raise OptimistError(f"Cannot listen on {host} port {port}: {error}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
