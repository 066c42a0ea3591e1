"""Copying a call graph with some functions replaced, and checks on what it contains.

Linking plain functions loads neither NumPy nor Numba, so interpreted code can use it.
"""

import builtins
from collections.abc import Callable, Mapping
from functools import cache
from types import CellType, FunctionType, ModuleType
from typing import Any, cast

lazy import numpy as np

from optimist.compiler.call_graph import (
    MAX_MODULE_DEPTH,
    get_closure_values,
    get_referenced_globals,
    get_referenced_names,
    is_library,
    is_linkable,
    iter_functions,
    iter_instructions,
    iter_references,
    resolve_reference,
)
from optimist.errors import OptimistError

type Bindings = Mapping[Any, Any]
"""Maps each function to replace to its replacement."""

_RANDOM_MODULES = frozenset({"random", "numpy.random"})
_NAN_PROPAGATING_MODULES = ("optimist.policies.", "optimist.maths.draws", "optimist.maths.keys")
_NAN_PROPAGATING_FUNCTIONS = frozenset({"abs", "float", "sqrt", "exp", "expm1", "log", "log1p"})


@cache
def make_constant(value: Any) -> Callable[[], Any]:
    """Return a function that returns `value`. The compiler folds calls to it into constants."""
    return lambda: value


def convert_list_to_array(value: Any) -> Any:
    """Convert a list of numbers to an array, which compiled code can hold as a constant."""
    is_numeric_list = isinstance(value, list) and set(map(type, value)) <= {int, float}
    return np.array(value) if is_numeric_list else value


def _get_original(value: Any) -> Any:
    """Return the function that `value` is a linked copy of, or else `value`."""
    return vars(value).get("copied_from", value) if isinstance(value, FunctionType) else value


def link_function[Function: Callable[..., Any]](
    function: Function,
    bindings: Bindings,
    wrap_callee: Callable[[FunctionType], Any] = lambda callee: callee,
    convert_value: Callable[[Any], Any] = lambda value: value,
) -> Function:
    """Copy `function` and every function that it can reach, applying `bindings`.

    `wrap_callee` is applied to each copied function except `function` itself, and `convert_value`
    to each referenced value that is not copied.
    """
    replacements = {id(old): new for old, new in bindings.items()}
    callees: dict[FunctionType, Any] = {}

    def link_value(value: Any, names: tuple[str, ...], depth: int = 0) -> Any:
        value = resolve_reference(value)
        value = resolve_reference(replacements.get(id(_get_original(value)), value))
        is_module = isinstance(value, ModuleType) and not is_library(value.__name__)
        if is_module and depth < MAX_MODULE_DEPTH:
            module_copy = ModuleType(value.__name__)
            vars(module_copy).update(vars(value))
            for name in vars(value).keys() & names:
                vars(module_copy)[name] = link_value(vars(value)[name], names, depth + 1)
            return module_copy
        if not is_linkable(value):
            return convert_value(value)
        if value not in callees:
            copy = create_unlinked_copy(value)
            callees[value] = wrap_callee(copy)  # stored before linking, so that recursion ends
            link_references(copy, value)
        return callees[value]

    def create_unlinked_copy(original: FunctionType) -> FunctionType:
        cells = tuple(CellType() for _ in original.__closure__ or ())
        # The name is that of a module which any process that loads the cache can import.
        namespace = {"__name__": __name__, "__builtins__": builtins}
        copy = FunctionType(original.__code__, namespace, None, original.__defaults__, cells)
        vars(copy)["copied_from"] = _get_original(original)
        return copy

    def link_references(copy: FunctionType, original: FunctionType) -> None:
        names = get_referenced_names(original.__code__)
        for name, value in get_referenced_globals(original).items():
            copy.__globals__[name] = link_value(value, names)
        for cell, value in zip(copy.__closure__ or (), get_closure_values(original), strict=True):
            cell.cell_contents = link_value(value, names)

    root = cast(FunctionType, function)
    root_copy = create_unlinked_copy(root)
    link_references(root_copy, root)
    return cast(Function, root_copy)


def has_loop(function: Callable[..., Any]) -> bool:
    """Return whether `function`, or a function that it can reach, contains a loop."""
    return any(
        "JUMP_BACKWARD" in instruction.opname
        for reachable in iter_functions(function)
        for instruction in iter_instructions(reachable)
    )


def propagates_nan(function: Callable[..., Any]) -> bool:
    """Return True only if `function` is sure to return NaN when a draw that it uses is NaN.

    That holds for built-in formulas and `optimist.maths.draws`, and for arithmetic. A comparison,
    or a call such as `max` or `int`, can turn NaN into a number.
    """
    if not is_linkable(function):
        return getattr(function, "__name__", None) in _NAN_PROPAGATING_FUNCTIONS
    if (function.__module__ or "").startswith(_NAN_PROPAGATING_MODULES):
        return True
    for instruction in iter_instructions(function):
        if instruction.opname in ("COMPARE_OP", "CONTAINS_OP", "TO_BOOL"):
            return False
        is_builtin = (
            instruction.opname == "LOAD_GLOBAL" and instruction.argval not in function.__globals__
        )
        if is_builtin and instruction.argval not in _NAN_PROPAGATING_FUNCTIONS:
            return False
    return all(map(propagates_nan, filter(callable, iter_references(function))))


def check_no_external_randomness(function: Callable[..., Any]) -> None:
    """Raise if `function` can reach `random` or `numpy.random`, which the seed does not control."""
    for reachable in iter_functions(function):
        if module_names := _find_used_modules(reachable) & _RANDOM_MODULES:
            code = reachable.__code__
            raise OptimistError(
                f"{code.co_name} ({code.co_filename}, line {code.co_firstlineno}) uses the module "
                f"{min(module_names)}, so the seed would not determine the result. Add the input "
                "`random` to the formula and draw with optimist.maths.draws, for example "
                "draws.normal(random)."
            )


def _find_used_modules(function: FunctionType) -> set[str]:
    """Return the modules that `function` imports or uses an object of, cut to two name levels."""
    module_names = {
        instruction.argval
        for instruction in iter_instructions(function)
        if instruction.opname == "IMPORT_NAME"
    }
    for value in (*iter_references(function), *(function.__defaults__ or ())):
        owner = getattr(value, "__self__", value)  # `random.random` is a method of a generator
        if isinstance(owner, ModuleType):
            module_names.add(owner.__name__)
        else:
            module_names.add(getattr(owner, "__module__", None) or type(owner).__module__)
    # NumPy imports this submodule on first access, so it may not be an attribute yet.
    if "numpy" in module_names and "random" in get_referenced_names(function.__code__):
        module_names.add("numpy.random")
    return {".".join(name.split(".")[:2]) for name in module_names}
