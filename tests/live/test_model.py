"""Random calls through two handles, which are reopened at random, match a reference model."""

import math
from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support.stores import create_store

import optimist as op
from optimist.live import ConflictingReward, ExpiredDecision

EXPIRE_AFTER_SECONDS = 100
handle_indices, arm_names = st.integers(0, 1), st.sampled_from("abcd")
reward_values = st.sampled_from([0.0, 0.25, 1.0])


@dataclass
class Pull:
    id: str | None
    arm: str
    time: float
    unit: str | None = None
    reward: float | None = None


class BanditModel(RuleBasedStateMachine):
    def __init__(self, store, clock):
        super().__init__()
        self.store, self.clock = store, clock
        self.pulls, self.active = [], {"a": True, "b": True}
        first_bandit = self.open_bandit()
        self.bandits = [first_bandit, self.open_bandit() if store else first_bandit]

    def open_bandit(self):
        return op.Bandit(
            ["a", "b"], "ucb1", expire_after=EXPIRE_AFTER_SECONDS, seed=1, store=self.store
        )

    def teardown(self):
        for bandit in self.bandits:
            bandit.close()

    def is_expired(self, pull):
        return self.clock.now >= pull.time + EXPIRE_AFTER_SECONDS

    def compute_ucb1_index(self, arm):
        arm_rewards = [pull.reward or 0 for pull in self.pulls if pull.arm == arm]
        if not arm_rewards:
            return math.inf
        bonus = math.sqrt(2 * math.log(len(self.pulls)) / len(arm_rewards))
        return sum(arm_rewards) / len(arm_rewards) + bonus

    @rule(handle_index=handle_indices, unit=st.sampled_from([None, None, "u", "v"]))
    def select_arm(self, handle_index, unit):
        decision = self.bandits[handle_index].select(unit)
        assignments = [
            pull for pull in self.pulls if unit and pull.unit == unit and not self.is_expired(pull)
        ]
        assignments = [pull for pull in assignments if self.active[pull.arm]]
        if assignments:
            assert decision[:2] == (assignments[-1].id, assignments[-1].arm)
            return
        assert decision.id not in [pull.id for pull in self.pulls] and self.active[decision.arm]
        max_index = max(
            self.compute_ucb1_index(arm) for arm, active in self.active.items() if active
        )
        assert self.compute_ucb1_index(decision.arm) == pytest.approx(max_index)
        self.pulls.append(Pull(decision.id, decision.arm, self.clock.now, unit))

    @precondition(lambda self: any(pull.id for pull in self.pulls))
    @rule(handle_index=handle_indices, reward=reward_values, data=st.data())
    def report_reward(self, handle_index, reward, data):
        pull = data.draw(st.sampled_from([pull for pull in self.pulls if pull.id]))
        if pull.reward == reward or (pull.reward is None and not self.is_expired(pull)):
            self.bandits[handle_index].reward(pull.id, reward)
            pull.reward = reward
        else:
            with pytest.raises(ExpiredDecision if pull.reward is None else ConflictingReward):
                self.bandits[handle_index].reward(pull.id, reward)

    @rule(handle_index=handle_indices, arm=st.sampled_from("ab"), reward=reward_values)
    def observe_reward(self, handle_index, arm, reward):
        self.bandits[handle_index].observe(arm, reward)
        self.pulls.append(Pull(None, arm, self.clock.now, reward=reward))

    @rule(handle_index=handle_indices, arm=arm_names)
    def add_or_retire_arm(self, handle_index, arm):
        should_retire = self.active.get(arm, False) and sum(self.active.values()) > 1
        if should_retire:
            self.bandits[handle_index].retire_arm(arm)
        else:
            self.bandits[handle_index].add_arm(arm)
        self.active[arm] = not should_retire

    @rule(seconds=st.sampled_from([1, 40, 99]))
    def advance_clock(self, seconds):
        self.clock.now += seconds

    @rule(handle_index=handle_indices)
    def reopen_bandit(self, handle_index):
        if self.store:
            self.bandits[handle_index].close()
            self.bandits[handle_index] = self.open_bandit()

    @invariant()
    def check_status(self):
        # Only the first handle is queried, so that the state of the second becomes stale.
        for arm, arm_status in self.bandits[0].status().arms.items():
            arm_pulls = [pull for pull in self.pulls if pull.arm == arm]
            settled_rewards = [
                pull.reward or 0
                for pull in arm_pulls
                if pull.reward is not None or self.is_expired(pull)
            ]
            assert arm_status[1:3] == (self.active[arm], len(settled_rewards))
            assert arm_status.pending == len(arm_pulls) - len(settled_rewards)
            assert not settled_rewards or arm_status.mean == pytest.approx(
                sum(settled_rewards) / len(settled_rewards)
            )


@pytest.mark.parametrize(
    ("kind", "example_count"), [("memory", 30), ("sqlite", 30), ("postgres", 10)]
)
def test_calls_match_the_model(kind, example_count, tmp_path, clock, monkeypatch):
    monkeypatch.setattr("optimist.live.backends.MIN_EVENTS_PER_SNAPSHOT", 3)
    run_state_machine_as_test(
        lambda: BanditModel(create_store(kind, tmp_path), clock),
        settings=settings(max_examples=example_count, stateful_step_count=40),
    )
