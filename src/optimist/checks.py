"""Parsers for user input. Each returns a valid value or raises `OptimistError`."""

import secrets
from math import inf, isfinite
from typing import Any

from optimist.errors import OptimistError

MAX_ARMS = 1_000_000
MAX_HORIZON = 10**13
MAX_SEED = 2**63 - 1


def parse_number(name: str, value: Any, low: float = -inf, high: float = inf) -> float:
    """Return a finite number in [low, high]. Text may be a fraction, such as `8/9`."""
    try:
        if isinstance(value, str) and "/" in value:
            numerator, denominator = value.split("/")
            number = float(numerator) / float(denominator)
        else:
            number = float(value)
    except TypeError, ValueError, ZeroDivisionError, OverflowError:
        raise OptimistError(f"{name} must be a number, not {value!r}.") from None
    if not isfinite(number):
        raise OptimistError(f"{name} must be a finite number, not {number}.")
    if number < low:
        raise OptimistError(f"{name} must be at least {low:,.15g}, not {number:,.15g}.")
    if number > high:
        raise OptimistError(f"{name} must be at most {high:,.15g}, not {number:,.15g}.")
    return number


def parse_positive(name: str, value: Any, high: float = inf) -> float:
    """Return a finite number in (0, high]."""
    number = parse_number(name, value, high=high)
    if number <= 0:
        raise OptimistError(f"{name} must be above 0, not {number:g}.")
    return number


def parse_probability(name: str, value: Any) -> float:
    """Return a number strictly between 0 and 1."""
    number = parse_number(name, value)
    if not 0 < number < 1:
        raise OptimistError(f"{name} must lie strictly between 0 and 1, not {number:g}.")
    return number


def parse_count(name: str, value: Any, low: int = 1, high: float = MAX_HORIZON) -> int:
    """Return an integer in [low, high]. Text such as `1e6` or `10_000` is accepted."""
    number = parse_number(name, value, low, high)
    if number != int(number):
        raise OptimistError(f"{name} must be a whole number, such as {round(number)}, not {value}.")
    return int(number)


def parse_flag(name: str, value: Any) -> bool:
    """Return a boolean from a boolean, or from the text `true` or `false` in any case."""
    text = str(value).lower()
    if text not in ("true", "false"):
        raise OptimistError(f"{name} must be true or false, not {value!r}.")
    return text == "true"


def parse_seed(value: Any) -> int:
    """Return the seed in `value`; for None, a random one that is short enough to retype."""
    if value is None:
        return secrets.randbelow(10**9)
    # Digits are parsed as an integer, since a float would round a long seed.
    number = int(value) if str(value).isdecimal() else parse_count("seed", value, 0, 2**53)
    if number > MAX_SEED:
        raise OptimistError(f"seed must be at most {MAX_SEED}, not {number}.")
    return number


def parse_reward_range(value: Any) -> tuple[float, float]:
    """Return (low, high) from a pair of numbers, or from the text `LOW,HIGH`."""
    try:
        low, high = value.split(",") if isinstance(value, str) else value
    except TypeError, ValueError:
        raise OptimistError(f"reward_range must be two numbers, LOW,HIGH, not {value!r}.") from None
    low = parse_number("reward_range's low end", low)
    high = parse_number("reward_range's high end", high)
    if not low < high:
        raise OptimistError(f"reward_range must run from low to high, not {low:g} to {high:g}.")
    return low, high
