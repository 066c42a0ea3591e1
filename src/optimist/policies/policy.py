"""What users hold: a named policy with its parameters, not yet bound to a problem."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, Self

from optimist import checks
from optimist.errors import OptimistError, make_unknown_name_error
from optimist.policies.algorithm import Algorithm
from optimist.policies.bound_policy import BoundPolicy, MixtureComponent
from optimist.policies.forgetting.strategies import (
    NO_FORGETTING,
    ForgettingStrategy,
    choose_forgetting,
)
from optimist.policies.formula import IndexFormula
from optimist.policies.monotone import check_monotone
from optimist.policies.parameters import COMMON_PARAMETERS, Parser, format_parameter
from optimist.policies.problem_spec import (
    ProblemSpec,
    RewardKind,
    check_floor,
    make_reward_transform,
)
lazy from optimist.compiler.linking import check_no_external_randomness


@dataclass(frozen=True, repr=False)
class Policy(ABC):
    """A way to choose arms. Call it to set parameters: `ucb1(beta=2)` is `"ucb1:beta=2"`."""

    name: str
    function: Callable[..., Any]
    defaults: Mapping[str, Any]
    parsers: Mapping[str, Parser]
    given: Mapping[str, Any] = field(default=frozendict(), kw_only=True)

    @abstractmethod
    def bind(self, problem_spec: ProblemSpec) -> BoundPolicy:
        """Return this policy on a problem, or raise if the problem lacks something it needs."""

    @property
    def parameters(self) -> dict[str, Any]:
        return {**self.defaults, **self.given}

    @property
    def spec(self) -> str:
        pairs = ",".join(f"{key}={format_parameter(value)}" for key, value in self.given.items())
        return f"{self.name}:{pairs}" if pairs else self.name

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    def __call__(self, /, **parameters: Any) -> Self:
        numbers = dict.fromkeys(self.defaults, checks.parse_number)
        parsers, given = {**COMMON_PARAMETERS, **numbers, **self.parsers}, dict(self.given)
        for key, value in parameters.items():
            if key not in parsers:
                raise make_unknown_name_error(f"{self.name} parameter", key, parsers)
            given[key] = parsers[key](f"{self.name}'s {key}", value)
        return replace(self, given=given)

    def indexer(
        self, arms: int = 2, horizon: int | None = None, reward_range: Any = (0, 1)
    ) -> Callable[..., float]:
        """Return the index as a function of `(mean, pulls, t, variance=0)`, in reward units."""
        low, high = (-inf, inf) if reward_range is None else checks.parse_reward_range(reward_range)
        return self.bind(ProblemSpec(arms, horizon, low, high)).make_index_function()

    def index(
        self, mean: float, pulls: float, t: float, variance: float = 0, **problem: Any
    ) -> float:
        """Return one arm's index. `problem` is as for `indexer`, which is faster in a loop."""
        return self.indexer(**problem)(mean, pulls, t, variance)

    def __repr__(self) -> str:
        return f"<policy {self.spec}>"

    def __hash__(self) -> int:
        return hash(self.spec)

    def _split_parameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the policy's specific parameters, and the `COMMON_PARAMETERS` that were given."""
        specific = {key: self.parameters[key] for key in self.defaults}
        return specific, {key: value for key, value in self.given.items() if key not in specific}


@dataclass(frozen=True, repr=False, eq=False)
class ConcretePolicy(Policy):
    """An index formula or an algorithm. Made by the decorators `policy` and `algorithm`."""

    definition: IndexFormula | Algorithm
    rewards: RewardKind
    monotone: bool = False
    forgetting: ForgettingStrategy = NO_FORGETTING
    coin_bias: str | None = None

    def bind(self, problem_spec: ProblemSpec) -> BoundPolicy:
        if "horizon" in self.definition.inputs and problem_spec.horizon is None:
            raise OptimistError(f"{self.name} needs to know the horizon. Give one, or use auto.")
        check_floor(problem_spec.floor, problem_spec.arm_count)
        specific, common = self._split_parameters()
        transform = make_reward_transform(
            self.name, self.rewards, common.get("scale"), problem_spec
        )
        forgetting = self._choose_forgetting(common.get("discount"), common.get("window"))

        def pack_parameters(values: Mapping[str, Any]) -> tuple[float, ...]:
            problem = problem_spec.arm_count, problem_spec.horizon or inf
            return tuple(map(float, (*problem, *values.values())))

        mixture: tuple[MixtureComponent, ...] = ()
        if (name := self.coin_bias) is not None:
            mixture = (
                MixtureComponent(1 - specific[name], pack_parameters(specific | {name: 0})),
                MixtureComponent(specific[name], pack_parameters(specific | {name: 1})),
            )
        worst_reward = problem_spec.high if problem_spec.minimize else problem_spec.low
        bound_policy = BoundPolicy(
            name=self.name,
            definition=self.definition,
            parameters=pack_parameters(specific),
            rewards=self.rewards,
            reward_transform=transform,
            worst_reward=transform.normalize(worst_reward),
            monotone=self.monotone and forgetting == NO_FORGETTING,
            forgetting=forgetting,
            floor=problem_spec.floor,
            mixture=mixture,
        )
        if not self.function.__module__.startswith("optimist."):  # the tests check the built-ins
            check_no_external_randomness(self.function)
            if bound_policy.monotone:
                check_monotone(bound_policy)
        return bound_policy

    def _choose_forgetting(self, discount: float | None, window: int | None) -> ForgettingStrategy:
        has_state = isinstance(self.definition, Algorithm) and self.definition.has_state
        if (discount or window) and (has_state or self.forgetting != NO_FORGETTING):
            given = f"discount={discount}" if discount else f"window={window}"
            raise OptimistError(
                f"Policy {self.name} keeps its own record of past rewards, and accepts neither "
                f"discount nor window; got {given}."
            )
        return choose_forgetting(self.name, discount, window) or self.forgetting


@dataclass(frozen=True, repr=False, eq=False)
class PolicyFamily(Policy):
    """Picks another policy by its parameters and the problem. Made by the decorator `family`."""

    def bind(self, problem_spec: ProblemSpec) -> BoundPolicy:
        specific, common = self._split_parameters()
        member: Policy = self.function(problem_spec, **specific)
        return replace(member(**common), name=self.spec).bind(problem_spec)
