"""A bandit's records as a table, and as shares of traffic over time."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
lazy from tempfile import TemporaryDirectory

lazy import duckdb

from optimist.errors import OptimistError
from optimist.files import PathLike, escape_csv_cell, write_atomically
from optimist.live.decision_tracker import DecisionTracker
from optimist.live.names import Arm
from optimist.storage.records import DecisionLog, DecisionRecord

_MIN_RECORDS_PER_PERIOD, _SAMPLE_SIZE, _SAMPLE_SLICES = 20, 200, 4


class HistoryRow(NamedTuple):
    time: str
    id: str | None
    arm: Arm
    reward: float | None
    """For an expired decision, the default reward."""
    probability: float | None
    status: str
    unit: str | None


_PARQUET_TYPES = dict.fromkeys(HistoryRow._fields, "VARCHAR") | {
    "time": "TIMESTAMPTZ",
    "reward": "DOUBLE",
    "probability": "DOUBLE",
}


def read_history(tracker: DecisionTracker, start: int, stop: int) -> list[HistoryRow]:
    state, now, rows = tracker.state, tracker.read_clock(), []
    default_reward = state.reward_transform.denormalize(state.get_default_reward()) + 0.0
    for record in tracker.log.read_range(start, stop):
        reward, status = record.reward, "rewarded" if record.token else "observed"
        if reward is None:
            is_expired = tracker.is_expired(record, now)
            reward, status = (default_reward, "expired") if is_expired else (None, "pending")
        time = datetime.fromtimestamp(record.time, UTC).isoformat(timespec="microseconds")
        id, arm = record.id if record.token else None, state.arms[record.arm]
        rows.append(HistoryRow(time, id, arm, reward, record.probability, status, record.unit))
    return rows


def write_history(path: PathLike, rows: Iterable[HistoryRow], source_mode: int | None) -> Path:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise OptimistError(f"The history is written as .csv or .parquet, and {path} is neither.")
    with write_atomically(path, source_mode) as temporary_path:
        if suffix == ".csv":
            _write_csv(temporary_path, (map(escape_csv_cell, row) for row in rows))
        else:
            _write_parquet(temporary_path, rows)
    return Path(path)


def _write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HistoryRow._fields)
        writer.writerows(rows)


def _write_parquet(path: Path, rows: Iterable[HistoryRow]) -> None:
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    with TemporaryDirectory() as directory, duckdb.connect(config=config) as database:
        _write_csv(csv_path := Path(directory, "history.csv"), rows)
        try:
            table = database.read_csv(
                csv_path,
                header=True,
                columns=_PARQUET_TYPES,
                auto_detect=False,
                hive_partitioning=False,
                quotechar='"',
                escapechar='"',
            )
            table.write_parquet(str(path))
        except duckdb.Error as error:
            raise OSError(str(error)) from error


def sample_traffic(tracker: DecisionTracker, period_count: int) -> list[dict[str, Any]]:
    """Return each arm's share in periods of equally many records, from a sample of each."""
    log, state = tracker.log, tracker.state
    first_number = log.first_number
    count = state.record_count - first_number
    period_count = max(1, min(period_count, count // _MIN_RECORDS_PER_PERIOD))
    edges = [first_number + count * period // period_count for period in range(period_count + 1)]
    samples = {stop: _sample_records(log, start, stop) for start, stop in pairwise(edges)}
    return [
        _describe_period(state.arms, stop, sample) for stop, sample in samples.items() if sample
    ]


def _sample_records(log: DecisionLog, start: int, stop: int) -> list[DecisionRecord]:
    if stop - start <= _SAMPLE_SIZE:
        return log.read_range(start, stop)
    # A policy plays in streaks, so the sample is taken in several slices.
    size = _SAMPLE_SIZE // _SAMPLE_SLICES
    ends = (
        start + (stop - start) * (index + 1) // _SAMPLE_SLICES for index in range(_SAMPLE_SLICES)
    )
    return [record for end in ends for record in log.read_range(end - size, end)]


def _describe_period(
    arms: Sequence[Arm], stop: int, records: list[DecisionRecord]
) -> dict[str, Any]:
    counts = Counter(record.arm for record in records)
    shares = [{"arm": arms[arm], "share": counts[arm] / len(records)} for arm in sorted(counts)]
    return {"time": records[-1].time, "decisions": stop, "arms": shares}
