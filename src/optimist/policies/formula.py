"""From an index formula, which names its inputs, to the one signature that callers use."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from itertools import count
from math import sqrt
from typing import NamedTuple, Protocol

from optimist.errors import OptimistError, make_unknown_name_error
from optimist.maths.keys import branch, uniform

type Formula = Callable[..., float]

INPUTS = frozendict(
    mean="mean",  # the arm's mean normalized reward
    pulls="pulls",  # how often it was played
    error="1 / sqrt(pulls)",  # the standard error of a mean of unit variance; engines cache it
    variance="variance",  # of its normalized rewards, dividing by pulls
    t="t",  # plays made so far, on all arms
    best_mean="best_mean",  # the highest mean among the arms played
    spread="spread",  # the highest normalized reward seen on any arm, less the lowest
    random="branch(key, arm)",  # a key for `optimist.maths.draws`, new for each arm and round
    coin="uniform(branch(key, -2))",  # uniform in (0, 1), shared by all arms in a round
    arms="parameters[0]",
    horizon="parameters[1]",
)
"""The inputs that a formula may name, each with the expression that a `Score` passes for it."""

FORCED = 1e300
"""Indices near this are not estimates: they order the arms that have to be played."""


class IndexFormula(NamedTuple):
    function: Formula
    inputs: frozenset[str]
    plays_first: bool


class Score(Protocol):
    """A formula behind the signature that all formulas share. The highest score is played."""

    def __call__(
        self,
        mean: float,
        pulls: float,
        variance: float,
        t: float,
        best_mean: float,
        spread: float,
        key: int,
        arm: int,
        parameters: tuple[float, ...],
        /,
    ) -> float: ...


def get_forced_index(pulls: float) -> float:
    """Return the index of an arm that has to be played: above any other, least played first."""
    return FORCED / (1 + pulls)


def is_forced(index: float) -> bool:
    return index > 1e200


def read_signature(formula: Formula) -> tuple[frozenset[str], dict[str, float]]:
    """Return the inputs that `formula` names, and its parameters with their defaults."""
    inputs, defaults = set(), {}
    for name, argument in inspect.signature(formula).parameters.items():
        if argument.kind not in (argument.POSITIONAL_ONLY, argument.POSITIONAL_OR_KEYWORD):
            raise OptimistError(
                f"{formula.__name__} may take only plain arguments, not {argument}."
            )
        if name in INPUTS:
            inputs.add(name)
        elif argument.default is argument.empty:
            error = make_unknown_name_error("input", name, INPUTS)
            raise OptimistError(f"{error} A parameter of {formula.__name__} needs a default.")
        else:
            defaults[name] = argument.default
    return frozenset(inputs), defaults


@lru_cache(maxsize=256)
def make_score_function(formula: IndexFormula, takes_error: bool = False) -> Callable[..., float]:
    """Wrap `formula` as a `Score`. Source is generated so that the wrapper compiles to nothing.

    With `takes_error`, the result has one more argument in front: the caller's cached `error`.
    """
    expressions = INPUTS | {"error": "error"} if takes_error else INPUTS
    parameter_indices = count(2)
    arguments = ", ".join(
        expressions.get(name) or f"parameters[{next(parameter_indices)}]"
        for name in inspect.signature(formula.function).parameters
    )
    signature = "mean, pulls, variance, t, best_mean, spread, key, arm, parameters"
    if takes_error:
        signature = f"error, {signature}"
    body = f"formula({arguments})"
    if formula.plays_first:
        body = f"FORCED if pulls == 0 else {body}"
    namespace = {"branch": branch, "uniform": uniform, "sqrt": sqrt, "FORCED": FORCED}
    score: Score = eval(f"lambda {signature}: {body}", namespace | {"formula": formula.function})
    return score
