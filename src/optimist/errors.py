"""`OptimistError`, the base class of every error that is reported to the user."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class OptimistError(Exception):
    """An invalid request or a failed operation. The message names the cause."""


def make_unknown_name_error(kind: str, name: object, known: Iterable[str]) -> OptimistError:
    """Return the error for a `name` that is not in `known`, suggesting the closest match."""
    choices = list(known)
    close_matches = get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {close_matches[0]!r}?" if close_matches else ""
    choices_text = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return OptimistError(f"Unknown {kind} {name!r}.{hint} Choices: {choices_text or 'none'}.")


def import_optional(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an error that says how to install the package extra `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise OptimistError(
            f"This needs the {extra!r} extra ({error}). "
            f'In a clone of Optimist, run: pip install ".[{extra}]"'
        ) from error
