"""Pickling a task for another process, which must have the same version of Optimist."""

import io
import operator
import pickle
from collections.abc import Callable
from importlib import import_module
from types import LazyImportType
from typing import Any

import cloudpickle

from optimist.errors import OptimistError
from optimist.version import __version__


def pickle_call(function: Callable[..., object], *arguments: object) -> bytes:
    """Return a pickle whose loading checks the version, then returns `function(*arguments)`.

    A worker runs it with `pickle.loads`, so the check does not rely on any module that its
    version of Optimist may lack.
    """

    def check_version_and_call(pickled_call: bytes) -> object:  # nested, so pickled by value
        worker_version = import_module("optimist").__version__
        if worker_version != __version__:
            raise OptimistError(
                f"A worker has Optimist {worker_version}, but this process has {__version__}, so "
                "their results could differ. Install the same version on every worker."
            )
        return pickle.loads(pickled_call)

    return _dump_call(check_version_and_call, _dump_call(function, *arguments))


class _Call:
    """Unpickles as the result of a function call."""

    def __init__(self, function: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self._function, self._arguments = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.call, (self._function, *self._arguments)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles formulas from a script or notebook by value, with their lazy imports resolved."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, LazyImportType):
            return operator.getitem, ([value.resolve()], 0)
        return super().reducer_override(value)


def _dump_call(function: Callable[..., object], *arguments: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(_Call(function, arguments))
    return buffer.getvalue()
