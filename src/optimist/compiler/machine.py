"""Operations that are plain Python when interpreted and a few instructions when compiled."""

import math
import struct
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_LN2 = math.log(2)


def allocate_stack_floats(size: int) -> NDArray[np.float64]:
    """Allocate uninitialised floats on the stack; `size` must be a compile-time constant.

    The array cannot alias another, so loops over it vectorise.
    """
    return np.empty(size)


def allocate_stack_integers(size: int) -> NDArray[np.int64]:
    """Allocate uninitialised integers, as `allocate_stack_floats` does floats."""
    return np.empty(size, np.int64)


def read_shared(array: NDArray[np.int64]) -> int:
    """Read `array[0]` atomically, so that a write by another thread is seen."""
    return int(array[0])


def count_bits(bits: int) -> int:
    return int(bits).bit_count()


def find_lowest_bit(bits: int) -> int:
    """Return the index of the lowest set bit."""
    return int(bits & -bits).bit_length() - 1


def move_items(array: NDArray[Any], source: int, target: int, count: int) -> None:
    """Copy `count` items within a contiguous array; the two ranges may overlap."""
    array[target : target + count] = array[source : source + count].copy()


def cast_float_to_bits(value: float) -> int:
    return int.from_bytes(struct.pack(">d", value), signed=True)


def cast_bits_to_float(bits: int) -> float:
    return float(struct.unpack(">d", bits.to_bytes(8, signed=True))[0])


def vector_log(value: float, base: float = 0.0) -> float:
    """Return `math.log` within two units in the last place, with no call and no branch.

    It vectorises, but is slower than `math.log` in scalar code. A `base` of 0 means e.
    """
    x = value * 1.0
    is_tiny = x < 1e-300
    bits = cast_float_to_bits(x * 2.0**100 if is_tiny else x)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    f = cast_bits_to_float(bits - (exponent << 52)) - 1
    s = f / (2 + f)  # ln(1 + f) = 2 atanh s, whose series follows
    z = s * s
    w = z * z
    low = (2 / 3 + z * (2 / 5)) + w * (2 / 7 + z * (2 / 9))
    high = (2 / 11 + z * (2 / 13)) + w * ((2 / 15 + z * (2 / 17)) + w * (2 / 19))
    result = (exponent - 100 * is_tiny) * _LN2 + (f - s * (f - z * (low + w * w * high)))
    non_finite_result = -math.inf if x == 0 else (math.inf if x > 0 else math.nan)
    result = result if (x > 0) & (x < math.inf) else non_finite_result
    return result / (math.log2(base) * _LN2) if base else result
