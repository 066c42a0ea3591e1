"""The compiled implementations of the operations in `machine`.

An intrinsic is a typing function that returns a signature and an LLVM code generator. Numba's
objects for these have no type annotations, hence `Any`.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from optimist.compiler import machine
from optimist.maths import keys


def _make_stack_allocator(item_type: Any) -> Any:
    def allocate_stack_array(context: Any, size: Any) -> Any:
        if not isinstance(size, types.IntegerLiteral):
            return None

        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data_type = context.get_data_type(item_type)
            memory = cgutils.alloca_once(builder, data_type, size.literal_value)
            memory.align = 64
            array = context.make_array(signature.return_type)(context, builder)
            length = context.get_constant(types.intp, size.literal_value)
            stride = context.get_constant(types.intp, 8)
            context.populate_array(
                array, data=memory, shape=[length], strides=[stride], itemsize=stride, meminfo=None
            )
            return array._getvalue()

        return item_type[::1](size), generate_code

    return intrinsic(prefer_literal=True)(allocate_stack_array)


@intrinsic
def _read_shared(context: Any, array: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load_atomic(data, "monotonic", 8)

    return types.int64(array), generate_code


@intrinsic
def _count_bits(context: Any, bits: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate_code


@intrinsic
def _find_lowest_bit(context: Any, bits: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_zero_poison = ir.Constant(ir.IntType(1), 0)
        return builder.cttz(arguments[0], is_zero_poison)

    return types.int64(types.int64), generate_code


def _type_memmove(context: Any, array: Any, source: Any, target: Any, count: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = context.make_array(array)(context, builder, arguments[0])
        source_pointer = builder.gep(items.data, [arguments[1]])
        target_pointer = builder.gep(items.data, [arguments[2]])
        cgutils.raw_memmove(builder, target_pointer, source_pointer, arguments[3], items.itemsize)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.intp, types.intp), generate_code


_memmove: Any = intrinsic(_type_memmove)


def _move_items(array: NDArray[Any], source: int, target: int, count: int) -> None:
    # Above 2 KB glibc copies forwards with a string instruction, which is slow on overlaps.
    block_size = 2048 // array.itemsize if source > target else count
    while count > block_size:
        _memmove(array, source, target, block_size)
        source, target, count = source + block_size, target + block_size, count - block_size
    _memmove(array, source, target, count)


@intrinsic
def _multiply_wrapping(context: Any, a: Any, b: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.mul(*arguments)

    return types.int64(types.int64, types.int64), generate_code


def _make_bitcast(source_type: Any, target_type: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target_type))

    return intrinsic(lambda context, value: (target_type(source_type), generate_code))


def _log_with_base(x: float, base: float = 0.0) -> float:
    """Replace `math.log`, which takes no base in Numba. A `base` of 0 means e."""
    return float(np.log(x * 1.0) / np.log(base) if base else np.log(x * 1.0))


COMPILED_BINDINGS = frozendict(
    {
        machine.allocate_stack_floats: _make_stack_allocator(types.float64),
        machine.allocate_stack_integers: _make_stack_allocator(types.int64),
        machine.read_shared: _read_shared,
        machine.count_bits: _count_bits,
        machine.find_lowest_bit: _find_lowest_bit,
        machine.move_items: _move_items,
        machine.cast_float_to_bits: _make_bitcast(types.float64, types.int64),
        machine.cast_bits_to_float: _make_bitcast(types.int64, types.float64),
        keys.multiply_wrapping: _multiply_wrapping,
        math.log: _log_with_base,
    }
)
