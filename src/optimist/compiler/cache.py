"""Numba's on-disk cache, changed so that a damaged or unwritable entry only costs a compilation."""

# mypy: allow-untyped-calls

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


class _ChecksummedEntry(CompileResultCacheImpl):
    """Stores a checksum with the machine code, which would crash the process if damaged."""

    def reduce(self, compile_result: Any) -> tuple[int, bytes]:
        content = dumps(super().reduce(compile_result))
        return zlib.crc32(content), content

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, content = payload
        if zlib.crc32(content) != checksum:
            raise ValueError("The checksum of the cache entry does not match its content.")
        return super().rebuild(target_context, pickle.loads(content))


class KernelCache(FunctionCache):
    _impl_class = _ChecksummedEntry

    def load_overload(self, argument_types: tuple[Any, ...], target_context: Any) -> Any:
        try:
            compile_result = super().load_overload(argument_types, target_context)
        except Exception:  # unpickling damaged data can raise an exception of any type
            with suppress(OSError):
                self.flush()  # empties the index, so that the next save replaces the entry
            return None
        # The index is written before the data, so after a failed write it can name older data.
        if compile_result is not None and compile_result.signature.args != argument_types:
            return None
        return compile_result

    def save_overload(self, argument_types: tuple[Any, ...], compile_result: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(argument_types, compile_result)
