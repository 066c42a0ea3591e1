"""Rewards that are fixed in advance for every round and arm: an oblivious adversary."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sized
from copy import copy
from dataclasses import dataclass
from math import fsum, inf
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optimist import checks
from optimist.environments.arms.families import MAX_REWARD_MAGNITUDE, Arm, FloatArray, Profile
from optimist.errors import OptimistError

NOTATION_PREFIX = "table("


class RewardTable:
    """Arm `a` pays `rewards[t, a]` in round `t`, whatever was played before.

    Regret is measured against the best single arm in hindsight, so it can be negative.

    Args:
        rewards: An array, nested lists or a data frame, with shape (rounds, arms).
        names: The arms' names; by default a data frame's columns, or else "0", "1" and so on.

    >>> RewardTable([[1, 0], [0, 1], [1, 0]], names=["old", "new"])
    <RewardTable: 3 rounds, 2 arms>
    """

    def __init__(self, rewards: ArrayLike, names: Iterable[object] | None = None) -> None:
        cells = _parse_cells(rewards)
        arm_count = cells.shape[1]
        if names is None:
            names = getattr(rewards, "columns", range(arm_count))
        self.names = _parse_names(names, arm_count)
        self.rewards = _parse_rewards(cells, self.names)

    @property
    def round_count(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"<RewardTable: {self.round_count:,} rounds, {len(self.names):,} arms>"

    def truncate(self, horizon: int) -> Self:
        """Return a table of the first `horizon` rounds, which shares this table's memory."""
        if horizon > self.round_count:
            raise OptimistError(
                f"horizon={horizon:,} exceeds the RewardTable's {self.round_count:,} rounds. "
                "Omit horizon to use every row, or add rows."
            )
        table = copy(self)
        table.rewards = self.rewards[:horizon]
        return table

    def to_notation(self) -> str:
        """Return the shape and a digest of the rewards, which identify the table in a result."""
        digest = hashlib.sha256(self.rewards.data).hexdigest()[:12]
        return f"{NOTATION_PREFIX}{self.round_count}x{len(self.names)},{digest})"

    def make_columns(self) -> dict[str, TableColumn]:
        """Return an arm for each column, by name."""
        rewards, arm_count = self.rewards, len(self.names)
        # Exact sums, so that columns with the same rewards in another order tie for best.
        means = [fsum(column.data) / self.round_count for column in rewards.T]
        moments = zip(
            means, rewards.var(axis=0), rewards.min(axis=0), rewards.max(axis=0), strict=True
        )
        return {
            name: TableColumn(Profile(*column_moments, inf, arm, arm_count))
            for arm, (name, column_moments) in enumerate(zip(self.names, moments, strict=True))
        }


@dataclass(frozen=True)
class TableColumn(Arm):
    """An arm of a `RewardTable`. Engines pass it the round in place of `pull_index`.

    `data` is the whole table in row-major order, `a` is the column index and `b` the column count.
    """

    column_profile: Profile

    @property
    def profile(self) -> Profile:
        return self.column_profile

    @staticmethod
    def draw_reward(key: int, pull_index: int, a: float, b: float, data: FloatArray) -> float:
        reward: float = data[pull_index * int(b) + int(a)]
        return reward


def _parse_cells(rewards: Any) -> NDArray[Any]:
    """Return `rewards` as an array with a valid shape, and with its values unchecked."""
    if np.ma.is_masked(rewards):
        rewards = np.where(rewards.mask, np.nan, rewards.data)
    try:
        cells = np.asarray(rewards)
    except ValueError:
        _check_row_lengths(rewards)
        cells = np.array([np.fromiter(row, object) for row in rewards])  # a cell is a sequence
    if cells.dtype.kind in "SUc":  # NumPy has converted the valid cells to text or complex too
        cells = np.array(rewards, dtype=object)
    if cells.ndim != 2 or not len(cells):
        actual = f"shape {cells.shape}" if cells.ndim else f"type {type(rewards).__name__}"
        raise OptimistError(
            "A RewardTable's rewards must be an array, nested lists or a data frame with shape "
            f"(rounds, arms), and at least one round; got {actual}."
        )
    checks.parse_count(
        "A RewardTable's number of arms (columns)", cells.shape[1], 2, checks.MAX_ARMS
    )
    return cells


def _check_row_lengths(rows: Any) -> None:
    for row_index, row in enumerate(rows):
        if not isinstance(row, Sized):
            raise OptimistError(
                f"A RewardTable's rows must be lists of rewards; got rewards[{row_index}]={row!r}."
            )
        if len(row) != len(rows[0]):
            raise OptimistError(
                f"A RewardTable's rows must have one reward for each arm; rewards[0] has length "
                f"{len(rows[0]):,}, but rewards[{row_index}] has length {len(row):,}."
            )


def _parse_names(names: Iterable[object], arm_count: int) -> list[str]:
    if isinstance(names, str | set | frozenset) or not isinstance(names, Iterable):
        raise OptimistError(f"A RewardTable's names must be a list, not {names!r}.")
    arm_names = [str(name) for name in names]
    if len(arm_names) != arm_count:
        raise OptimistError(
            f"A RewardTable needs one name for each arm; got {len(arm_names):,} names for "
            f"{arm_count:,} columns. The rewards must have shape (rounds, arms)."
        )
    [(name, count)] = Counter(arm_names).most_common(1)
    if count > 1:
        raise OptimistError(f"A RewardTable's names must be distinct; got {name!r} {count} times.")
    return arm_names


def _parse_rewards(cells: NDArray[Any], names: list[str]) -> FloatArray:
    """Return a row-major copy of `cells` as floats, or raise an error for the first invalid one."""
    if cells.dtype.kind in "biuf":
        rewards = cells.astype(float, order="C")
    else:
        rewards = np.fromiter(map(_convert_cell, cells.flat), float).reshape(cells.shape)
    is_valid = (rewards >= -MAX_REWARD_MAGNITUDE) & (rewards <= MAX_REWARD_MAGNITUDE)
    if not is_valid.all():
        t, arm = divmod(int(is_valid.argmin()), len(names))
        raise OptimistError(
            f"A RewardTable's rewards must be finite numbers, at most {MAX_REWARD_MAGNITUDE:g} in "
            f"magnitude; got rewards[{t}, {arm}]={cells.item(t, arm)!r} (round {t}, arm "
            f"{names[arm]!r})."
        )
    return rewards


def _convert_cell(cell: Any) -> float:
    """Return `cell` as a float, or NaN if it is not a real number."""
    if isinstance(cell, str | bytes | complex | np.datetime64):  # `float` accepts some of these
        return np.nan
    try:
        return float(cell)
    except TypeError, ValueError, OverflowError:
        return np.nan
