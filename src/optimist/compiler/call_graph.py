"""The functions and values that a function depends on, found without calling it."""

import dis
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any, TypeGuard

MAX_MODULE_DEPTH = 3
"""The longest chain of module attributes that is followed, as in `package.a.b.function`."""

_LIBRARIES = ("numpy", "numba", "scipy", "random")
"""Packages that are leaves of the graph: Numba has its own implementations of their functions."""


def is_library(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _LIBRARIES


def is_linkable(value: object) -> TypeGuard[FunctionType]:
    """Return whether `value` is a Python function whose own dependencies are followed."""
    return isinstance(value, FunctionType) and not is_library(value.__module__)


def resolve_reference(value: Any) -> Any:
    """Resolve a lazy import, and return the Python function behind a Numba dispatcher."""
    if isinstance(value, LazyImportType):
        value = value.resolve()
    return value.py_func if hasattr(type(value), "recompile") else value


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_objects(constant)


@lru_cache(maxsize=4096)
def get_referenced_names(code: CodeType) -> tuple[str, ...]:
    """Return the global and attribute names in `code` and in its nested functions."""
    return tuple(name for nested in _iter_code_objects(code) for name in nested.co_names)


def iter_instructions(function: FunctionType) -> Iterator[dis.Instruction]:
    """Yield the bytecode of `function` and of its nested functions."""
    for code in _iter_code_objects(function.__code__):
        yield from dis.get_instructions(code)


def get_referenced_globals(function: FunctionType) -> dict[str, Any]:
    namespace = function.__globals__
    names = get_referenced_names(function.__code__)
    return {name: namespace[name] for name in names if name in namespace}


def get_closure_values(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def iter_references(function: FunctionType) -> Iterator[Any]:
    """Yield the globals, closure values, defaults and module attributes that `function` uses."""
    names = get_referenced_names(function.__code__)

    def expand_reference(value: Any, depth: int) -> Iterator[Any]:
        value = resolve_reference(value)
        yield value
        if isinstance(value, ModuleType):
            if depth < MAX_MODULE_DEPTH:
                for name in names:
                    if name in vars(value):
                        yield from expand_reference(vars(value)[name], depth + 1)
        elif not is_linkable(value) and is_linkable(wrapped := getattr(value, "__wrapped__", None)):
            yield wrapped  # for example, the function under `numba.vectorize`

    for value in (*get_referenced_globals(function).values(), *get_closure_values(function)):
        yield from expand_reference(value, 0)
    yield function.__defaults__


def iter_functions(function: Callable[..., Any]) -> Iterator[FunctionType]:
    """Yield `function` and each linkable function that it can reach, once and in a fixed order."""
    visited: set[FunctionType] = set()
    stack = [resolve_reference(function)]
    while stack:
        value = stack.pop()
        if is_linkable(value) and value not in visited:
            visited.add(value)
            yield value
            stack.extend(iter_references(value))
