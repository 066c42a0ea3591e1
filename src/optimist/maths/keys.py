"""Counter-based randomness. A key is 63 random bits, and `branch` derives as many more as needed.

There is no generator state, so a draw depends only on its derivation path (seed, run, then round or
pull), never on the engine, thread or machine that computes it.
"""

_GOLDEN_GAMMA = 0x9E3779B97F4A7C15 - 2**64
_FIRST_MULTIPLIER = 0xBF58476D1CE4E5B9 - 2**64
_SECOND_MULTIPLIER = 0x94D049BB133111EB - 2**64

CHOICES, REWARDS, MEANS = 0, 1, 2
"""The independent random streams of one run."""


def multiply_wrapping(a: int, b: int) -> int:
    """Multiply where only the low 64 bits matter. Overflow of a compiled `*` is undefined."""
    return a * b


def branch(key: int, number: int) -> int:
    """Return child `number` of `key`, by SplitMix64's mixing function.

    The masks make Python's unbounded integers agree with compiled 64-bit ones.
    """
    z = key ^ multiply_wrapping(number + 1, _GOLDEN_GAMMA)
    z = multiply_wrapping(z ^ ((z >> 30) & 0x3FFFFFFFF), _FIRST_MULTIPLIER)
    z = multiply_wrapping(z ^ ((z >> 27) & 0x1FFFFFFFFF), _SECOND_MULTIPLIER)
    return (z ^ ((z >> 31) & 0x1FFFFFFFF)) & 0x7FFFFFFFFFFFFFFF


def derive_stream_key(seed: int, run: int, stream: int) -> int:
    """Return the root key of one run's `stream`: CHOICES, REWARDS or MEANS."""
    return branch(branch(branch(seed, 0), run), stream)


def uniform(key: int) -> float:
    """Map `key` to a number strictly between 0 and 1, ignoring its lowest 11 bits."""
    return ((key >> 11) + 0.5) * 2.0**-52
