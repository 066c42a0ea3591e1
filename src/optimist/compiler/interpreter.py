"""Running a kernel as plain Python, with the arithmetic that it has when compiled."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from optimist.compiler.linking import link_function
from optimist.maths import keys


def _branch_python_integers(key: int, number: int) -> int:
    """Call `keys.branch` on Python integers. NumPy's, as read from an array, would overflow."""
    return keys.branch(int(key), int(number))


def _call_without_raising(name: str, *arguments: float) -> np.float64:
    """Call `math.<name>`, but return NaN or infinity where it raises.

    The result is a NumPy float, so that dividing by it does not raise either.
    """
    try:
        return np.float64(getattr(math, name)(*arguments))
    except ValueError, OverflowError:
        return np.float64(getattr(np, name)(arguments[0]))


# The linker does not look inside a `partial`, so each replacement can call what it replaces.
_INTERPRETED_BINDINGS = frozendict(
    {
        keys.branch: partial(_branch_python_integers),
        **{
            getattr(math, name): partial(_call_without_raising, name)
            for name in ("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10")
        },
    }
)


class _WideningArray(np.ndarray):
    """Its items are Python integers, since Numba widens narrow integers and NumPy does not."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return int(item) if isinstance(item, np.integer) else item


def _widen_integer_arrays(value: Any) -> Any:
    """Replace each integer array in `value` with a `_WideningArray` view of the same memory."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_widen_integer_arrays, value))  # keeps field names
    if isinstance(value, np.ndarray) and np.issubdtype(value.dtype, np.integer):
        return value.view(_WideningArray)
    return value


def interpret_kernel(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that runs the linked `kernel` uncompiled, with the compiled results."""
    linked_kernel = link_function(kernel, _INTERPRETED_BINDINGS)

    def call_kernel(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return linked_kernel(*_widen_integer_arrays(arguments))

    return call_kernel
