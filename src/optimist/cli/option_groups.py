"""Groups of options that are declared as data, and reach a command as one mapping."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from optimist.cli.options import drop_unset

type Command = Callable[..., None]


def add_option_group(
    command: Command, group_name: str, annotations: Mapping[str, object]
) -> Command:
    """Replace the parameter `group_name` of `command` with an option for each annotation.

    The parameter then receives those options that the user set.
    """

    @wraps(command)
    def call_command(**arguments: Any) -> None:
        group = drop_unset(**{name: arguments.pop(name) for name in annotations})
        command(**arguments, **{group_name: group})

    parameters = [
        parameter
        for parameter in inspect.signature(command).parameters.values()
        if parameter.name != group_name
    ]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]
    call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call_command.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return call_command
