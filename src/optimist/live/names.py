"""Validation of the names that users give: bandits, arms, units and request keys."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from optimist import checks
from optimist.errors import OptimistError

type Arm = str | int

MAX_TEXT_LENGTH = 500
NAME_PATTERN = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$"


def parse_bandit_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(NAME_PATTERN, name):
        raise OptimistError(
            f"name must be 1 to 100 letters, digits, _, . or -, such as home-banner, not {name!r}."
        )
    return name


def parse_text(name: str, value: object) -> str:
    """Return text that every store can hold. A whole number counts as its digits."""
    if not isinstance(value, str | Integral) or isinstance(value, bool):
        raise OptimistError(f"{name} must be text or a whole number, not {value!r}.")
    text = str.__str__(value) if isinstance(value, str) else str(value)
    if not 0 < len(text) <= MAX_TEXT_LENGTH:
        raise OptimistError(
            f"{name} must have 1 to {MAX_TEXT_LENGTH} characters, not {len(text):,}."
        )
    if not text.isprintable() and re.search("[\0\ud800-\udfff]", text):
        raise OptimistError(f"{name} must be valid text without NUL, not {text!r}.")
    return text


def parse_list(name: str, items: object) -> list[Any]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise OptimistError(f"{name} must be a list, not {items!r}.")
    return list(items)


def parse_arm(arm: Arm) -> Arm:
    text = parse_text("An arm", arm)
    return text if isinstance(arm, str) else int(arm)


def parse_arms(arms: object) -> list[Arm]:
    arm_list = parse_list("arms", arms)
    checks.parse_count("The number of arms", len(arm_list), 1, checks.MAX_ARMS)
    arms_by_text: dict[str, Arm] = {}
    for arm in map(parse_arm, arm_list):
        if str(arm) in arms_by_text:
            raise OptimistError(f"arms lists {arm!r} twice.")
        arms_by_text[str(arm)] = arm
    # The order of a set differs between processes, and ties are broken in arm order.
    texts = sorted(arms_by_text) if isinstance(arms, set) else arms_by_text
    return [arms_by_text[text] for text in texts]
