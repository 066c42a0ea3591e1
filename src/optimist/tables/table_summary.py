"""The totals read from a table, and how they were read. Every result based on a table has one."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum, inf, sqrt

from optimist.errors import OptimistError
from optimist.maths import arm_stats
from optimist.maths.arm_stats import Totals
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import ProblemSpec, RewardTransform
from optimist.policies.recommendation import recommend_arm
from optimist.tables.layout import Shape

_SHAPE_DESCRIPTIONS = frozendict(
    long="a long table (a row for each pull)",
    wide="a wide table (a column for each arm)",
    summary="a summary (totals for each arm)",
)
_SKIP_REASONS = frozendict(
    filtered="by the filter",
    no_arm="because they have no arm",
    totals="as totals",
    no_rewards="because their experiment has no rewards",
)
_MAX_LISTED_SOURCES, _MAX_LISTED_COLUMNS, _MAX_LISTED_ARMS = 3, 5, 8


def merge_totals(groups: Sequence[Totals]) -> Totals:
    """Return the totals of the union of several groups of rewards."""
    groups = [group for group in groups if group.pulls]
    if not groups:
        return Totals(0, 0.0, 0.0)
    pulls = fsum(group.pulls for group in groups)
    if len(groups) == 1:
        mean = groups[0].mean
    else:
        mean = fsum(group.pulls * group.mean for group in groups) / pulls
    sum_of_squared_deviations = fsum(
        group.pulls * (group.variance + (group.mean - mean) ** 2) for group in groups
    )
    variance = sum_of_squared_deviations / pulls
    extremes = [
        value for group in groups for value in (group.lowest, group.highest) if value is not None
    ]
    if not extremes:
        return Totals(int(pulls), mean, variance)
    low, high = min(extremes), max(extremes)
    return Totals(int(pulls), min(max(mean, low), high), variance if low < high else 0.0, low, high)


@dataclass(frozen=True)
class TableSummary:
    """The part of a table that belongs to one experiment."""

    source_names: Sequence[str]
    shape: Shape
    columns: Mapping[str, str]
    """The column name of each role."""
    ignored_columns: Sequence[str]
    """The columns of a wide table that are not arms."""
    arms: Mapping[str, Totals]
    missing: Mapping[str, int]
    """The number of rows or cells without a reward, by arm label."""
    skipped: Mapping[str, int]
    """The number of rows that were left out of the whole table, by reason."""
    declared_range: tuple[float, float] | None

    @property
    def pull_count(self) -> int:
        return int(sum(totals.pulls for totals in self.arms.values()))

    @cached_property
    def observed_range(self) -> tuple[float, float]:
        """The lowest and highest reward; where a summary has neither, the mean ± 3 deviations."""
        extremes = [
            totals.mean + sign * 3 * sqrt(totals.variance) if extreme is None else extreme
            for totals in self.arms.values()
            for sign, extreme in ((-1, totals.lowest), (1, totals.highest))
            if totals.pulls
        ]
        low, high = self.declared_range or (-inf, inf)
        return max(low, min(extremes, default=0.0)), min(high, max(extremes, default=0.0))

    @property
    def reward_range(self) -> tuple[float, float] | None:
        """The declared range; else (0, 1) if every reward is known to lie in it; else None."""
        low, high = self.observed_range
        is_in_unit_interval = "sd" not in self.columns and low >= 0 and high <= 1
        return self.declared_range or ((0.0, 1.0) if is_in_unit_interval else None)

    def find_best_arm(self, minimize: bool) -> str:
        """Return the arm that `recommend_arm` selects: the best mean, then the most pulls."""
        # Arm statistics recompute a mean as mean * pulls / pulls, and its rounding error would
        # break a tie between equal means. The integer rank of a mean has no such error.
        means = sorted((totals.mean for totals in self.arms.values()), reverse=minimize)
        ranks = {mean: rank for rank, mean in enumerate(means)}
        statistics = [arm_stats.create_empty() for _ in self.arms]
        for arm_statistics, totals in zip(statistics, self.arms.values(), strict=True):
            arm_stats.add_reward(arm_statistics, ranks[totals.mean], totals.pulls)
        return list(self.arms)[recommend_arm(statistics)]

    def compute_statistics(
        self, reward_transform: RewardTransform
    ) -> list[arm_stats.ArmStatistics]:
        """Return the statistics of every arm's normalised rewards."""
        statistics = [arm_stats.create_empty() for _ in self.arms]
        for arm_statistics, totals in zip(statistics, self.arms.values(), strict=True):
            arm_stats.add_aggregate(
                arm_statistics,
                totals.pulls,
                reward_transform.normalize(totals.mean),
                totals.variance / reward_transform.step**2,
            )
        return statistics

    def bind_policy(
        self, policy: Policy, horizon: int | None, minimize: bool, floor: float = 0.0
    ) -> tuple[BoundPolicy, list[str]]:
        """Return the bound policy, and a note if it needed `observed_range` as its range."""
        try:
            low, high = self.reward_range or (-inf, inf)
            return policy.bind(
                ProblemSpec(len(self.arms), horizon, low, high, minimize, floor=floor)
            ), []
        except OptimistError:
            if self.reward_range:
                raise
        low, high = self.observed_range
        if low == high:  # extend the range to 0, or to (0, 1) if every reward is 0
            low, high = min(low, 0.0), max(high, float(low == 0), 0.0)
        note = f"A policy that needs a reward range is given that of the data, {low:g} to {high:g}."
        return policy.bind(
            ProblemSpec(len(self.arms), horizon, low, high, minimize, floor=floor)
        ), [note]

    @property
    def source_description(self) -> str:
        """A sentence that names the sources, their shape and the columns used."""
        sources = ", ".join(self.source_names[:_MAX_LISTED_SOURCES])
        if len(self.source_names) > _MAX_LISTED_SOURCES:
            sources += f" and {len(self.source_names) - _MAX_LISTED_SOURCES} more"
        if self.shape == "wide":
            ignored_columns = self.ignored_columns[:_MAX_LISTED_COLUMNS]
            details = [f"{name!r} is not an arm" for name in ignored_columns]
        else:
            details = [f"{role} {name!r}" for role, name in self.columns.items()]
        sentence = f"Read {sources} as {_SHAPE_DESCRIPTIONS[self.shape]}"
        return f"{sentence}: {', '.join(details)}." if details else f"{sentence}."

    @property
    def description(self) -> str:
        """The sources, their shape, the columns used and the reward range."""
        if self.reward_range is None:
            return f"{self.source_description} Reward range: none assumed; --range sets one."
        low, high = self.reward_range
        reason = "as given" if self.declared_range else "as all rewards fit"
        return f"{self.source_description} Reward range: {low:g} to {high:g}, {reason}."

    @property
    def warnings(self) -> list[str]:
        """Messages about data that was left out, and about labels that may be misspelled."""
        messages = [
            f"Rows left out {_SKIP_REASONS[reason]}: {row_count:,}."
            for reason, row_count in self.skipped.items()
        ]
        if self.missing:
            if self.shape == "wide":
                subject = "Empty cells, which are not pulls"
            else:
                subject = "Rows with a missing reward, left out"
            counts = [f"{count:,} of {arm!r}" for arm, count in self.missing.items()]
            if len(counts) > _MAX_LISTED_ARMS:
                counts = [*counts[:_MAX_LISTED_ARMS], "..."]
            messages.append(f"{subject}: {sum(self.missing.values()):,} ({', '.join(counts)}).")
        first_spellings: dict[str, str] = {}
        for arm in self.arms:
            first_spelling = first_spellings.setdefault(arm.casefold(), arm)
            if first_spelling != arm:
                messages.append(
                    f"{first_spelling!r} and {arm!r} differ only in letter case, and count as "
                    "separate arms."
                )
                break
        return messages

    def to_dict(self) -> dict[str, object]:
        return {
            "shape": self.shape,
            "columns": dict(self.columns),
            "reward_range": self.reward_range,
            "missing": sum(self.missing.values()),
            "skipped": dict(self.skipped),
        }


class ValuesByArm[Value](dict[str, Value]):
    """A dict from arm labels to values, with the summary of the table that they came from."""

    table_summary: TableSummary

    @classmethod
    def from_summary(
        cls, values: Mapping[str, Value], table_summary: TableSummary
    ) -> ValuesByArm[Value]:
        """Wrap `values`, and log the table's warnings, which a dict would not display."""
        for warning in table_summary.warnings:
            logging.getLogger("optimist").warning(warning)
        result = cls(values)
        result.table_summary = table_summary
        return result
