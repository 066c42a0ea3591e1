"""A digest of a function's call graph, which is the same in every process."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from optimist.compiler.call_graph import is_linkable, iter_functions, iter_references
from optimist.compiler.linking import convert_list_to_array


def compute_digest(*functions: Callable[..., Any]) -> str:
    """Return a digest that changes with any code or constant that `functions` depend on."""
    lines = [line for function in functions for line in _describe_call_graph(function)]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:24]


def _describe_call_graph(root: Callable[..., Any]) -> list[str]:
    indices = {function: index for index, function in enumerate(iter_functions(root))}
    lines = [_describe_value(root)]
    for function in indices:
        lines.append(_describe_code(function.__code__))
        lines += [
            f"function {indices[value]}" if is_linkable(value) else _describe_value(value)
            for value in iter_references(function)
        ]
    return lines


@lru_cache(maxsize=4096)
def _describe_code(code: CodeType) -> str:
    argument_names = code.co_varnames[: code.co_argcount]
    constants = _describe_value(code.co_consts)
    return repr((code.co_code.hex(), code.co_names, argument_names, constants))


def _describe_value(value: Any) -> str:
    if is_linkable(value):
        return _describe_code(value.__code__)
    if isinstance(value, CodeType):
        return _describe_code(value)
    if isinstance(value, ModuleType):
        return value.__name__
    value = convert_list_to_array(value)
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()))
    if isinstance(value, tuple):
        return repr([type(value), *map(_describe_value, value)])
    text = repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)
    return re.sub(r" at 0x\w+", "", text) if callable(value) else text  # addresses vary by process
