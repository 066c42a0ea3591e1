"""A policy bound to a problem: all that a simulation, a log or a live bandit needs to decide."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from optimist.errors import OptimistError
from optimist.policies.agent import Agent, AgentState, create_candidates, make_agent
from optimist.policies.algorithm import NO_STATE, AgentConfig, Algorithm, Round, StateLayout
from optimist.policies.exploration import NOT_A_NUMBER
from optimist.policies.forgetting.strategies import (
    NO_FORGETTING,
    ForgettingStrategy,
    StatisticsByArm,
)
from optimist.policies.formula import IndexFormula, Score, make_score_function
from optimist.policies.index_algorithm import make_index_algorithm
from optimist.policies.problem_spec import RewardKind, RewardTransform


class MixtureComponent(NamedTuple):
    weight: float
    parameters: tuple[float, ...]


@dataclass(frozen=True)
class BoundPolicy:
    """Round t of a run uses the key `branch(derive_stream_key(seed, run, CHOICES), t)`."""

    name: str
    definition: IndexFormula | Algorithm
    parameters: tuple[float, ...]
    """The number of arms, the horizon (infinite if unknown), then the policy's own."""
    rewards: RewardKind
    reward_transform: RewardTransform
    worst_reward: float
    """The lowest possible normalized reward; minus infinity if there is none."""
    monotone: bool
    """See `optimist.policies.monotone`. It allows index upper bounds and skip-ahead."""
    forgetting: ForgettingStrategy
    floor: float
    mixture: tuple[MixtureComponent, ...]
    """The deterministic policies of which this random one is a mixture, if it is one."""

    @property
    def inputs(self) -> frozenset[str]:
        return self.definition.inputs

    @property
    def is_random(self) -> bool:
        """Whether the algorithm's output itself depends on random draws."""
        return not self.inputs.isdisjoint(("random", "coin"))

    @property
    def is_index(self) -> bool:
        return isinstance(self.definition, IndexFormula)

    @property
    def forgets(self) -> bool:
        return self.forgetting != NO_FORGETTING

    @property
    def score(self) -> Score:
        """The formula of an index policy, which the accelerators call."""
        assert isinstance(self.definition, IndexFormula)
        return make_score_function(self.definition)

    @cached_property
    def agent(self) -> Agent:
        algorithm = self.definition
        if isinstance(algorithm, IndexFormula):
            algorithm = make_index_algorithm(algorithm, self.forgetting.get_time)
        return make_agent(algorithm, self.forgetting)

    @property
    def config(self) -> AgentConfig:
        return AgentConfig(self.parameters, self.forgetting.parameter, self.floor)

    @property
    def state_layout(self) -> StateLayout:
        """The layout of `policy_state`, which is the forgetting strategy's if there is one."""
        return self.forgetting.state_layout if self.forgets else self.agent.algorithm.state_layout

    @property
    def needs_reward_order(self) -> bool:
        """Whether each arm's totals are not enough to decide."""
        return self.state_layout != NO_STATE

    def select_from_totals(
        self, statistics: StatisticsByArm, round: Round
    ) -> tuple[int, list[float]]:
        """Return the next arm and the algorithm's output, when no decision is pending."""
        agent, arm_count = self.agent, len(statistics)
        candidates = create_candidates(agent.algorithm, list(range(arm_count)))
        agent.refresh_candidates(AgentState(statistics, [0] * arm_count, []), candidates, 0.0)
        arm = agent.select_arm(candidates, [], round, self.config)
        if arm == NOT_A_NUMBER:
            raise self.make_nan_error()
        return arm, candidates.scores

    def make_index_function(self) -> Callable[..., float]:
        """Return the index of an arm by itself, from and to the user's units."""
        if not self.is_index:
            raise OptimistError(f"{self.name} has no index: it weighs all arms together.")
        if names := self.inputs & {"best_mean", "spread", "random", "coin"}:
            raise OptimistError(
                f"{self.name} has no index for an arm by itself: it uses {min(names)}."
            )
        score, parameters, (zero, step) = self.score, self.parameters, self.reward_transform

        def compute_index(mean: float, pulls: float, t: float, variance: float = 0.0) -> float:
            mean, variance = (mean - zero) / step, variance / (step * step)
            return zero + step * score(mean, pulls, variance, t, 0.0, 0.0, 0, 0, parameters)

        return compute_index

    def make_formula_error(self, error: Exception) -> OptimistError:
        return OptimistError(f"The formula of {self.name} failed: {type(error).__name__}: {error}.")

    def make_nan_error(self) -> OptimistError:
        return OptimistError(
            f"The index of {self.name} came out as NaN. Look in its formula for 0/0, or the root "
            "or logarithm of a negative number."
        )

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached agent from pickles: a worker makes its own."""
        return {name: value for name, value in vars(self).items() if name != "agent"}
