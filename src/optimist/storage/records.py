"""A bandit's decision records, numbered from 0 without gaps, and the log that holds them."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple, Protocol

type KeyField = Literal["unit", "request"]


class DecisionRecord(NamedTuple):
    number: int
    token: str
    """The random part of the decision's id; empty for an observation."""
    time: float
    arm: int
    probability: float | None
    reward: float | None
    unit: str | None
    request: str | None

    @property
    def id(self) -> str:
        return f"{self.token}-{self.number}"


type RecordFields = tuple[Any, ...]
"""A `DecisionRecord` as a plain tuple, which is several times faster to create and to unpack."""


class DecisionLog(Protocol):
    retention: float
    """How many of the latest records are always kept."""

    @property
    def first_number(self) -> int:
        """The lowest number on record. Earlier ones were dropped, or left out of an export."""

    def append(self, fields: RecordFields) -> None: ...

    def set_reward(self, number: int, reward: float) -> None: ...

    def get_records(self, numbers: Collection[int]) -> dict[int, DecisionRecord]:
        """Return the records of those `numbers` that exist."""

    def find_by_key(self, field: KeyField, key: str, min_number: int = 0) -> list[DecisionRecord]:
        """Return the records from `min_number` on whose `field` equals `key`, oldest first."""

    def read_range(self, start: int, stop: int) -> list[DecisionRecord]: ...
