"""A bandit as one JSON document: a snapshot, with the records that are not final."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from optimist import checks
from optimist.errors import OptimistError
from optimist.files import PathLike
from optimist.live.decision_tracker import DecisionTracker
from optimist.live.names import parse_arms, parse_bandit_name, parse_text
from optimist.live.open_options import OpenOptions
from optimist.live.serialization import (
    FORMAT,
    create_snapshot,
    infer_reward_transform,
    restore_snapshot,
    upgrade_snapshot,
)
from optimist.live.state import State
from optimist.maths import arm_stats
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import check_floor
from optimist.storage.memory_log import InMemoryDecisionLog
from optimist.storage.records import DecisionRecord
from optimist.versioning import Document

_MAX_MAGNITUDE = 1e150


class ImportedBandit(NamedTuple):
    name: str
    state: State
    log: InMemoryDecisionLog


def create_document(name: str, tracker: DecisionTracker) -> Document:
    """Return the state, with the records that a reward, a retry or a unit may still refer to."""
    state = tracker.state
    snapshot = create_snapshot(state)
    return {
        "format": FORMAT,
        "version": snapshot["version"],
        "name": name,
        **snapshot,
        "recall_checksum": _compute_state_checksum(snapshot["state"]["recall"]),
        "decisions": tracker.log.read_range(state.finalized_count, state.record_count),
    }


def read_document(
    source: PathLike | Mapping[str, Any], name: str | None, policy: Policy | None
) -> ImportedBandit:
    """Validate a document in a file, in JSON text, or already parsed."""
    document = _parse_json(source)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise OptimistError(f'This is not an exported bandit: it lacks "format": "{FORMAT}".')
    try:
        document = upgrade_snapshot({"version": None} | document)
        name, stored = (
            parse_bandit_name(document["name"] if name is None else name),
            document["state"],
        )
        _check_state_fields(stored)
        _check_agent_state(stored, document["recall_checksum"])
        state = OpenOptions(name, None, policy, {}).create_empty_state(document)
        restore_snapshot(state, stored)
        log = _read_records(state, document["decisions"])
        if stored["reward_transform"] is None:
            state.reward_transform = infer_reward_transform(state, log)
        state.change_reward_transform(*state.bound_policy.reward_transform)
        _check_totals(state)
    except KeyError as error:
        raise OptimistError(f"The exported bandit lacks {error}.") from None
    except (TypeError, ValueError, ArithmeticError) as error:
        raise OptimistError(f"The exported bandit is not valid: {error}.") from None
    return ImportedBandit(name, state, log)


def _compute_state_checksum(agent_state: Document | None) -> int | None:
    """Only an algorithm knows which values its state may hold, so a checksum protects them."""
    if agent_state is None:
        return None
    return crc32(repr([value + 0.0 for value in agent_state["notes"]]).encode())


def _parse_json(source: PathLike | Mapping[str, Any]) -> object:
    try:
        if isinstance(source, Mapping):
            source = json.dumps(source)  # a copy, since a state takes over the lists
        if isinstance(source, str) and source.lstrip().startswith("{"):
            return json.loads(source)
        return json.loads(Path(source).read_bytes())
    except (OSError, TypeError, ValueError, RecursionError) as error:
        raise OptimistError(f"Cannot read the exported bandit: {error}.") from None


def _check_condition(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _check_length(name: str, values: object, length: int) -> None:
    is_valid = isinstance(values, list) and len(values) == length
    _check_condition(is_valid, f"{name} must be a list of {length} items")


def _check_counts(name: str, values: Iterable[object]) -> None:
    for value in values:
        if type(value) is not int or not 0 <= value < 2**62:
            raise ValueError(f"{name} must hold whole numbers from 0; got {value!r:.40}")


def _convert_to_floats(name: str, values: Any, length: int) -> None:
    """Validate a list of numbers, and make each a float, since other programs write 1.0 as 1."""
    _check_length(name, values, length)
    are_finite = all(type(value) in (int, float) and isfinite(value) for value in values)
    _check_condition(are_finite, f"{name} must hold finite numbers")
    values[:] = map(float, values)


def _check_statistics(name: str, rows: Any, arm_count: int) -> None:
    _check_length(name, rows, arm_count)
    for row in rows:
        _convert_to_floats(name, row, arm_stats.FIELD_COUNT)
        pulls, origin, total, squares = row
        is_valid = 0 <= pulls < 2**53 and abs(origin) + abs(total) < _MAX_MAGNITUDE
        if not (is_valid and abs(squares) < 1e280):
            raise ValueError(f"{name} has a number out of range in {row}")


def _check_state_fields(stored: Document) -> None:
    arm_count = len(parse_arms(stored["arms"]))
    for key in ("arms", "active", "unanswered", "expired"):
        _check_length(f"state.{key}", stored[key], arm_count)
    for key in ("tallies", "closed_tallies"):
        _check_statistics(f"state.{key}", stored[key], arm_count)
    for key in ("unanswered", "expired"):
        _check_counts(f"state.{key}", stored[key])
    for key in ("first_arms", "warm_pulls", "records", "closed"):
        _check_counts(f"state.{key}", [stored[key]])
    _check_condition(
        1 <= stored["first_arms"] <= arm_count, f"state.first_arms must be 1 to {arm_count}"
    )
    _check_condition(
        set(map(type, stored["active"])) == {bool} and any(stored["active"]),
        "state.active must hold booleans, of which at least one is true",
    )
    for key in ("extremes", "reward_transform"):
        if stored[key] is not None:
            _convert_to_floats(f"state.{key}", stored[key], 2)
            is_in_range = max(map(abs, stored[key])) < _MAX_MAGNITUDE
            _check_condition(is_in_range, f"state.{key} is out of range: {stored[key]}")
    if (delays := stored["replies"]) is not None:
        _check_length("state.replies.answers", delays["answers"], arm_count)
        totals = delays["total_lag"], delays["frontier"]
        _check_counts("state.replies", [*delays["answers"], *delays["answering"], *totals])


def _check_agent_state(stored: Document, checksum: object) -> None:
    if (agent_state := stored["recall"]) is not None:
        _check_statistics("state.recall.tallies", agent_state["tallies"], len(stored["arms"]))
        _convert_to_floats("state.recall.notes", agent_state["notes"], len(agent_state["notes"]))
        is_unchanged = _compute_state_checksum(agent_state) == checksum
        _check_condition(is_unchanged, "state.recall.notes does not match recall_checksum")


def _check_totals(state: State) -> None:
    check_floor(state.settings.floor, sum(state.active))
    pull_count = sum(row[arm_stats.PULLS] for row in state.statistics)
    _check_condition(
        pull_count == state.reward_count,
        f"state.tallies sums to {pull_count:g} pulls; expected {state.reward_count}",
    )
    _check_condition(
        (state.min_reward <= state.max_reward) == (pull_count > 0),
        "state.extremes must be the lowest and highest reward, or null if there is none",
    )
    checks.parse_count("The number of pulls", state.record_count + state.warm_start_pulls, 0, 2**53)
    low, high = sorted(map(state.reward_transform.normalize, state.settings.reward_range))
    for row in state.statistics + state.final_statistics:
        is_inside = not row[arm_stats.PULLS] or low - 1e-9 <= arm_stats.get_mean(row) <= high + 1e-9
        _check_condition(is_inside, "state.tallies has a mean outside the reward_range")


def _read_records(state: State, rows: list[list[Any]]) -> InMemoryDecisionLog:
    _check_length("decisions", rows, state.record_count - state.finalized_count)
    log, pending_counts = InMemoryDecisionLog(state.finalized_count), Counter[int]()
    tracker = DecisionTracker(state, log)
    for index, row in enumerate(rows):
        record = DecisionRecord(*row)
        try:
            _check_record(record, log.next_number, tracker)
        except (ValueError, OptimistError) as error:
            raise ValueError(f"in decisions[{index}], {error}".rstrip(".")) from None
        log.append(record)
        pending_counts[record.arm] += record.reward is None
    for arm, expected_count in enumerate(state.get_pending_counts()):
        if pending_counts[arm] != expected_count:
            raise ValueError(
                f"decisions has {pending_counts[arm]} pending for arm {arm}; "
                f"expected {expected_count}"
            )
    return log


def _check_record(record: DecisionRecord, number: int, tracker: DecisionTracker) -> None:
    arm_count = len(tracker.state.arms)
    _check_counts("number and arm", (record.number, record.arm))
    if record.number != number or record.arm >= arm_count:
        raise ValueError(
            f"expected number={number} and arm < {arm_count}; "
            f"got number={record.number}, arm={record.arm}"
        )
    probability = 1 if record.probability is None else record.probability
    _convert_to_floats("time and probability", [record.time, probability], 2)
    _check_condition(0 <= record.time < 1e11, "time must be seconds since 1970")
    _check_condition(0 < probability <= 1, "probability must be above 0 and at most 1")
    _check_condition(isinstance(record.token, str), "token must be text")
    _check_condition(record.token or record.reward is not None, "an observation needs a reward")
    for text in (record.token or None, record.unit, record.request):
        is_valid = text is None or text == parse_text("A token, unit or request", text)
        _check_condition(is_valid, "token, unit and request must be text")
    is_number = record.reward is None or record.reward == tracker.parse_reward(record.reward)
    _check_condition(is_number, "reward must be a number")
