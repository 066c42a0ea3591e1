"""A bandit's state as a snapshot. The keys here are stored data, whatever the attributes' names."""

import json
from collections.abc import Mapping, Sequence
from math import inf, isclose
from typing import Any, get_args

from optimist.errors import OptimistError
from optimist.live.reward_delays import RewardDelayStatistics
from optimist.live.state import State
from optimist.policies.problem_spec import RewardKind, RewardTransform, make_reward_transform
from optimist.storage.errors import Conflict
from optimist.storage.records import DecisionLog
from optimist.versioning import Document, upgrade_document

FORMAT = "optimist-bandit"
_TRANSFORM_SAMPLE_SIZE = 10_000

encode_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def _upgrade_from_version_1(snapshot: Document) -> Document:
    state = snapshot["state"] | {"reward_transform": None}  # see `infer_reward_transform`
    if state["recall"] is not None:
        state["recall"] = state["recall"] | {"version": 1}
    return snapshot | {"state": state}


_UPGRADES = (_upgrade_from_version_1,)


def upgrade_snapshot(snapshot: Document) -> Document:
    # In a store, version 1 had no version of its own beside the schema's.
    return upgrade_document({"version": 1} | snapshot, FORMAT, _UPGRADES)


def create_snapshot(state: State) -> Document:
    """Return the state in JSON types. The result shares its lists with `state`."""
    stored: Document = {
        "arms": state.arms,
        "active": state.active,
        "tallies": state.statistics,
        "unanswered": state.unrewarded_counts,
        "expired": state.expired_counts,
        "closed_tallies": state.final_statistics,
        "first_arms": state.initial_arm_count,
        "warm_pulls": state.warm_start_pulls,
        "records": state.record_count,
        "closed": state.finalized_count,
        "extremes": [state.min_reward, state.max_reward] if state.reward_count else None,
        "reward_transform": list(state.reward_transform),
        "recall": None,
        "replies": None,
    }
    if state.has_separate_agent_state:
        stored["recall"] = {
            "version": state.bound_policy.state_layout.version,
            "tallies": _to_list(state.agent_state.statistics),
            "notes": _to_list(state.agent_state.policy_state),
        }
    if delays := state.reward_delays:
        stored["replies"] = {
            "answers": delays.rewarded_counts,
            "answering": sorted(delays.responsive_arms),
            "total_lag": delays.total_lag,
            "frontier": delays.frontier,
        }
    return {"version": len(_UPGRADES) + 1, "settings": state.settings.to_dict(), "state": stored}


def restore_snapshot(state: State, stored: Mapping[str, Any]) -> None:
    """Overwrite `state` with a snapshot's "state", and take over its lists."""
    state.arms, state.active = stored["arms"], stored["active"]
    state.statistics, state.final_statistics = stored["tallies"], stored["closed_tallies"]
    state.unrewarded_counts, state.expired_counts = stored["unanswered"], stored["expired"]
    state.initial_arm_count, state.warm_start_pulls = stored["first_arms"], stored["warm_pulls"]
    state.record_count, state.finalized_count = stored["records"], stored["closed"]
    state.min_reward, state.max_reward = stored["extremes"] or (inf, -inf)
    transform = stored["reward_transform"] or state.bound_policy.reward_transform
    state.reward_transform = RewardTransform(*transform)

    if delays := stored["replies"]:
        state.reward_delays = RewardDelayStatistics(
            delays["answers"], set(delays["answering"]), delays["total_lag"], delays["frontier"]
        )
    elif state.needs_reward_delays:  # a custom policy has begun to use `spread`
        state.reward_delays = RewardDelayStatistics([0] * len(state.arms))
    else:
        state.reward_delays = None

    agent_state = stored["recall"] or {"version": 1, "tallies": [], "notes": []}
    layout = state.bound_policy.state_layout
    found = agent_state["version"], len(agent_state["notes"])
    if found != (expected := (layout.version, layout.get_size(len(state.arms)))):
        raise Conflict(
            f"The stored state of {state.settings.policy} has (version, size) {found}; this policy "
            f"expects {expected}."
        )
    state.set_agent_state(agent_state["tallies"], agent_state["notes"])
    state.arm_indices = {str(arm): index for index, arm in enumerate(state.arms)}
    state.unrewarded_count, state.needs_rebuild = sum(state.unrewarded_counts), True


def infer_reward_transform(state: State, log: DecisionLog) -> RewardTransform:
    """Return the transform of a version 1 state, which did not store it.

    It is the policy's, unless the rewards on record contradict that, because a custom policy's
    `rewards` option has been edited since. Then it is the first one that they agree with.
    """
    assumed = state.bound_policy.reward_transform
    if not state.settings.own_policy or not state.reward_count:
        return assumed
    records = log.read_range(state.record_count - _TRANSFORM_SAMPLE_SIZE, state.record_count)
    rewards = [record.reward for record in records if record.reward is not None]
    transforms, problem_spec = [assumed], state.settings.get_problem_spec(len(state.arms))
    for kind in get_args(RewardKind):
        try:
            scale = state.policy.given.get("scale")
            transforms.append(make_reward_transform(state.policy.name, kind, scale, problem_spec))
        except OptimistError:  # a bandit of this kind could not have been created
            continue
    return next((item for item in transforms if _is_consistent(state, rewards, item)), assumed)


def _is_consistent(state: State, rewards: Sequence[float], transform: RewardTransform) -> bool:
    """Return whether the stored extremes lie in the reward range and enclose `rewards`."""
    low, high = sorted(map(transform.normalize, state.settings.reward_range))
    normalized = sorted(map(transform.normalize, rewards)) or [state.min_reward]
    extremes = state.min_reward, state.max_reward
    if len(rewards) == state.reward_count:
        return all(map(isclose, extremes, (normalized[0], normalized[-1]), strict=True))
    return low <= extremes[0] <= normalized[0] and normalized[-1] <= extremes[1] <= high


def _to_list(values: Any) -> list[Any]:
    return values if isinstance(values, list) else list(values.tolist())
