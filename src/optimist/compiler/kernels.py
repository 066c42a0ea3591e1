"""Compile a template with its bindings, once per machine.

Numba's own cache misses when functions are arguments, and goes stale when a callee changes. So the
bindings become globals of a copy of the template, which is named after a digest of its call graph.
"""

import atexit
import hashlib
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.core.types import unliteral

from optimist.compiler.cache import KernelCache
from optimist.compiler.digest import compute_digest
from optimist.compiler.inlining import InlineOnlyCompiler
from optimist.compiler.interpreter import interpret_kernel
from optimist.compiler.intrinsics import COMPILED_BINDINGS
from optimist.compiler.linking import (
    Bindings,
    check_no_external_randomness,
    convert_list_to_array,
    link_function,
)
from optimist.errors import OptimistError

# The NumPy error model drops the checks for division by zero, which would stop vectorisation.
_COMMON_OPTIONS = frozendict(error_model="numpy", nogil=True, no_cfunc_wrapper=True)
_CALLEE_OPTIONS = frozendict(no_cpython_wrapper=True, forceinline=True)
_EXIT_TIMEOUT_SECONDS = 30

_kernels: dict[tuple[object, ...], Callable[..., Any]] = {}
_kernels_lock = threading.Lock()


def compile_kernel[Function: Callable[..., Any]](
    template: Function, bindings: Bindings | None = None, checked: bool = False
) -> Function:
    """Compile `template`, with `bindings` replacing the hooks that it calls.

    Every function that it reaches is plain Python and is compiled with it. Only `template` may
    allocate arrays: Optimist's own callees are compiled without reference counting, for speed.
    `checked` adds a bounds check to every array access, for data that comes from outside.

    With NUMBA_DISABLE_JIT=1, the returned function is interpreted.
    """
    bindings = bindings or {}
    key = checked, *bindings, compute_digest(template, *bindings.values())
    with _kernels_lock:
        if key not in _kernels:
            kernel = link_function(template, bindings)
            check_no_external_randomness(kernel)
            if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
                _kernels[key] = interpret_kernel(kernel)
            else:
                _kernels[key] = _jit_kernel(kernel, checked)
    return cast(Function, _kernels[key])


@atexit.register
def _wait_for_compiler() -> None:
    """Let a daemon thread finish compiling: the process exit destroys the LLVM state it uses."""
    global_compiler_lock._lock.acquire(timeout=_EXIT_TIMEOUT_SECONDS)


@cache
def _compute_compiler_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]


def _jit_kernel(kernel: Callable[..., Any], checked: bool) -> Callable[..., Any]:
    """Return a function that compiles `kernel`, or loads it from the cache, on its first call."""
    name_suffix = compute_digest(kernel) + _compute_compiler_digest() + ("c" if checked else "")
    options: dict[str, Any] = {**_COMMON_OPTIONS, "boundscheck": checked}
    package_directory = str(Path(__file__).parent.parent)

    def jit_callee(callee: FunctionType) -> Any:
        callee.__qualname__ += name_suffix  # avoids a symbol clash with another kernel's copy
        is_user_code = not callee.__code__.co_filename.startswith((package_directory, "<string>"))
        callee_options: dict[str, Any] = {**options, **_CALLEE_OPTIONS, "_nrt": is_user_code}
        if not is_user_code:
            callee_options["pipeline_class"] = InlineOnlyCompiler
        dispatcher = numba.njit(**callee_options)(callee)
        # By default, Numba compiles a callee again for each constant that it is called with.
        get_call_template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda argument_types, keyword_types: get_call_template(
            tuple(map(unliteral, argument_types)), keyword_types
        )
        return dispatcher

    entry_point = link_function(kernel, COMPILED_BINDINGS, jit_callee, convert_list_to_array)
    entry_point.__qualname__ += name_suffix
    dispatcher = numba.njit(**options)(entry_point)
    with suppress(RuntimeError):  # no cache directory is writable
        dispatcher._cache = KernelCache(entry_point)  # type: ignore[no-untyped-call]

    def call_kernel(*arguments: Any) -> Any:
        try:
            return dispatcher(*arguments)
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise OptimistError(_format_compile_error(error)) from error

    return call_kernel


def _format_compile_error(error: Exception) -> str:
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    reason = next(line for line in text.splitlines() if line.strip() and "Failed in" not in line)
    match = re.search(r'File "(.*)", line (\d+)', text)
    location = f" ({match[1]}, line {match[2]})" if match else ""
    return (
        f"The formula cannot be compiled{location}: {reason.strip()}\n"
        "A formula returns a number, and may use arithmetic, `if`, loops, `math`, NumPy's "
        "functions, constants, and other functions of the same kind."
    )
