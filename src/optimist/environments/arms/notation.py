"""Parse arms from text: `0.9`, `normal(1,2)`, `switching(0:0.3,1000:0.7)`."""

from dataclasses import fields
from typing import Any

from optimist.environments.arms.changing import ChangingArm, Drifting, Switching
from optimist.environments.arms.families import (
    Arm,
    Bernoulli,
    Beta,
    Exponential,
    Normal,
    Poisson,
    Uniform,
    coerce_arm,
)
from optimist.errors import OptimistError, make_unknown_name_error

# The constructors take the arguments as strings, and parse them.
_FAMILIES_BY_NAME: frozendict[str, Any] = frozendict(
    (family.__name__.lower(), family)
    for family in (Bernoulli, Normal, Beta, Uniform, Poisson, Exponential, Switching, Drifting)
)


def split_arms(text: str) -> list[str]:
    """Split `text` at the commas that are outside brackets, and drop empty items."""
    items, item_start, depth = [], 0, 0
    for index, character in enumerate(text):
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
        elif character == "," and depth == 0:
            items.append(text[item_start:index])
            item_start = index + 1
    if depth:
        raise OptimistError(f"The brackets in {text!r} do not match.")
    items.append(text[item_start:])
    return [item.strip() for item in items if item.strip()]


def parse_arm(text: str) -> Arm | ChangingArm:
    name, bracket, argument_text = text.strip().lower().partition("(")
    if not bracket:
        return coerce_arm(name)
    family = _FAMILIES_BY_NAME.get(name.strip())
    if family is None:
        raise make_unknown_name_error("arm family", name, _FAMILIES_BY_NAME)
    arguments = split_arms(argument_text.removesuffix(")"))
    if issubclass(family, ChangingArm):
        stages = [argument.partition(":") for argument in arguments]
        if not all(colon for _, colon, _ in stages):
            raise OptimistError(
                f"Expected {name}(ROUND:ARM,...), such as {name}(0:0.3,1000:0.7); got {text!r}."
            )
        if len({t.strip() for t, _, _ in stages}) < len(stages):
            raise OptimistError(f"{text!r} names a round twice.")
        changing_arm: ChangingArm = family({t: parse_arm(stage) for t, _, stage in stages})
        return changing_arm
    try:
        arm: Arm = family(*arguments)
    except TypeError:
        parameter_names = ",".join(field.name for field in fields(family))
        raise OptimistError(f"Expected {name}({parameter_names}); got {text!r}.") from None
    return arm
