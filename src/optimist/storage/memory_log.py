"""A decision log in memory: 64 to 112 bytes a record."""

from bisect import bisect_left
from collections.abc import Collection
from itertools import batched
from math import inf
from typing import Any

from optimist.storage.records import DecisionRecord, KeyField, RecordFields

_ROW_SIZE, _REWARD_OFFSET = 5, 4
_NO_KEYS = (None, None)


class InMemoryDecisionLog:
    def __init__(self, first_number: int = 0, retention: float = inf) -> None:
        self.first_number, self.retention = first_number, retention
        self._values: list[Any] = []
        """The token, time, arm, probability and reward of each record, end to end."""
        self._keys: dict[int, tuple[str | None, str | None]] = {}
        """The (unit, request) of each record that has either."""
        self._numbers_by_key: dict[tuple[KeyField, str], list[int]] = {}

    @property
    def next_number(self) -> int:
        return self.first_number + len(self._values) // _ROW_SIZE

    def append(self, fields: RecordFields) -> None:
        number, token, time, arm, probability, reward, unit, request = fields
        self._values += token, time, arm, probability, reward
        if unit is not None or request is not None:
            self._keys[number] = unit, request
            for key in _get_index_keys(unit, request):
                self._numbers_by_key.setdefault(key, []).append(number)

    def set_reward(self, number: int, reward: float | None) -> None:
        self._values[(number - self.first_number) * _ROW_SIZE + _REWARD_OFFSET] = reward

    def get_records(self, numbers: Collection[int]) -> dict[int, DecisionRecord]:
        values, first_number, get_keys = self._values, self.first_number, self._keys.get
        return {
            number: tuple.__new__(
                DecisionRecord,
                (number, *values[start : start + _ROW_SIZE], *get_keys(number, _NO_KEYS)),
            )
            for number in numbers
            if 0 <= (start := (number - first_number) * _ROW_SIZE) < len(values)
        }

    def find_by_key(self, field: KeyField, key: str, min_number: int = 0) -> list[DecisionRecord]:
        numbers = self._numbers_by_key.get((field, key))
        if not numbers:
            return []
        return list(self.get_records(numbers[bisect_left(numbers, min_number) :]).values())

    def read_range(self, start: int, stop: int) -> list[DecisionRecord]:
        numbers = range(max(start, self.first_number), min(stop, self.next_number))
        return list(self.get_records(numbers).values())

    def get_all_fields(self) -> list[RecordFields]:
        """Return every record. This is faster than `read_range`."""
        rows = enumerate(batched(self._values, _ROW_SIZE, strict=True), self.first_number)
        return [(number, *row, *self._keys.get(number, _NO_KEYS)) for number, row in rows]

    def truncate(self, start: int) -> None:
        """Remove the records from number `start` on. It is safe to repeat after an interrupt."""
        for number in reversed(range(start, self.next_number)):
            self._remove_keys(number)
        del self._values[(start - self.first_number) * _ROW_SIZE :]

    def drop_before(self, stop: int) -> None:
        """Remove the records below number `stop`."""
        numbers = range(self.first_number, stop)
        values = self._values[len(numbers) * _ROW_SIZE :]
        self._values, self.first_number = values, stop  # one step, which no interrupt can split
        for number in numbers:
            self._remove_keys(number)

    def _remove_keys(self, number: int) -> None:
        if number not in self._keys:
            return
        for key in _get_index_keys(*self._keys[number]):
            numbers = self._numbers_by_key.get(key, [])
            index = bisect_left(numbers, number)
            if numbers[index : index + 1] == [number]:
                del numbers[index]
            if not numbers:
                self._numbers_by_key.pop(key, None)
        del self._keys[number]


def _get_index_keys(unit: str | None, request: str | None) -> list[tuple[KeyField, str]]:
    pairs: tuple[tuple[KeyField, str | None], ...] = (("unit", unit), ("request", request))
    return [(field, key) for field, key in pairs if key is not None]
