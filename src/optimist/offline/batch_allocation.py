"""A policy's scores after the pulls in a table, and its allocation of the next batch."""

from collections.abc import Sequence
from heapq import heapify, heapreplace
from itertools import pairwise
from math import inf, isnan
from typing import NamedTuple

from optimist.maths import keys
from optimist.policies.agent import AgentState, create_candidates
from optimist.policies.algorithm import Round
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.exploration import NOT_A_NUMBER
from optimist.policies.pending import compute_moments
from optimist.tables.table_summary import TableSummary

_BASE_CHUNK_COUNT, _CHUNKS_PER_ARM = 2_000, 2
"""A large batch is allocated in chunks, so that the running time does not grow with its size."""
_RESCORE_BUDGET = 200_000
"""The approximate limit on score evaluations of arms other than the one just selected."""
_AGENT_SCORE_BUDGET = 20_000
"""The same limit for an algorithm that weighs all arms together, at a higher cost per arm."""


class _HeapEntry(NamedTuple):
    """The smallest entry gets the next chunk. The fields after the first break ties."""

    negated_score: float
    planned_pulls: int
    is_not_next_arm: bool
    random_key: int
    arm: int


class BatchAllocator:
    """A bound policy that has observed all the rewards of a table."""

    def __init__(
        self, bound_policy: BoundPolicy, table_summary: TableSummary, choice_stream_key: int
    ) -> None:
        self._bound_policy = bound_policy
        self._choice_stream_key = choice_stream_key
        self._past_pull_count = table_summary.pull_count
        reward_transform = bound_policy.reward_transform
        self._statistics = table_summary.compute_statistics(reward_transform)
        self._lowest_reward, highest_reward = sorted(
            map(reward_transform.normalize, table_summary.observed_range)
        )
        self._spread = highest_reward - self._lowest_reward
        self.next_arm, self.scores = bound_policy.select_from_totals(
            self._statistics, self._describe_round(0)
        )

    def _describe_round(self, round_offset: int) -> Round:
        t, key = max(1, self._past_pull_count + round_offset), self._derive_round_key(round_offset)
        return Round(t, round_offset, self._spread, key)

    def _derive_round_key(self, round_offset: int) -> int:
        return keys.branch(self._choice_stream_key, self._past_pull_count + round_offset)

    def allocate_batch(self, batch_size: int, worst_means: Sequence[float]) -> list[int]:
        """Return every arm's share of the next `batch_size` pulls, whose rewards are all pending.

        The imputed reward of a planned pull is its arm's entry in `worst_means`, the worse end of
        its confidence interval. The score of an uncertain arm thus drops quickly, and that of an
        arm that is known to be best does not.
        """
        normalize = self._bound_policy.reward_transform.normalize
        imputed_rewards = [max(self._lowest_reward, normalize(mean)) for mean in worst_means]
        if self._bound_policy.is_index:
            return self._allocate_by_index(batch_size, imputed_rewards)
        return self._allocate_by_agent(batch_size, imputed_rewards)

    def _allocate_by_agent(self, batch_size: int, imputed_rewards: list[float]) -> list[int]:
        agent, arm_count = self._bound_policy.agent, len(self._statistics)
        state = AgentState(self._statistics, planned_pulls := [0] * arm_count, [])
        candidates = create_candidates(agent.algorithm, list(range(arm_count)))
        agent.refresh_candidates(state, candidates, 0.0)
        chunk_count = min(batch_size, _BASE_CHUNK_COUNT, 1 + _AGENT_SCORE_BUDGET // arm_count)
        for start, stop in pairwise(
            batch_size * chunk // chunk_count for chunk in range(chunk_count + 1)
        ):
            arm = agent.select_arm(
                candidates, [], self._describe_round(start), self._bound_policy.config
            )
            if arm == NOT_A_NUMBER:
                raise self._bound_policy.make_nan_error()
            planned_pulls[arm] += stop - start
            agent.refresh_candidate(state, candidates, arm, imputed_rewards[arm])
        return planned_pulls

    def _allocate_by_index(self, batch_size: int, imputed_rewards: list[float]) -> list[int]:
        bound_policy, arm_count = self._bound_policy, len(self._statistics)
        score_function, parameters = bound_policy.score, bound_policy.parameters
        moments = [compute_moments(arm_statistics, 0, 0) for arm_statistics in self._statistics]
        planned_pulls = [0] * arm_count
        t, best_mean = max(1, self._past_pull_count + batch_size - 1), -inf

        def score_arm(arm: int, key: int) -> _HeapEntry:
            score = score_function(*moments[arm], t, best_mean, self._spread, key, arm, parameters)
            if isnan(score):
                raise bound_policy.make_nan_error()
            return _HeapEntry(
                -score, planned_pulls[arm], arm != self.next_arm, keys.branch(key, ~arm), arm
            )

        chunk_count = min(batch_size, _BASE_CHUNK_COUNT + _CHUNKS_PER_ARM * arm_count)
        if bound_policy.is_random or "best_mean" in bound_policy.inputs:
            rescore_interval = 1 + chunk_count * arm_count // _RESCORE_BUDGET
        else:  # a chunk changes only the score of its arm
            rescore_interval = chunk_count
        for chunk in range(chunk_count):
            if chunk % rescore_interval == 0:
                best_mean = max((mean for mean, pulls, _ in moments if pulls), default=-inf)
                heap = [score_arm(arm, self._derive_round_key(chunk)) for arm in range(arm_count)]
                heapify(heap)
            arm = heap[0].arm
            planned_pulls[arm] += (
                batch_size * (chunk + 1) // chunk_count - batch_size * chunk // chunk_count
            )
            moments[arm] = compute_moments(
                self._statistics[arm], planned_pulls[arm], imputed_rewards[arm]
            )
            best_mean = max(best_mean, moments[arm][0])
            heapreplace(heap, score_arm(arm, self._derive_round_key(chunk + 1)))
        return planned_pulls
