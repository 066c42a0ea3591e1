"""Decorators that turn a function into a policy: `policy`, `algorithm` and `family`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, get_args, overload

from optimist import checks
from optimist.errors import OptimistError, make_unknown_name_error
from optimist.policies.algorithm import Algorithm
from optimist.policies.forgetting.strategies import NO_FORGETTING, ForgettingStrategy
from optimist.policies.formula import Formula, IndexFormula, read_signature
from optimist.policies.parameters import Parser, make_choice_parser
from optimist.policies.policy import ConcretePolicy, Policy, PolicyFamily
from optimist.policies.problem_spec import RewardKind


@overload
def policy(formula: Formula, /) -> ConcretePolicy: ...
@overload
def policy(
    *,
    name: str | None = None,
    rewards: RewardKind = "any",
    monotone: bool = False,
    plays_first: bool = True,
    forgetting: ForgettingStrategy = NO_FORGETTING,
    coin_bias: str | None = None,
    **parsers: Parser,
) -> Callable[[Formula], ConcretePolicy]: ...
def policy(
    formula: Formula | None = None,
    /,
    *,
    name: str | None = None,
    rewards: RewardKind = "any",
    monotone: bool = False,
    plays_first: bool = True,
    forgetting: ForgettingStrategy = NO_FORGETTING,
    coin_bias: str | None = None,
    **parsers: Parser,
) -> ConcretePolicy | Callable[[Formula], ConcretePolicy]:
    """Turn a formula into a policy that plays the arm for which it is highest.

    The formula asks for inputs by name (`mean`, `pulls`, `variance`, `t`, `horizon`, `arms`,
    `error`, `best_mean`, `spread`, `random`, `coin`). Arguments with defaults are its parameters.

    >>> from math import log, sqrt
    >>> @policy(rewards="bounded", monotone=True)
    ... def cautious(mean, pulls, t, c=0.5):
    ...     return mean + sqrt(c * log(t) / pulls)
    >>> cautious(c=2)
    <policy cautious:c=2>

    Args:
        name: What results call it; the function's name by default.
        rewards: "bounded" rescales rewards by their range; "any" leaves them as they are.
        monotone: The index never falls as mean, variance or t rise, nor rises with pulls.
            This is checked, and makes long horizons and many arms fast.
        plays_first: Play each arm once before using the formula.
        forgetting: Which rewards the inputs are computed from; all by default.
        coin_bias: The parameter p of a formula whose only randomness is the test `coin < p`.
            Its decisions then have exact probabilities.
        parsers: A parser for each parameter that does not accept every number.
    """

    def make_policy(formula: Formula) -> ConcretePolicy:
        formula = getattr(formula, "py_func", formula)  # one that Numba has already wrapped
        if not inspect.isfunction(formula):
            raise OptimistError(f"A policy is a spec or a plain function, not {formula!r}.")
        inputs, defaults = read_signature(formula)
        if unknown_keys := parsers.keys() - defaults.keys():
            options = ["name", "rewards", "monotone", "plays_first", *defaults]
            raise make_unknown_name_error("option", min(unknown_keys), options)
        for key, value in defaults.items():
            checks.parse_number(f"The default of {key}", value)
        make_choice_parser(*get_args(RewardKind))("kind of rewards", rewards)
        return ConcretePolicy(
            name or _get_policy_name(formula),
            formula,
            defaults,
            parsers,
            definition=IndexFormula(formula, inputs, plays_first),
            rewards=rewards,
            monotone=monotone,
            forgetting=forgetting,
            coin_bias=coin_bias,
        )

    return make_policy if formula is None else make_policy(formula)


def algorithm(
    *,
    rewards: RewardKind = "any",
    defaults: Mapping[str, float] = frozendict(),
    parsers: Mapping[str, Parser] = frozendict(),
    **fields: Any,
) -> Callable[[Callable[..., None]], ConcretePolicy]:
    """Turn the `compute` function of an `Algorithm` into a policy.

    Args:
        rewards: What the algorithm assumes of its normalized rewards.
        defaults: The policy's parameters, which follow the arm count and horizon in `parameters`.
        parsers: A parser for each parameter that does not accept every number.
        fields: The other fields of `Algorithm`.
    """

    def make_policy(compute: Callable[..., None]) -> ConcretePolicy:
        name, definition = _get_policy_name(compute), Algorithm(compute, **fields)
        return ConcretePolicy(name, compute, defaults, parsers, definition, rewards)

    return make_policy


def family(**parsers: Parser) -> Callable[[Callable[..., Policy]], PolicyFamily]:
    """Turn a function that picks a policy, from a `ProblemSpec` and parameters, into a policy."""

    def make_family(choose_member: Callable[..., Policy]) -> PolicyFamily:
        _, *parameters = inspect.signature(choose_member).parameters.values()
        defaults = {parameter.name: parameter.default for parameter in parameters}
        return PolicyFamily(_get_policy_name(choose_member), choose_member, defaults, parsers)

    return make_family


def _get_policy_name(function: Callable[..., Any]) -> str:
    return function.__name__.strip("_<>").replace("_", "-")
