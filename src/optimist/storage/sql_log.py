"""A decision log in a store. Writes are buffered until the transaction commits."""

from collections.abc import Collection
from math import inf

from optimist.storage.memory_log import InMemoryDecisionLog
from optimist.storage.records import DecisionRecord, KeyField, RecordFields
from optimist.storage.store import Store

_SELECT_RECORDS = (
    "SELECT number, token, time, arm, probability, reward, unit, request "
    "FROM optimist_decisions WHERE bandit = ? AND "
)


class SqlDecisionLog:
    retention = inf

    def __init__(self, store: Store, bandit_id: int) -> None:
        self._store, self._bandit_id = store, bandit_id
        self._new_records: InMemoryDecisionLog | None = None
        self._new_rewards: dict[int, float] = {}
        """Rewards for records that are already in the database."""

    @property
    def first_number(self) -> int:
        query = "SELECT min(number) FROM optimist_decisions WHERE bandit = ?"
        return self._store.execute(query, self._bandit_id)[0][0] or 0

    def append(self, fields: RecordFields) -> None:
        if self._new_records is None:
            self._new_records = InMemoryDecisionLog(first_number=fields[0])
        self._new_records.append(fields)

    def set_reward(self, number: int, reward: float) -> None:
        if self._new_records and number >= self._new_records.first_number:
            self._new_records.set_reward(number, reward)
        else:
            self._new_rewards[number] = reward

    def get_records(self, numbers: Collection[int]) -> dict[int, DecisionRecord]:
        records = self._new_records.get_records(numbers) if self._new_records else {}
        missing = [number for number in numbers if number not in records]
        if len(missing) == 1:  # as a parameter, so that the database can reuse its plan
            stored = self._select_records("number = ?", *missing)
        else:
            stored = (
                self._select_records(f"number IN ({','.join(map(str, missing))})")
                if missing
                else []
            )
        return records | {record.number: record for record in stored}

    def find_by_key(self, field: KeyField, key: str, min_number: int = 0) -> list[DecisionRecord]:
        # With `field = ?`, a planner that has no statistics scans the primary key instead. Only
        # the index on `field` can give this range in this order.
        condition = f"({field}, number) >= (?, ?) AND {field} <= ? AND {field} IS NOT NULL"
        records = self._select_records(
            f"{condition} ORDER BY {field}, number", key, min_number, key
        )
        if self._new_records:
            records += self._new_records.find_by_key(field, key, min_number)
        return records

    def read_range(self, start: int, stop: int) -> list[DecisionRecord]:
        records = self._select_records("number >= ? AND number < ? ORDER BY number", start, stop)
        if self._new_records:
            records += self._new_records.read_range(start, stop)
        return records

    def flush_writes(self) -> None:
        """Send the buffered writes to the database. The caller holds the write lock."""
        if self._new_records:
            self._store.insert_records(self._bandit_id, self._new_records.get_all_fields())
        if self._new_rewards:
            self._store.execute_many(
                "UPDATE optimist_decisions SET reward = ? WHERE bandit = ? AND number = ?",
                [(reward, self._bandit_id, number) for number, reward in self._new_rewards.items()],
            )
        self.discard_writes()

    def discard_writes(self) -> None:
        self._new_records, self._new_rewards = None, {}

    def _select_records(self, condition: str, *values: object) -> list[DecisionRecord]:
        rows = self._store.execute(_SELECT_RECORDS + condition, self._bandit_id, *values)
        rewards, records = self._new_rewards, map(DecisionRecord._make, rows)
        return [
            record._replace(reward=rewards[record.number]) if record.number in rewards else record
            for record in records
        ]
