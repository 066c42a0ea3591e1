"""A set of named arms, and the segment table that engines read.

A segment is a range of rounds in which one arm is constant or drifts linearly. A fixed arm has one
segment and a changing arm has one per stage, so the table is linear in the size of the input.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from optimist import checks
from optimist.environments.arms.changing import ChangingArm, Drifting
from optimist.environments.arms.families import Arm, Bernoulli, FloatArray, Profile, coerce_arm
from optimist.environments.arms.notation import parse_arm, split_arms
from optimist.environments.arms.recorded import RecordedArm
from optimist.environments.reward_table import RewardTable
from optimist.errors import OptimistError
from optimist.maths import keys
from optimist.policies.problem_spec import ProblemSpec

MEAN, VARIANCE, LOW, HIGH, BERNSTEIN_SCALE, A, B = range(len(Profile._fields))
"""The first columns of the segment table: the arm's `Profile` at the start of the segment."""
FAMILY_INDEX, ARM_INDEX, START_ROUND = range(B + 1, B + 4)
"""The family's index in `Problem.families`, the segment's arm, and the segment's first round."""
MEAN_SLOPE, A_SLOPE, B_SLOPE = range(START_ROUND + 1, START_ROUND + 4)
"""The change per round in MEAN, A and B; 0 unless the arm drifts."""
COLUMN_COUNT = B_SLOPE + 1

_DEFAULT_HORIZON = 10_000


def is_constant(row: FloatArray) -> bool:
    """Whether a segment's reward never varies. False for a `Tape`, which is read pull by pull."""
    result: bool = (row[LOW] == row[HIGH]) & (row[BERNSTEIN_SCALE] < np.inf)
    return result


@dataclass(frozen=True)
class RandomArms:
    """`count` Bernoulli arms whose means are drawn for each run, uniformly in [low, high]."""

    count: int
    low: float = 0
    high: float = 1

    def __post_init__(self) -> None:
        low = checks.parse_number("RandomArms.low", self.low, 0, 1)
        count = checks.parse_count("The number of arms", self.count, 2, checks.MAX_ARMS)
        high = checks.parse_number("RandomArms.high", self.high, low, 1)
        object.__setattr__(self, "count", count)
        object.__setattr__(self, "low", low)
        object.__setattr__(self, "high", high)

    def __str__(self) -> str:
        return f"random({self.count},{self.low:g},{self.high:g})"


type ArmLike = Arm | ChangingArm | float | str
type ArmsLike = str | RandomArms | RewardTable | Iterable[ArmLike] | Mapping[Any, ArmLike]


def parse_horizon(horizon: int | float | str | None, arms: ArmsLike) -> int:
    """Return `horizon` as an integer. None means a `RewardTable`'s length, or else 10,000."""
    if horizon is None:
        return arms.round_count if isinstance(arms, RewardTable) else _DEFAULT_HORIZON
    return checks.parse_count("horizon", horizon)


class _Segment(NamedTuple):
    arm_index: int
    start_round: int
    distribution: Arm


class Problem:
    """Arms as users give them: a list, a mapping from names, `RandomArms`, or text.

    A `RewardTable` becomes an arm for each column, whose mean is over the first `horizon` rows.
    """

    def __init__(self, arms: ArmsLike, horizon: int | None = None) -> None:
        self.reward_table = None
        if isinstance(arms, RewardTable):
            self.reward_table = arms.truncate(horizon or arms.round_count)
            arms = self.reward_table.make_columns()
        if isinstance(arms, str):
            name, _, arguments = arms.strip().lower().partition("(")
            arms = _parse_random_arms(arguments) if name.strip() == "random" else split_arms(arms)
        self.random = arms if isinstance(arms, RandomArms) else None
        arm_specs = [Bernoulli(0.5)] * arms.count if isinstance(arms, RandomArms) else arms
        if not isinstance(arm_specs, Iterable):
            raise OptimistError(f"arms must be a list, such as [0.9, 0.8], not {arms!r}.")
        pairs = list(arm_specs.items() if hasattr(arm_specs, "items") else enumerate(arm_specs))
        checks.parse_count("The number of arms", len(pairs), 2, checks.MAX_ARMS)
        self.names = [str(name) for name, _ in pairs]
        self.arms = [_resolve_arm(arm) for _, arm in pairs]
        start_rounds = (arm.start_rounds for arm in self.arms if isinstance(arm, ChangingArm))
        self.segment_start_rounds = np.array(sorted({0}.union(*start_rounds)), np.int64)
        """Every round in which a segment starts, in ascending order from 0."""

    @property
    def changing(self) -> bool:
        return len(self.segment_start_rounds) > 1

    @property
    def has_constant_arms(self) -> bool:
        return bool(np.any(is_constant(self._segment_table.T)))  # transposed: all rows at once

    def _iterate_segments(self) -> Iterator[_Segment]:
        """Yield every segment, ordered by arm and then by start round."""
        for arm_index, arm in enumerate(self.arms):
            if isinstance(arm, ChangingArm):
                for start_round, stage in zip(arm.start_rounds, arm.stages, strict=True):
                    yield _Segment(arm_index, start_round, stage)
            else:
                yield _Segment(arm_index, 0, arm)

    @cached_property
    def families(self) -> list[type[Arm]]:
        families = {type(segment.distribution) for segment in self._iterate_segments()}
        return sorted(families, key=attrgetter("__name__"))

    @cached_property
    def _data_offsets(self) -> dict[RecordedArm, int]:
        """The offset in `data` of each distinct recorded arm, however many segments use it."""
        offsets: dict[RecordedArm, int] = {}
        length = 0
        for _, _, distribution in self._iterate_segments():
            if isinstance(distribution, RecordedArm) and distribution not in offsets:
                offsets[distribution] = length
                length += len(distribution.data)
        return offsets

    @property
    def data(self) -> FloatArray:
        """The `data` argument of `Arm.draw_reward`."""
        # The view of a table is not cached, because a pickle would hold it as a second copy.
        return self.reward_table.rewards.ravel() if self.reward_table else self._recorded_data

    @cached_property
    def _recorded_data(self) -> FloatArray:
        """The `data` arrays of all distinct recorded arms, concatenated."""
        return np.concatenate([np.zeros(0), *(arm.data for arm in self._data_offsets)])

    @cached_property
    def _segment_table(self) -> FloatArray:
        arm_indices, start_rounds, distributions = zip(*self._iterate_segments(), strict=True)
        table = np.zeros((len(distributions), COLUMN_COUNT))
        table[:, :FAMILY_INDEX] = [distribution.profile for distribution in distributions]
        table[:, FAMILY_INDEX] = [
            self.families.index(type(distribution)) for distribution in distributions
        ]
        table[:, ARM_INDEX], table[:, START_ROUND] = arm_indices, start_rounds
        for row_index, distribution in enumerate(distributions):
            if isinstance(distribution, RecordedArm):
                table[row_index, A] = self._data_offsets[distribution]

        # Each segment of a drifting arm, except its last, moves towards the next row.
        arm_drifts = np.array([isinstance(arm, Drifting) for arm in self.arms])
        has_next = np.diff(arm_indices, append=-1) == 0
        drifting = np.flatnonzero(has_next & arm_drifts.take(arm_indices))
        changes = np.diff(table[:, [START_ROUND, MEAN, A, B]], axis=0)[drifting]
        table[drifting, MEAN_SLOPE:] = changes[:, 1:] / changes[:, :1]
        return table[np.argsort(start_rounds, kind="stable")]

    def get_segment_tables(self, seed: int = 0, runs: range = range(1)) -> FloatArray:
        """Return the segment tables of `runs`, with shape (tables, segments, COLUMN_COUNT).

        All runs share one table, unless the arms are random. Rows are sorted by START_ROUND and
        then by ARM_INDEX, so if no arm changes, row i is arm i.
        """
        tables = self._segment_table[None]
        if self.random is None:
            return tables
        # The key functions are annotated for integers, and broadcast over arrays too.
        run_indices: Any = np.arange(runs.start, runs.stop)[:, None]
        arm_indices: Any = np.arange(len(self.arms))
        stream: Any = np.array([keys.MEANS])
        stream_keys = keys.derive_stream_key(seed, run_indices, stream)
        uniforms = keys.uniform(keys.branch(stream_keys, arm_indices))
        means = self.random.low + (self.random.high - self.random.low) * uniforms
        tables = tables.repeat(len(runs), axis=0)
        tables[..., MEAN] = tables[..., A] = means
        tables[..., VARIANCE] = means * (1 - means)
        return tables

    def compute_means(self, segment_tables: FloatArray, t: int) -> FloatArray:
        """Return each arm's mean in round `t`, with shape (tables, arms)."""
        segments = segment_tables[0]
        started = np.flatnonzero(segments[:, START_ROUND] <= t)
        active_segments = np.zeros(len(self.arms), np.intp)
        np.maximum.at(active_segments, segments[started, ARM_INDEX].astype(np.intp), started)
        rows = segment_tables[:, active_segments]
        means: FloatArray = rows[..., MEAN] + (t - rows[..., START_ROUND]) * rows[..., MEAN_SLOPE]
        return means

    @property
    def means(self) -> list[float] | None:
        """Each arm's mean, or None if the means change or are drawn for each run."""
        return None if self.random or self.changing else self._segment_table[:, MEAN].tolist()

    def to_notation(self) -> list[str] | str:
        if self.reward_table:
            return self.reward_table.to_notation()
        return str(self.random) if self.random else [str(arm) for arm in self.arms]

    def make_spec(
        self,
        horizon: int | None,
        minimize: bool = False,
        reward_range: tuple[float, float] | str | None = None,
    ) -> ProblemSpec:
        """Return what a policy may know. The range defaults to [0, 1] if all rewards lie in it."""
        table = self._segment_table
        low, high = float(table[:, LOW].min()), float(table[:, HIGH].max())
        if reward_range is not None:
            declared_low, declared_high = checks.parse_reward_range(reward_range)
            if low < declared_low or high > declared_high:
                raise OptimistError(
                    f"The arms give rewards from {low:g} to {high:g}, outside the reward_range "
                    f"{declared_low:g} to {declared_high:g}. Widen reward_range, or omit it."
                )
            low, high = declared_low, declared_high
        elif low >= 0 and high <= 1:
            low, high = 0.0, 1.0
        elif low == high:
            low, high = min(low, 0.0), max(high, 0.0)
        sd = None if np.isfinite(high - low) else float(table[:, VARIANCE].max() ** 0.5) or 1.0
        return ProblemSpec(
            len(self.arms), horizon, low, high, checks.parse_flag("minimize", minimize), sd
        )


def _parse_random_arms(arguments: str) -> RandomArms:
    values: list[Any] = arguments.removesuffix(")").split(",")  # RandomArms parses the strings
    if len(values) > 3:
        raise OptimistError(
            "Random arms are written random(COUNT) or random(COUNT,LOW,HIGH); "
            f"got {len(values)} arguments."
        )
    return RandomArms(*values)


def _resolve_arm(value: ArmLike) -> Arm | ChangingArm:
    if isinstance(value, str):
        return parse_arm(value)
    return value if isinstance(value, ChangingArm) else coerce_arm(value)
