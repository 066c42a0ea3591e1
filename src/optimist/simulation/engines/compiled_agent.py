"""The agent on arrays, for compiled loops. Its candidates are all the arms, always up to date."""

from math import inf
from typing import NamedTuple

import numpy as np

from optimist.environments.arms.families import FloatArray
from optimist.maths import arm_stats
from optimist.policies import agent as core
from optimist.policies.algorithm import AgentConfig, Candidates, Round
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.pending import get_imputed_reward
from optimist.simulation.engines import hooks


class CompiledAgent(NamedTuple):
    state: core.AgentState
    candidates: Candidates
    reward_extremes: FloatArray
    """The lowest and the highest normalized reward that has arrived."""
    config: AgentConfig
    worst_reward: float


def allocate_agent(bound_policy: BoundPolicy, arm_count: int) -> CompiledAgent:
    """Return an agent for one thread, which a kernel must `reset_agent` before each run."""
    state = core.AgentState(
        np.empty((arm_count, arm_stats.FIELD_COUNT)),
        np.empty(arm_count),
        np.empty(bound_policy.state_layout.get_size(arm_count)),
    )
    workspace = np.zeros(bound_policy.agent.algorithm.workspace_layout.get_size(arm_count))
    means, pulls, variances, errors, scores = np.zeros((5, arm_count))
    candidates = Candidates(
        np.arange(arm_count), means, pulls, variances, errors, scores, workspace
    )
    return CompiledAgent(
        state, candidates, np.empty(2), bound_policy.config, bound_policy.worst_reward
    )


def reset_agent(agent: CompiledAgent) -> None:
    statistics, pending_counts, policy_state = agent.state
    for index in range(len(policy_state)):
        policy_state[index] = 0.0
    agent.reward_extremes[0], agent.reward_extremes[1] = inf, -inf
    for arm in range(len(statistics)):
        for field in range(arm_stats.FIELD_COUNT):
            statistics[arm, field] = 0.0
        pending_counts[arm] = 0.0
        hooks.init_state(policy_state, arm)
    _refresh_arms(agent, 0, len(statistics))


def select_arm(agent: CompiledAgent, t: int, pending_count: int, key: int) -> int:
    """Return the arm to play after `t` decisions; negative if the policy's output holds NaN."""
    spread = max(0.0, agent.reward_extremes[1] - agent.reward_extremes[0])
    round = Round(float(t), float(pending_count), spread, key)
    arm: int = hooks.select_arm(agent.candidates, agent.state.policy_state, round, agent.config)
    return arm


def get_probability(agent: CompiledAgent, arm: int) -> float:
    """Return the probability of the arm just selected, or 1 if the policy will not use it."""
    if not hooks.needs_probability():
        return 1.0
    probability: float = hooks.get_probability(agent.candidates.scores, arm, agent.config.floor)
    return probability


def record_pending(agent: CompiledAgent, arm: int) -> None:
    core.record_pending(agent.state, arm)
    _refresh_arms(agent, arm, arm + 1)


def record_reward(
    agent: CompiledAgent, arm: int, reward: float, probability: float, was_pending: bool
) -> None:
    hooks.record_reward(agent.state, agent.config, arm, reward, probability, was_pending)
    extremes = agent.reward_extremes
    lowers_imputed_reward = agent.worst_reward == -inf and reward < extremes[0]
    extremes[0], extremes[1] = min(extremes[0], reward), max(extremes[1], reward)
    if hooks.forgets() or lowers_imputed_reward:
        _refresh_arms(agent, 0, len(agent.candidates.arms))
    else:
        _refresh_arms(agent, arm, arm + 1)


def _refresh_arms(agent: CompiledAgent, start: int, stop: int) -> None:
    imputed_reward = get_imputed_reward(agent.worst_reward, agent.reward_extremes[0])
    for arm in range(start, stop):
        hooks.refresh_candidate(agent.state, agent.candidates, arm, imputed_reward)
