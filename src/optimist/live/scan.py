"""Runs the agent on a bandit's state, which scores every candidate arm."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
lazy from concurrent import futures

lazy import numpy as np

from optimist.errors import OptimistError
from optimist.live import state as state_module
from optimist.live.state import State
from optimist.maths import keys
from optimist.policies.agent import Agent, create_candidates
from optimist.policies.algorithm import AgentConfig, Candidates, Floats, Round
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.exploration import NOT_A_NUMBER, apply_floor
lazy from optimist.compiler.kernels import compile_kernel
lazy from optimist.compiler.linking import has_loop
lazy from optimist.simulation.thread_pool import DaemonThreadPool

_PROBABILITY_DRAWS = 8
_PROBABILITY_BRANCH = -4
_SIGNAL_POLL_SECONDS = 0.1
"""A signal that is delivered to another thread does not end a wait in the main one."""


class Scan:
    """Valid until an arm is added, retired or reactivated."""

    def __init__(self, state: State, bound_policy: BoundPolicy) -> None:
        self._state, self._bound_policy = state, bound_policy
        self._agent, self._config = bound_policy.agent, bound_policy.config
        self._is_random, self._forgets = bound_policy.is_random, bound_policy.forgets
        self._cache: _CandidateCache | None = None

    @cached_property
    def active_arms(self) -> list[int]:
        return self._state.get_active_arms()

    def select_arm(self, among: Sequence[int] | None, key: int) -> tuple[int, float | None]:
        """Return the chosen arm and its probability, if that is known."""
        imputed_reward, round = self._describe_round(key)
        agent, policy_state = self._agent, self._state.agent_state.policy_state
        if among is None:
            cache = self._cache = self._cache or self._create_cache()
            cache.refresh_candidates(imputed_reward)
            agent, candidates, policy_state = cache.agent, cache.candidates, cache.policy_state
        else:
            candidates = self._build_candidates(among, imputed_reward)
        index = agent.select_arm(candidates, policy_state, round, self._config)
        if index == NOT_A_NUMBER:
            raise self._bound_policy.make_nan_error()
        if self._is_random:
            probability = self._estimate_probability(agent, candidates, policy_state, round, index)
        else:
            probability = float(agent.get_probability(candidates.scores, index, self._config.floor))
        return int(candidates.arms[index]), probability

    def compute_scores(self, key: int) -> list[float]:
        """Return the algorithm's output for the active arms, and change no cache."""
        imputed_reward, round = self._describe_round(key)
        candidates = self._build_candidates(self.active_arms, imputed_reward)
        policy_state = self._state.agent_state.policy_state
        self._agent.algorithm.compute(candidates, policy_state, round, self._config.parameters)
        return list(map(float, candidates.scores))

    def _estimate_probability(
        self, agent: Agent, candidates: Candidates, policy_state: Floats, round: Round, index: int
    ) -> float | None:
        """Return the probability of a random policy's choice, whose scores are in `candidates`.

        It is exact for a mixture of deterministic policies. Otherwise it averages over this
        round's draw and some more. Those are exchangeable, so importance weights are unbiased,
        provided that a floor gives a positive probability to arms that win no draw.
        """
        config, scores = self._config, candidates.scores
        if mixture := self._bound_policy.mixture:
            probability = 0.0
            for weight, parameters in mixture:
                agent.select_arm(
                    candidates, policy_state, round, config._replace(parameters=parameters)
                )
                probability += weight * agent.get_probability(scores, index, 0.0)
        elif config.floor:
            total, key = agent.get_probability(scores, index, 0.0), round.key
            for _ in range(_PROBABILITY_DRAWS - 1):
                key = keys.branch(key, _PROBABILITY_BRANCH)
                agent.select_arm(candidates, policy_state, round._replace(key=key), config)
                total += agent.get_probability(scores, index, 0.0)
            probability = total / _PROBABILITY_DRAWS
        else:
            return None
        return apply_floor(float(probability), config.floor, len(scores))

    def _describe_round(self, key: int) -> tuple[float, Round]:
        """Return the imputed reward, and the next round."""
        state = self._state
        imputed_reward, spread = state.get_imputed_reward_and_spread()
        pending_count = state.unrewarded_count - sum(state.expired_counts) if self._forgets else 0
        t = state.record_count + state.warm_start_pulls
        return imputed_reward, Round(float(t), float(pending_count), spread, key)

    def _build_candidates(self, arms: Sequence[int], imputed_reward: float) -> Candidates:
        candidates = create_candidates(self._agent.algorithm, list(arms))
        self._agent.refresh_candidates(self._state.agent_state, candidates, imputed_reward)
        return candidates

    def _create_cache(self) -> _CandidateCache:
        cache = _CandidateCache(self._state, self._agent, self.active_arms, self._forgets)
        if len(self._state.arms) > state_module.MAX_INTERPRETED_ARMS:
            cache.compile_agent(self._config)
        return cache


class _CandidateCache:
    """The active arms as candidates, of which only those that changed are refreshed."""

    def __init__(self, state: State, agent: Agent, arms: list[int], forgets: bool) -> None:
        self._state, self._forgets = state, forgets
        self._refresh_candidate = agent.refresh_candidate
        self._indices = {arm: index for index, arm in enumerate(arms)}
        self._imputed_reward: float | None = None
        self.agent, self.policy_state = agent, state.agent_state.policy_state
        self.candidates = create_candidates(agent.algorithm, arms)

    def compile_agent(self, config: AgentConfig) -> None:
        """Switch to compiled code on arrays, unless the formula cannot be compiled."""
        self.refresh_candidates(0.0)
        candidates = Candidates._make(map(np.array, self.candidates))
        policy_state = np.asarray(self.policy_state, float)  # one that is not empty is an array
        try:
            select_arm = compile_kernel(self.agent.select_arm)
            if self._state.settings.own_policy and has_loop(self._state.policy.function):
                select_arm = partial(_call_interruptibly, select_arm)
            select_arm(candidates, policy_state, Round(1.0, 0.0, 0.0, 0), config)
        except OptimistError:  # a custom formula may be Python that Numba does not support
            return
        get_probability = compile_kernel(self.agent.get_probability)
        self.agent = self.agent._replace(select_arm=select_arm, get_probability=get_probability)
        if self._forgets:
            refresh_candidates = compile_kernel(self.agent.refresh_candidates)
            self.agent = self.agent._replace(refresh_candidates=refresh_candidates)
        self.candidates, self.policy_state = candidates, policy_state

    def refresh_candidates(self, imputed_reward: float) -> None:
        state, candidates = self._state, self.candidates
        arms: Iterable[int] = state.changed_arms
        if self._forgets or self._imputed_reward is None:
            self.agent.refresh_candidates(state.agent_state, candidates, imputed_reward)
            arms = ()
        elif imputed_reward != self._imputed_reward:
            arms = {*arms, *(arm for arm, count in enumerate(state.unrewarded_counts) if count)}
        for arm in arms:
            if (index := self._indices.get(arm)) is not None:
                self._refresh_candidate(state.agent_state, candidates, index, imputed_reward)
        self._imputed_reward = imputed_reward
        state.changed_arms.clear()


def _call_interruptibly[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Call compiled code on another thread, so that Ctrl-C works even if it never returns."""
    with DaemonThreadPool(1) as pool:
        future = pool.submit(function, *arguments)
        while not futures.wait([future], _SIGNAL_POLL_SECONDS).done:
            pass
        return future.result()
