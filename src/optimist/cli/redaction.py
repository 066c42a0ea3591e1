"""Keeping the password of a store address out of the error messages that quote an argument."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, override

from typer import TyperException
from typer.core import TyperGroup

# USER:PASSWORD in a URL, or the password keyword of a query or a libpq connection string.
_CREDENTIALS = re.compile(r"(?<=://).*:.+(?=@)|password\s*=.+")


def redact_credentials(message: str) -> str:
    """Return `message` with `***` for the credentials in any command-line argument.

    Every argument counts, since an address without its `--store` is parsed as something else.
    """
    for argument in sys.argv[1:]:
        for credentials in _CREDENTIALS.findall(argument):
            message = message.replace(credentials, "***").replace(repr(credentials)[1:-1], "***")
    return message


class RedactingGroup(TyperGroup):
    """A command group whose usage errors, and those of its subcommands, show no credentials."""

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _redact_usage_errors():
            return super().parse_args(ctx, args)

    @override
    def invoke(self, ctx: Any) -> Any:
        with _redact_usage_errors():
            return super().invoke(ctx)


@contextmanager
def _redact_usage_errors() -> Iterator[None]:
    try:
        yield
    except TyperException as error:
        error.message = redact_credentials(error.message)
        raise
