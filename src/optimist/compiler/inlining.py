"""A Numba pipeline for functions that are only ever inlined into a kernel.

Numba optimises every function and generates its machine code, then does both again in each caller.
A kernel's call graph is deep, so that took 40% of its compilation time.
"""

# mypy: allow-untyped-calls

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _UnoptimizedLibrary(JITCodeLibrary):
    """Holds LLVM IR for callers to link. It has no machine code, and so no address."""

    codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class InlineOnlyCompiler(Compiler):
    """The function cannot use Python objects, as `print` does: it gets no Numba environment."""

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _UnoptimizedLibrary(codegen, function.__qualname__)
        return super().compile_extra(function)
