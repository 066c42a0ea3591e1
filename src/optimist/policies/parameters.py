"""Parsers for the parameters of a policy."""

from collections.abc import Callable
from functools import partial
from typing import Any

from optimist import checks
from optimist.errors import make_unknown_name_error
from optimist.policies.forgetting.strategies import MAX_WINDOW

type Parser = Callable[[str, Any], Any]
"""Takes a parameter's name and a value; returns the valid value, or raises."""

parse_non_negative: Parser = partial(checks.parse_number, low=0)

COMMON_PARAMETERS: frozendict[str, Parser] = frozendict(
    scale=checks.parse_positive,
    discount=checks.parse_probability,
    window=partial(checks.parse_count, low=2, high=MAX_WINDOW),
)
"""The parameters that every policy takes beside its own."""


def make_choice_parser(*choices: str) -> Parser:
    def parse_choice(name: str, value: object) -> str:
        if str(value).lower() not in choices:
            raise make_unknown_name_error(name, value, choices)
        return str(value).lower()

    return parse_choice


def format_parameter(value: object) -> str:
    return str(value).lower().removesuffix(".0")
