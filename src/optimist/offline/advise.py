"""`advise`: the arm to play next, the arm to keep, and whether there is a winner yet."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, Literal, NamedTuple, Unpack, overload

from optimist import checks
from optimist.errors import OptimistError
from optimist.inference.evidence import assess_evidence
from optimist.maths import keys
from optimist.offline.batch_allocation import BatchAllocator
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.catalogue import PolicyLike, resolve_policy
from optimist.policies.formula import is_forced
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import RewardTransform
from optimist.report.base_result import BaseResult
from optimist.tables.options import RewardRangeLike, UngroupedTableOptions
from optimist.tables.sources import Sources
from optimist.tables.table import open_table
from optimist.tables.table_summary import TableSummary

type IndexKind = Literal["bound", "draw", "score", "probability"]
REWARD_INDEX_KINDS = ("bound", "draw")
"""The kinds of index that are in the units of the rewards."""
"""What a policy's index is: a mean plus a bonus, a random draw, or a score without reward units."""


@dataclass(frozen=True)
class ArmAdvice:
    """The statistics of one arm, in the units of the rewards."""

    arm: str
    pulls: int
    mean: float | None
    index: float | None
    """None if the policy must play the arm before it can score it."""
    lower: float
    upper: float
    missing: int
    droppable: bool
    batch: int | None
    """The arm's number of pulls in the next batch."""


@dataclass(frozen=True, repr=False)
class Advice(BaseResult):
    """The result of `advise` for one experiment."""

    view = "advice"

    next_arm: str
    best_arm: str
    """The arm to keep if this is the last round."""
    winner: str | None
    """The arm whose confidence interval is better than all others, if there is one."""
    arms: Mapping[str, ArmAdvice]
    policy: str
    index_kind: IndexKind
    confidence: float
    minimize: bool
    seed: int
    table_summary: TableSummary
    notes: Sequence[str]

    @property
    def droppable(self) -> list[str]:
        """The arms whose confidence interval is worse than that of some other arm."""
        return [arm for arm, arm_advice in self.arms.items() if arm_advice.droppable]

    @property
    def batch(self) -> dict[str, int] | None:
        """The number of pulls of each arm in the next batch; None if `batch` was not given."""
        return {
            arm: arm_advice.batch
            for arm, arm_advice in self.arms.items()
            if arm_advice.batch is not None
        } or None

    def to_rows(self) -> list[dict[str, Any]]:
        return [dict(vars(arm_advice)) for arm_advice in self.arms.values()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "next_arm": self.next_arm,
            "best_arm": self.best_arm,
            "winner": self.winner,
            "droppable": self.droppable,
            "batch": self.batch,
            "policy": self.policy,
            "confidence": self.confidence,
            "minimize": self.minimize,
            "seed": self.seed,
            "notes": self.notes,
            **self.table_summary.to_dict(),
            "arms": self.to_rows(),
        }


@dataclass(frozen=True, repr=False)
class AdviceByExperiment(BaseResult, Mapping[str, Advice]):
    """The `Advice` for each value of the column `by`."""

    view = "advice_by_experiment"

    experiments: Mapping[str, Advice]

    def __getitem__(self, experiment: str) -> Advice:
        return self.experiments[experiment]

    def __iter__(self) -> Iterator[str]:
        return iter(self.experiments)

    def __len__(self) -> int:
        return len(self.experiments)

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {"experiment": experiment, **row}
            for experiment, advice in self.items()
            for row in advice.to_rows()
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "experiments": [
                {"experiment": experiment, **advice.to_dict()}
                for experiment, advice in self.items()
            ]
        }


class _AdviseOptions(UngroupedTableOptions, total=False):
    """The keywords of `advise` other than `by`, for its overloads."""

    reward_range: RewardRangeLike | None
    minimize: bool
    confidence: float | str
    batch: int | str | None
    horizon: int | str | None
    seed: int | str | None


@overload
def advise(
    sources: Sources,
    policy: PolicyLike = ...,
    *,
    by: None = None,
    **options: Unpack[_AdviseOptions],
) -> Advice: ...
@overload
def advise(
    sources: Sources, policy: PolicyLike = ..., *, by: str, **options: Unpack[_AdviseOptions]
) -> Advice | AdviceByExperiment: ...
def advise(
    sources: Sources,
    policy: PolicyLike = "auto",
    *,
    by: str | None = None,
    reward_range: RewardRangeLike | None = None,
    minimize: bool = False,
    confidence: float | str = 0.95,
    batch: int | str | None = None,
    horizon: int | str | None = None,
    seed: int | str | None = None,
    **table_options: Unpack[UngroupedTableOptions],
) -> Advice | AdviceByExperiment:
    """Compare the arms of a table, and select the arm to play next.

    Args:
        sources: A file, a data frame, or a list of them.
        policy: Selects the next arm. The intervals and the winner do not depend on it.
        by: Advise separately for each value of this column.
        reward_range: The lowest and highest possible reward. It is (0, 1) if all rewards fit.
        minimize: Lower rewards are better.
        confidence: The probability that all intervals hold together, at all times.
        batch: Allocate this many further pulls among the arms.
        horizon: The final number of pulls of the experiment, including past pulls.
        seed: Determines tie-breaks and random draws. By default it is derived from the data.
        table_options: How to read the table: see `optimist.tables.options.TableOptions`.

    >>> advice = advise({"A": [8, 7, 12, 13, 11, 9], "B": [8, 12], "C": [5, 13]}, "ucb1:scale=1")
    >>> advice.next_arm, advice.best_arm, round(advice.arms["B"].index, 3)
    ('B', 'A', 11.517)
    """
    request = _AdviceRequest(
        policy=resolve_policy(policy),
        minimize=checks.parse_flag("minimize", minimize),
        confidence=checks.parse_probability("confidence", confidence),
        batch_size=None if batch is None else checks.parse_count("batch", batch),
        horizon=None if horizon is None else checks.parse_count("horizon", horizon),
        seed=None if seed is None else checks.parse_seed(seed),
    )
    with open_table(sources, {**table_options, "by": by}, reward_range) as table:
        if by in (None, "none"):
            hint = "Advise on each with --by COLUMN. "
            return request.compute_advice(table.get_single_experiment(hint))
        return AdviceByExperiment(
            {
                experiment: request.compute_advice(table_summary)
                for experiment, table_summary in table.experiments.items()
            }
        )


class _AdviceRequest(NamedTuple):
    """The validated arguments of `advise`."""

    policy: Policy
    minimize: bool
    confidence: float
    batch_size: int | None
    horizon: int | None
    seed: int | None

    def compute_advice(self, table_summary: TableSummary) -> Advice:
        bound_policy, notes = self._bind_policy(table_summary)
        seed = _derive_seed(table_summary) if self.seed is None else self.seed
        allocator = BatchAllocator(
            bound_policy, table_summary, keys.derive_stream_key(seed, 0, keys.CHOICES)
        )
        sign = -1.0 if self.minimize else 1.0
        low, high = sorted(sign * bound for bound in table_summary.reward_range or (-inf, inf))
        evidence = assess_evidence(
            table_summary.compute_statistics(RewardTransform(0.0, sign)), low, high, self.confidence
        )
        worst_means = [sign * bound for bound in evidence.lower]
        best_means = [sign * bound for bound in evidence.upper]
        allocation = (
            allocator.allocate_batch(self.batch_size, worst_means) if self.batch_size else None
        )

        index_kind, droppable_indices = _classify_index(bound_policy), set(evidence.droppable)
        arms = {}
        for arm_index, (label, totals) in enumerate(table_summary.arms.items()):
            # Adding 0.0 turns -0.0 into 0.0.
            lower, upper = sorted((worst_means[arm_index] + 0.0, best_means[arm_index] + 0.0))
            index = score = allocator.scores[arm_index]
            if index_kind in REWARD_INDEX_KINDS:
                index = bound_policy.reward_transform.denormalize(score)
            arms[label] = ArmAdvice(
                arm=label,
                pulls=int(totals.pulls),
                mean=totals.mean if totals.pulls else None,
                index=None if is_forced(score) else index,
                lower=lower,
                upper=upper,
                missing=table_summary.missing.get(label, 0),
                droppable=arm_index in droppable_indices,
                batch=allocation[arm_index] if allocation else None,
            )
        labels = list(arms)
        return Advice(
            next_arm=labels[allocator.next_arm],
            best_arm=table_summary.find_best_arm(self.minimize),
            winner=None if evidence.winner is None else labels[evidence.winner],
            arms=arms,
            policy=self.policy.spec,
            index_kind=index_kind,
            confidence=self.confidence,
            minimize=self.minimize,
            seed=seed,
            table_summary=table_summary,
            notes=[*table_summary.warnings, *notes],
        )

    def _bind_policy(self, table_summary: TableSummary) -> tuple[BoundPolicy, list[str]]:
        if self.horizon is not None and self.horizon <= table_summary.pull_count:
            raise OptimistError(
                f"horizon includes past pulls, so it must be above {table_summary.pull_count:,}; "
                f"got {self.horizon:,}."
            )
        bound_policy, notes = table_summary.bind_policy(self.policy, self.horizon, self.minimize)
        if bound_policy.needs_reward_order:
            need = "forgets old rewards" if bound_policy.forgets else "needs each reward in order"
            raise OptimistError(
                f"Policy {self.policy.spec} {need}, but advise uses totals, which "
                "have no order. Select the recent rows with --where, or use replay."
            )
        return bound_policy, notes


def _derive_seed(table_summary: TableSummary) -> int:
    """Hash the pull counts, so that the same table always gets the same advice."""
    pull_counts = sorted(totals.pulls for totals in table_summary.arms.values())
    return zlib.crc32(str(pull_counts).encode()) % 10**9


def _classify_index(bound_policy: BoundPolicy) -> IndexKind:
    if bound_policy.agent.algorithm.yields_probabilities:
        return "probability"
    inputs = bound_policy.inputs
    if "mean" not in inputs or not inputs.isdisjoint(("best_mean", "coin")):
        return "score"
    return "draw" if bound_policy.is_random else "bound"
