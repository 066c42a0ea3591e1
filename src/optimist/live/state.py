"""All that a bandit has learned, and the events that change it.

An event does no validation and reads no clock, so replaying a journal gives the same state. Each
is logged before it is applied, so any change, even an interrupted one, shows in `events`.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from math import inf
from typing import Any

lazy import numpy as np

from optimist import checks
from optimist.errors import OptimistError, make_unknown_name_error
from optimist.live.names import Arm
from optimist.live.reward_delays import RewardDelayStatistics
from optimist.live.settings import Settings
from optimist.maths import arm_stats
from optimist.policies.agent import AgentState, record_pending
from optimist.policies.pending import get_imputed_reward
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import RewardTransform, check_floor
from optimist.policies.rescaling import rescale_state
lazy from optimist.compiler.kernels import compile_kernel

type Event = Sequence[Any]
"""A key of `_EVENT_HANDLERS`, then the handler's arguments."""

MAX_INTERPRETED_ARMS = 2_000
"""Above this, work that visits every arm is compiled, and so is done on arrays."""
_MIN_IDENTICAL_REWARDS = 5


class State:
    """An arm is known by its index, which it keeps for ever. Rewards here are normalized."""

    def __init__(self, settings: Settings, policy: Policy, initial_arm_count: int) -> None:
        self.settings, self.policy = settings, policy
        bound_policy = self.bound_policy = policy.bind(settings.get_problem_spec(initial_arm_count))
        self.reward_transform = bound_policy.reward_transform
        self.arms: list[Arm] = []
        self.arm_indices: dict[str, int] = {}
        self.active: list[bool] = []

        self.statistics: list[arm_stats.ArmStatistics] = []
        """The rewards that were reported."""
        self.final_statistics: list[arm_stats.ArmStatistics] = []
        """The rewards of a warm start, and of the records below `finalized_count`."""
        self.unrewarded_counts: list[int] = []
        """The decisions without a reward, whether pending or expired."""
        self.expired_counts: list[int] = []
        self.min_reward, self.max_reward = inf, -inf
        self.reward_delays: RewardDelayStatistics | None = None
        """None if a late reward and a missing one both count as the worst in the range."""
        if self.needs_reward_delays:
            self.reward_delays = RewardDelayStatistics()

        self.has_separate_agent_state = bound_policy.needs_reward_order
        """Otherwise the agent works directly on `statistics` and `unrewarded_counts`."""
        self.set_agent_state([], [0.0] * bound_policy.state_layout.shared_size)
        self._agent_config = bound_policy.config
        self._needs_probability = bound_policy.agent.algorithm.needs_probability

        self.initial_arm_count, self.warm_start_pulls = initial_arm_count, 0
        self.record_count = 0
        """The number of decisions and observations."""
        self.finalized_count = 0
        """How many of the oldest records can no longer change."""
        self.unrewarded_count = 0

        self.events: list[Event] = []
        """The events since the caller last emptied this list."""
        self.changed_arms: set[int] = set()
        """The arms whose statistics have changed since the selector last looked."""
        self.added_arm_count = 0
        """How many arms have been added since then."""
        self.needs_rebuild = True
        """Whether anything else has changed since then, which voids the selector's caches."""

    # Events

    def record_decision(self, arm: int) -> None:
        self.events.append(("decide", arm))
        self.record_count += 1
        self.unrewarded_count += 1
        record_pending(self.agent_state, arm)
        if self.has_separate_agent_state:
            self.unrewarded_counts[arm] += 1
        self.changed_arms.add(arm)

    def record_reward(
        self, arm: int, reward: float, lag: int, probability: float | None = None
    ) -> None:
        """Record the reward of the decision made `lag` records ago; with 0, an observation."""
        if self._needs_probability:
            self.events.append(("report", arm, reward, lag, probability))
        else:
            self.events.append(("report", arm, reward, lag))
        update_agent = self._update_agent
        update_agent(self.agent_state, self._agent_config, arm, reward, probability or 1.0, lag > 0)
        if self.has_separate_agent_state:
            arm_stats.add_reward(self.statistics[arm], reward)
            self.unrewarded_counts[arm] -= lag > 0
        if lag:
            self.unrewarded_count -= 1
            if self.reward_delays is not None:
                unrewarded_count = self.unrewarded_counts[arm]
                self.reward_delays.record_reward(arm, lag, self.record_count, unrewarded_count)
        else:
            self.record_count += 1
        if reward < self.min_reward:
            self.min_reward = reward
        if reward > self.max_reward:
            self.max_reward = reward
        self.changed_arms.add(arm)

    def finalize_record(
        self, arm: int, reward: float | None, probability: float | None = None
    ) -> None:
        """Finalize the oldest record that could still change. With no `reward`, it expires."""
        event = "close", arm, reward
        self.events.append((*event, probability) if self._needs_probability else event)
        self.finalized_count += 1
        if reward is not None:
            arm_stats.add_reward(self.final_statistics[arm], reward)
            return
        self.expired_counts[arm] += 1
        # Any other agent goes on counting it as pending, at the current imputed reward.
        if self.has_separate_agent_state:
            reward = self.get_default_reward()
            self._update_agent(
                self.agent_state, self._agent_config, arm, reward, probability or 1.0, True
            )
            self.changed_arms.add(arm)

    def add_arms(self, *arms: Arm) -> None:
        self.events.append(("add", *arms))
        for arm in arms:
            self.arm_indices[str(arm)] = len(self.arms)
            self.arms.append(arm)
            self.active.append(True)
            self.statistics.append(arm_stats.create_empty())
            self.final_statistics.append(arm_stats.create_empty())
            self.unrewarded_counts.append(0)
            self.expired_counts.append(0)
        if self.reward_delays is not None:
            self.reward_delays.rewarded_counts += [0] * len(arms)
        if self.has_separate_agent_state:
            self._extend_agent_state(len(arms))
        self.added_arm_count += len(arms)

    def set_active(self, arm: int, is_active: bool) -> None:
        self.events.append(("activate", arm, is_active))
        self.active[arm], self.needs_rebuild = is_active, True

    def change_reward_transform(self, zero: float, step: float) -> None:
        """Convert all rewards to another normalization, which an edited policy asks for."""
        old, new = self.reward_transform, RewardTransform(zero, step)
        if new == old:
            return
        self.events.append(("rescale", zero, step))
        rows = [*self.statistics, *self.final_statistics]
        if self.has_separate_agent_state:
            rows.extend(self.agent_state.statistics)
        rescale_state(rows, self.agent_state.policy_state, self.bound_policy.forgetting, old, new)
        extremes = map(old.denormalize, (self.min_reward, self.max_reward))
        self.min_reward, self.max_reward = map(new.normalize, extremes)
        self.reward_transform, self.needs_rebuild = new, True

    def replay_events(self, events: Iterable[Event]) -> None:
        for name, *arguments in events:
            _EVENT_HANDLERS[name](self, *arguments)

    # Requests, which are validated before they become events

    def add_or_reactivate_arm(self, arm: Arm) -> None:
        index = self.arm_indices.get(str(arm))
        if index is not None and self.active[index]:
            return
        if self.settings.floor:
            check_floor(self.settings.floor, sum(self.active) + 1)
        if index is None:
            checks.parse_count("The number of arms", len(self.arms) + 1, 1, checks.MAX_ARMS)
            self.add_arms(arm)
        else:
            self.set_active(index, True)

    def retire_arm(self, arm: Arm) -> None:
        index = self.get_arm_index(arm)
        if self.active[index]:
            if self.active.count(True) == 1:
                raise OptimistError(f"Cannot retire {arm!r}: it is the last active arm.")
            self.set_active(index, False)

    # The agent's state

    def set_agent_state(self, statistics: Any, policy_state: Any) -> None:
        """Link the agent to this state, with its own `statistics` if it keeps separate ones."""
        self._update_agent = self.bound_policy.agent.record_reward
        if not self.has_separate_agent_state:
            self.agent_state = AgentState(self.statistics, self.unrewarded_counts, policy_state)
            return
        self.agent_state = AgentState(statistics, self.get_pending_counts(), policy_state)
        if len(self.arms) > MAX_INTERPRETED_ARMS:
            self.agent_state = AgentState._make(
                np.asarray(part, float) for part in self.agent_state
            )
            # The state may have been imported, so its indices are checked.
            self._update_agent = compile_kernel(self._update_agent, checked=True)

    def _extend_agent_state(self, added_count: int) -> None:
        statistics, _, policy_state = self.agent_state
        new_rows = [arm_stats.create_empty() for _ in range(added_count)]
        new_values = [0.0] * (self.bound_policy.state_layout.arm_size * added_count)
        if isinstance(policy_state, list):
            self.set_agent_state([*statistics, *new_rows], policy_state + new_values)
        else:
            self.set_agent_state(
                np.vstack((statistics, new_rows)), np.append(policy_state, new_values)
            )
        init_state = self.bound_policy.agent.algorithm.init_state
        for arm in range(len(self.arms) - added_count, len(self.arms)):
            init_state(self.agent_state.policy_state, arm)

    # Queries

    @property
    def needs_reward_delays(self) -> bool:
        is_default_worst = not self.settings.minimize and self.settings.silence is None
        has_worst = self.bound_policy.worst_reward > -inf
        return not (is_default_worst and has_worst) or "spread" in self.bound_policy.inputs

    @property
    def reward_count(self) -> int:
        """The number of rewards: reported, observed or from the warm start."""
        return self.warm_start_pulls + self.record_count - self.unrewarded_count

    def get_arm_index(self, arm: object, field: str = "arm") -> int:
        index = self.arm_indices.get(str.__str__(arm) if isinstance(arm, str) else str(arm))
        if index is None:
            raise make_unknown_name_error(field, arm, islice(self.arm_indices, 1_000))
        return index

    def get_active_arms(self) -> list[int]:
        return [arm for arm, is_active in enumerate(self.active) if is_active]

    def get_pending_counts(self) -> list[int]:
        counts = zip(self.unrewarded_counts, self.expired_counts, strict=True)
        return [unrewarded_count - expired_count for unrewarded_count, expired_count in counts]

    def get_zero_reward(self) -> float:
        """Return the reward in `reward_range` that is nearest to 0, normalized."""
        low, high = self.settings.reward_range
        return self.reward_transform.normalize(min(max(0.0, low), high))

    def get_default_reward(self) -> float:
        """Return the reward of a decision that never gets one."""
        if self.settings.silence is not None:
            return self.reward_transform.normalize(self.settings.silence)
        if self.settings.minimize and self._reports_only_failures():
            return self.get_zero_reward()
        if self.bound_policy.worst_reward > -inf:
            return self.reward_transform.normalize(
                self.settings.reward_range[self.settings.minimize]
            )
        return min(self.get_zero_reward(), self.min_reward)

    def get_imputed_reward_and_spread(self) -> tuple[float, float]:
        """Return the reward that an unrewarded decision counts as, and the range of rewards."""
        low, high, delays = self.min_reward, self.max_reward, self.reward_delays
        if delays is not None and delays.has_missing_rewards(
            self.record_count, self.unrewarded_count
        ):
            reward = self.get_default_reward()
            return reward, max(reward, high) - min(reward, low)
        return get_imputed_reward(self.bound_policy.worst_reward, low), max(0.0, high - low)

    def _reports_only_failures(self) -> bool:
        """Return whether a missing reward means success, as with errors, rather than a timeout."""
        delays = self.reward_delays
        assert delays is not None
        if not delays.reward_count:
            return not self.reward_count
        are_identical = self.min_reward == self.max_reward
        has_enough = delays.reward_count >= _MIN_IDENTICAL_REWARDS
        return (are_identical and has_enough) or not delays.responsive_arms


_EVENT_HANDLERS: frozendict[str, Callable[..., None]] = frozendict(
    decide=State.record_decision,
    report=State.record_reward,
    close=State.finalize_record,
    add=State.add_arms,
    activate=State.set_active,
    rescale=State.change_reward_transform,
)
"""By the name under which a journal stores each event."""
