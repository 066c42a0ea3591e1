"""Drive a policy's interpreted agent directly, with no simulator or live bandit around it."""

from optimist.maths import arm_stats
from optimist.policies.agent import AgentState, create_candidates, record_pending
from optimist.policies.algorithm import Round
from optimist.policies.catalogue import resolve_policy
from optimist.policies.problem_spec import ProblemSpec


class AgentDriver:
    def __init__(self, spec, arm_count, horizon=None):
        bound_policy = resolve_policy(spec).bind(ProblemSpec(arm_count, horizon, 0, 1))
        self.agent, self.config = bound_policy.agent, bound_policy.config
        self.state = AgentState(
            [arm_stats.create_empty() for _ in range(arm_count)],
            [0] * arm_count,
            [0.0] * bound_policy.state_layout.get_size(arm_count),
        )
        self.rewards = []
        for arm in range(arm_count):
            self.agent.algorithm.init_state(self.state.policy_state, arm)

    def record_reward(self, arm, reward, probability=1.0):
        self.agent.record_reward(self.state, self.config, arm, reward, probability, False)
        self.rewards.append(reward)

    def record_pending(self, arm):
        record_pending(self.state, arm)

    def compute_scores(self, key=0, imputed_reward=0.0):
        candidates = create_candidates(
            self.agent.algorithm, list(range(len(self.state.statistics)))
        )
        self.agent.refresh_candidates(self.state, candidates, imputed_reward)
        spread = max(self.rewards, default=0) - min(self.rewards, default=0)
        round = Round(sum(candidates.pulls), sum(self.state.pending_counts), spread, key)
        self.agent.algorithm.compute(
            candidates, self.state.policy_state, round, self.config.parameters
        )
        return candidates.scores
