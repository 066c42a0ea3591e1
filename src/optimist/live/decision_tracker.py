"""Issues decisions, matches rewards to them, and expires those that get none."""

import secrets
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from time import time
from typing import Any, NamedTuple

from optimist import checks
from optimist.errors import OptimistError
from optimist.live.errors import ConflictingReward, ExpiredDecision, UnknownDecision
from optimist.live.names import Arm, parse_list
from optimist.live.selector import ArmSelector
from optimist.live.settings import MAX_BATCH
from optimist.live.state import State
from optimist.storage.errors import Conflict
from optimist.storage.records import DecisionLog, DecisionRecord, RecordFields

_TOKEN_LENGTH = 10
_MAX_FINALIZED_PER_CALL = 8_192
_CACHE_SIZE = 4_096
_TIME = DecisionRecord._fields.index("time")
_new_tuple = tuple.__new__  # skips a named tuple's constructor, which is interpreted


class Decision(NamedTuple):
    id: str
    arm: Arm
    probability: float | None
    """The probability with which this arm was chosen, where it is known."""


class DecisionTracker:
    """Every method runs inside a transaction, and validates before it changes anything."""

    def __init__(self, state: State, log: DecisionLog) -> None:
        self.state, self.log, self.selector = state, log, ArmSelector(state)
        self._min_reward, self._max_reward = state.settings.reward_limits
        self._zero, self._step = state.bound_policy.reward_transform
        self._lifetime = state.settings.expire_after
        self._pending_cache: dict[str, RecordFields] = {}
        """Some of the pending decisions by id, whose rewards then need no read of the log."""
        self.reset_session()

    def reset_session(self) -> None:
        """Start again after the state was reloaded."""
        # A rollback, a backup or an export reuses numbers. A new token keeps the ids distinct.
        self._token = secrets.token_hex(_TOKEN_LENGTH // 2)
        self._last_expiry_check = self._next_expiry = 0.0
        self.clear_cache()

    def clear_cache(self) -> None:
        self._pending_cache.clear()

    @staticmethod
    def read_clock() -> float:
        return time()

    # Decisions

    def make_decision(
        self,
        among: Sequence[int] | None = None,
        unit: str | None = None,
        request: str | None = None,
    ) -> Decision:
        state, token, now = self.state, self._token, time()
        number = state.record_count
        if not self._last_expiry_check <= now < self._next_expiry or not number % _CACHE_SIZE:
            self.finalize_records(now)
        arm, probability = self.selector.select_arm(among)
        fields = number, token, now, arm, probability, None, unit, request
        id = f"{token}-{number}"
        state.record_decision(arm)
        self.log.append(fields)
        self._pending_cache[id] = fields
        return _new_tuple(Decision, (id, state.arms[arm], probability))

    def make_decisions(
        self, count: int, among: list[Arm] | None, unit: str | None, request: str | None
    ) -> list[Decision]:
        """Return the decisions of an earlier `request` or of `unit`, or else make new ones."""
        state, named_arms, allowed_arms = self.state, None, None
        if among is not None:
            named_arms = {state.get_arm_index(arm, "arm in among") for arm in among}
            allowed_arms = sorted(arm for arm in named_arms if state.active[arm])
        if request is not None and (records := self.log.find_by_key("request", request)):
            is_same = len(records) == count and all(
                record.token
                and record.unit == unit
                and (not named_arms or record.arm in named_arms)
                for record in records
            )
            if not is_same:
                raise _make_reused_key_error(request)
            return list(map(self._to_decision, records))
        if allowed_arms == []:
            raise OptimistError("among must name at least one arm that is not retired.")
        if unit is not None and (assignment := self._find_assignment(unit, allowed_arms)):
            return [self._to_decision(assignment)]
        return [self.make_decision(allowed_arms, unit, request) for _ in range(count)]

    def _find_assignment(self, unit: str, among: Sequence[int] | None) -> DecisionRecord | None:
        """Return the latest decision of `unit` that has not expired and whose arm is allowed."""
        for record in reversed(self.log.find_by_key("unit", unit, self.state.finalized_count)):
            is_allowed = record.arm in among if among else self.state.active[record.arm]
            if is_allowed and time() < record.time + self._lifetime:
                return record
        return None

    def _to_decision(self, record: DecisionRecord) -> Decision:
        return Decision(record.id, self.state.arms[record.arm], record.probability)

    # Rewards

    def record_reward(self, id: Any, reward: Any) -> None:
        if type(reward) is not float or not self._min_reward <= reward <= self._max_reward:
            reward = self.parse_reward(reward)
        fields = self._pending_cache.pop(id, None) if type(id) is str else None
        if fields is None or time() >= fields[_TIME] + self._lifetime:
            id = _get_id(id)
            self._pending_cache.pop(id, None)
            fields = self._match_reward(
                time(), id, reward, self.log.get_records([_parse_number(id)])
            )
            if fields is None:
                return
        self._store_reward(fields, reward)

    def record_rewards(
        self, pairs: list[tuple[str, object]], partial: bool
    ) -> dict[int, OptimistError]:
        now = time()
        cache = {
            id: fields
            for id, _ in pairs
            if (fields := self._pending_cache.pop(id, None))
            and now < fields[_TIME] + self._lifetime
        }
        records = self.log.get_records({_parse_number(id) for id, _ in pairs if id not in cache})
        accepted: dict[str, tuple[RecordFields, float]] = {}
        errors = {}
        for index, (id, value) in enumerate(pairs):
            try:
                reward = self.parse_reward(value)
                if fields := cache.get(id) or self._match_reward(now, id, reward, records):
                    _, earlier_reward = accepted.setdefault(id, (fields, reward))
                    if earlier_reward != reward:
                        raise _make_conflicting_reward_error(id, earlier_reward, reward)
            except OptimistError as error:
                if not partial:
                    raise type(error)(f"rewards[{index}]: {error} None was recorded.") from None
                errors[index] = error
        for fields, reward in accepted.values():
            self._store_reward(fields, reward)
        return errors

    def record_observation(self, arm_name: Arm, value: object, request: str | None) -> None:
        state, now = self.state, time()
        arm, reward = state.get_arm_index(arm_name), self.parse_reward(value)
        if state.bound_policy.agent.algorithm.needs_probability:
            raise OptimistError(
                f"{state.settings.policy} weights each reward by the probability of its decision, "
                "which an observation lacks. Use select and reward."
            )
        if request is not None and (records := self.log.find_by_key("request", request)):
            if (records[0].token, records[0].arm, records[0].reward) != ("", arm, reward):
                raise _make_reused_key_error(request)
            return
        number = state.record_count
        if not self._last_expiry_check <= now < self._next_expiry or not number % _CACHE_SIZE:
            self.finalize_records(now)
        state.record_reward(arm, state.reward_transform.normalize(reward), 0)
        self.log.append((number, "", now, arm, None, reward, None, request))

    def parse_reward(self, value: Any) -> float:
        if type(value) in (float, int) and self._min_reward <= value <= self._max_reward:
            return float(value) + 0.0
        reward, (low, high) = checks.parse_number("reward", value), self.state.settings.reward_range
        if not low <= reward <= high:
            raise OptimistError(
                f"The reward {reward:.15g} is outside the reward_range, {low:g} to {high:g}. "
                "A bandit for such rewards needs a wider reward_range, or None."
            )
        return checks.parse_number("reward", reward, self._min_reward, self._max_reward)

    def prefetch(self, ids: Iterable[str]) -> None:
        if len(self._pending_cache) > 2 * _CACHE_SIZE:
            self.clear_cache()
        numbers = {_parse_number(id) for id in ids if id not in self._pending_cache}
        for record in self.log.get_records(numbers).values():
            if record.reward is None and record.number >= self.state.finalized_count:
                self._pending_cache[record.id] = record

    def _store_reward(self, fields: RecordFields, reward: float) -> None:
        number, _, _, arm, probability, _, _, _ = fields
        state, normalized_reward = self.state, (reward - self._zero) / self._step
        state.record_reward(arm, normalized_reward, state.record_count - number, probability)
        self.log.set_reward(number, reward)

    def _match_reward(
        self, now: float, id: str, reward: float, records: Mapping[int, DecisionRecord]
    ) -> DecisionRecord | None:
        """Return the decision that awaits this reward, or None if it already has it."""
        number = _parse_number(id)
        record = records.get(number)
        if record is None or not record.token or id != record.id:
            if record is None and 0 <= number < self.log.first_number:
                raise ExpiredDecision(f"The decision {id} has expired: it is no longer on record.")
            raise UnknownDecision(f"Unknown decision id {id!r:.80}: this bandit did not issue it.")
        if record.reward is not None:
            if record.reward != reward:
                raise _make_conflicting_reward_error(id, record.reward, reward)
            return None
        if self.is_expired(record, now):
            raise ExpiredDecision(
                f"The decision {id} has expired, and counts as having had no reward: "
                f"expire_after is {self._lifetime:,g} seconds."
            )
        return record

    # Expiry

    def is_expired(self, record: DecisionRecord, now: float) -> bool:
        return now >= record.time + self._lifetime or record.number < self.state.finalized_count

    def has_overdue_records(self, now: float) -> bool:
        if self._last_expiry_check <= now < self._next_expiry:
            return False
        oldest = self.log.get_records([self.state.finalized_count]).values()
        return any(now >= self._get_issue_time(record, now) + self._lifetime for record in oldest)

    def finalize_records(self, now: float) -> None:
        """Finalize the records whose time is up; after a long pause, a bounded number of them."""
        state, page_size = self.state, 4
        first_retained = state.record_count - self.log.retention
        if len(self._pending_cache) > _CACHE_SIZE:
            self.clear_cache()
        self._last_expiry_check = self._next_expiry = now
        while page_size <= _MAX_FINALIZED_PER_CALL:
            records = self.log.read_range(state.finalized_count, state.finalized_count + page_size)
            for record in records:
                expiry = self._get_issue_time(record, now) + self._lifetime
                reward, has_key = record.reward, record.unit or record.request
                is_droppable = record.number < first_retained and reward is not None and not has_key
                if now < expiry and not is_droppable:
                    self._next_expiry = expiry
                    return
                if reward is None:
                    self._pending_cache.pop(record.id, None)
                else:
                    reward = state.reward_transform.normalize(reward)
                state.finalize_record(record.arm, reward, record.probability)
            if len(records) < page_size:
                self._next_expiry = now + self._lifetime
                return
            page_size *= 2

    def _get_issue_time(self, record: DecisionRecord, now: float) -> float:
        """Return the latest time at which `record` can have been issued.

        A time in the future came from a wrong clock. Records are in order, so that one is at least
        as old as the next record with a time in the past.
        """
        if record.time <= now:
            return record.time

        def get_time(number: int) -> float:
            return self.log.get_records([number])[number].time

        later = range(record.number + 1, self.state.record_count)
        index = bisect_left(later, True, key=lambda number: get_time(number) <= now)
        return get_time(later[index]) if index < len(later) else now


def parse_reward_pairs(rewards: object) -> list[tuple[str, object]]:
    """Return (id, reward) pairs, from a mapping or from pairs of id or decision and reward."""
    pairs = parse_list("rewards", rewards.items() if isinstance(rewards, Mapping) else rewards)
    checks.parse_count("The number of rewards", len(pairs), 0, MAX_BATCH)
    for index, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise OptimistError(f"rewards[{index}] must be an id and a reward, not {pair!r}.")
    return [(_get_id(id), reward) for id, reward in pairs]


def _get_id(decision: object) -> str:
    return decision.id if isinstance(decision, Decision) else str(decision)


def _parse_number(id: str) -> int:
    """Return the record number in a decision's id, or -1 if it has none."""
    digits = id[_TOKEN_LENGTH + 1 :]
    return int(digits) if digits.isdecimal() and len(digits) < 19 else -1


def _make_reused_key_error(request: str) -> Conflict:
    return Conflict(f"The request key {request!r} was used before, for something else.")


def _make_conflicting_reward_error(id: str, earlier: float, reward: float) -> ConflictingReward:
    return ConflictingReward(
        f"The decision {id} already has the reward {earlier:.15g}, which conflicts with "
        f"{reward:.15g}. A decision takes one reward."
    )
