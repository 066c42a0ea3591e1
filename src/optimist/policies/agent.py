"""The agent: the one place that chooses an arm, counts pending decisions and learns.

Simulation and replay compile these functions, and `advise` and `Bandit` interpret them. They are
closures, so that both get a policy's functions and flags as constants.
"""

from collections.abc import Callable
from functools import lru_cache
from math import inf, sqrt
from typing import NamedTuple

from optimist.maths import arm_stats
from optimist.policies import exploration
from optimist.policies.algorithm import AgentConfig, Algorithm, Candidates, Floats, Round
from optimist.policies.forgetting.strategies import (
    NO_FORGETTING,
    ForgettingStrategy,
    StatisticsByArm,
)
from optimist.policies.pending import compute_moments


class AgentState(NamedTuple):
    statistics: StatisticsByArm
    """The rewards that have arrived, less those that were forgotten."""
    pending_counts: Floats
    policy_state: Floats


class Agent(NamedTuple):
    """A policy's functions. `make_agent` documents each."""

    algorithm: Algorithm
    refresh_candidate: Callable[[AgentState, Candidates, int, float], None]
    refresh_candidates: Callable[[AgentState, Candidates, float], None]
    select_arm: Callable[[Candidates, Floats, Round, AgentConfig], int]
    get_probability: Callable[[Floats, int, float], float]
    record_reward: Callable[[AgentState, AgentConfig, int, float, float, bool], None]


def record_pending(state: AgentState, arm: int) -> None:
    """Count a decision whose reward has not arrived."""
    state.pending_counts[arm] += 1


def create_candidates(algorithm: Algorithm, arms: list[int]) -> Candidates:
    """Return candidates in lists, which `refresh_candidate` has yet to fill."""
    means, pulls, variances, errors, scores = ([0.0] * len(arms) for _ in range(5))
    workspace = [0.0] * algorithm.workspace_layout.get_size(len(arms))
    return Candidates(arms, means, pulls, variances, errors, scores, workspace)


@lru_cache(maxsize=256)
def make_agent(algorithm: Algorithm, forgetting: ForgettingStrategy) -> Agent:
    compute, update_state = algorithm.compute, algorithm.update_state
    has_state, forgets = algorithm.has_state, forgetting != NO_FORGETTING
    uses_variance, uses_error = "variance" in algorithm.inputs, "error" in algorithm.inputs
    add_reward, add_and_forget = arm_stats.add_reward, forgetting.record_reward
    choose_index: Callable[[Floats, int], int] = exploration.find_argmax
    get_index_probability: Callable[[Floats, int], float] = exploration.get_argmax_probability
    if algorithm.yields_probabilities:
        choose_index = exploration.sample_index
        get_index_probability = exploration.get_sample_probability

    def refresh_candidate(
        state: AgentState, candidates: Candidates, index: int, imputed_reward: float
    ) -> None:
        """Bring a candidate up to date, with each pending decision as `imputed_reward`."""
        arm = candidates.arms[index]
        mean, pulls, variance = compute_moments(
            state.statistics[arm], state.pending_counts[arm], imputed_reward
        )
        candidates.means[index], candidates.pulls[index] = mean, pulls
        if uses_variance:
            candidates.variances[index] = variance
        if uses_error:
            candidates.errors[index] = 1 / sqrt(pulls) if pulls else inf

    def refresh_candidates(
        state: AgentState, candidates: Candidates, imputed_reward: float
    ) -> None:
        for index in range(len(candidates.arms)):
            refresh_candidate(state, candidates, index, imputed_reward)

    def select_arm(
        candidates: Candidates, policy_state: Floats, round: Round, config: AgentConfig
    ) -> int:
        """Return the index of the candidate to play, or `exploration.NOT_A_NUMBER`."""
        compute(candidates, policy_state, round, config.parameters)
        index, count = choose_index(candidates.scores, round.key), len(candidates.arms)
        if index >= 0 and exploration.is_floor_round(round.key, config.floor, count):
            return exploration.draw_tie_rank(round.key, count)
        return index

    def get_probability(scores: Floats, index: int, floor: float) -> float:
        """Return the probability that `select_arm` returns `index`, given the `scores` it left."""
        return exploration.apply_floor(get_index_probability(scores, index), floor, len(scores))

    def record_reward(
        state: AgentState,
        config: AgentConfig,
        arm: int,
        reward: float,
        probability: float,
        was_pending: bool,
    ) -> None:
        """Learn from a reward. `probability` is the one that `arm` had when it was chosen."""
        if was_pending:
            state.pending_counts[arm] -= 1
        if forgets:
            add_and_forget(
                state.statistics, state.policy_state, arm, reward, config.forgetting_parameter
            )
        else:
            add_reward(state.statistics[arm], reward, 1.0)
        if has_state:
            update_state(state.policy_state, arm, reward, probability, config.parameters)

    return Agent(
        algorithm, refresh_candidate, refresh_candidates, select_arm, get_probability, record_reward
    )
