"""Where a bandit stands: each arm's figures, and whether a winner is established."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from math import inf, isfinite, nan
from typing import Any, NamedTuple

from optimist.inference.evidence import Evidence, assess_evidence
from optimist.inference.verdicts import find_winner
from optimist.live.names import Arm
from optimist.live.scan import Scan
from optimist.live.selector import bind_to_active_arms
from optimist.live.settings import Settings
from optimist.live.state import State
from optimist.maths import arm_stats
from optimist.maths.arm_stats import ArmStatistics
from optimist.policies.formula import is_forced
from optimist.policies.recommendation import recommend_arm
from optimist.report.base_result import BaseResult


class ArmStatus(NamedTuple):
    arm: Arm
    active: bool
    pulls: int
    """Settled pulls: those with a reward, and those that expired without one."""
    mean: float
    """Of the settled pulls; NaN before the first."""
    pending: int
    expired: int
    index: float  # type: ignore[assignment]
    """What the policy ranks by, or its probability of choosing the arm.

    Infinite for an arm that must be tried; NaN for a retired one.
    """
    lower: float
    upper: float


@dataclass(frozen=True, repr=False)
class Status(BaseResult):
    view = "live"

    name: str
    settings: Settings
    confidence: float
    arms: dict[Arm, ArmStatus]
    best_arm: Arm
    winner: Arm | None
    """The active arm whose interval is clear of all the others'."""

    @property
    def pulls(self) -> int:
        return sum(arm.pulls for arm in self.arms.values())

    @property
    def pending(self) -> int:
        return sum(arm.pending for arm in self.arms.values())

    def to_rows(self) -> list[dict[str, Any]]:
        return [arm._asdict() for arm in self.arms.values()]

    def get_most_played(self, limit: int | None) -> list[ArmStatus]:
        """Return the `limit` most played arms, in the bandit's order."""
        arms = list(self.arms.values())
        if limit is None or len(arms) <= limit:
            return arms
        names = {row.arm for row in nlargest(limit, arms, lambda row: row.pulls + row.pending)}
        return [row for row in arms if row.arm in names]

    def to_dict(self, limit: int | None = None) -> dict[str, Any]:
        return {
            "name": self.name,
            **self.settings.to_dict(),
            "confidence": self.confidence,
            "pulls": self.pulls,
            "pending": self.pending,
            "best_arm": self.best_arm,
            "winner": self.winner,
            "arm_count": len(self.arms),
            "arms": [arm._asdict() for arm in self.get_most_played(limit)],
        }


def find_best_arm(state: State) -> Arm:
    arms, (imputed_reward, _) = state.get_active_arms(), state.get_imputed_reward_and_spread()
    settled = _add_expired(state, state.statistics)
    statistics = _add_rewards(settled, state.get_pending_counts(), imputed_reward)
    return state.arms[arms[recommend_arm([statistics[arm] for arm in arms])]]


def compute_status(state: State, name: str, key: int, confidence: float) -> Status:
    settled, pending_counts = _add_expired(state, state.statistics), state.get_pending_counts()
    lower, upper = _compute_intervals(state, settled, pending_counts, confidence)
    active_arms, denormalize = state.get_active_arms(), state.reward_transform.denormalize
    indices = dict(zip(active_arms, _compute_indices(state, key), strict=True))
    arms = {}
    for arm, arm_name in enumerate(state.arms):
        pulls = round(settled[arm][arm_stats.PULLS])
        arms[arm_name] = ArmStatus(
            arm_name,
            state.active[arm],
            pulls,
            denormalize(arm_stats.get_mean(settled[arm])) if pulls else nan,
            pending_counts[arm],
            state.expired_counts[arm],
            indices.get(arm, nan),
            *sorted((denormalize(lower[arm]), denormalize(upper[arm]))),
        )
    index = find_winner([lower[arm] for arm in active_arms], [upper[arm] for arm in active_arms])
    winner = None if index is None else state.arms[active_arms[index]]
    best_arm = find_best_arm(state) if winner is None else winner
    return Status(name, state.settings, float(confidence), arms, best_arm, winner)


def _compute_indices(state: State, key: int) -> list[float]:
    bound_policy = bind_to_active_arms(state)
    try:
        scores = Scan(state, bound_policy).compute_scores(key)
    except (ArithmeticError, ValueError) as error:
        raise bound_policy.make_formula_error(error) from error
    if bound_policy.agent.algorithm.yields_probabilities:
        return scores
    return [
        state.reward_transform.denormalize(inf if is_forced(score) else score) for score in scores
    ]


def _compute_intervals(
    state: State, settled: list[ArmStatistics], pending_counts: list[int], confidence: float
) -> tuple[list[float], list[float]]:
    """Return bounds on each arm's normalized mean that hold whatever the pending rewards are.

    The rewards that have arrived are a biased sample, since good ones may arrive sooner. So the
    lower bound takes every pending reward as the worst, and the upper bound as the best. Final
    records are an unbiased sample, and narrow the interval when most decisions get no reward.
    """
    low, high = sorted(map(state.reward_transform.normalize, state.settings.reward_range))

    def assess_statistics(statistics: Sequence[ArmStatistics]) -> Evidence:
        return assess_evidence(statistics, low, high, confidence)

    if not any(pending_counts):
        evidence = assess_statistics(settled)
        return evidence.lower, evidence.upper
    extremes = filter(isfinite, (state.min_reward, state.max_reward))
    plausible_rewards = [state.get_zero_reward(), state.get_default_reward(), *extremes]
    worst_reward = low if low > -inf else min(plausible_rewards)
    best_reward = high if high < inf else max(plausible_rewards)
    lower = assess_statistics(_add_rewards(settled, pending_counts, worst_reward)).lower
    upper = assess_statistics(_add_rewards(settled, pending_counts, best_reward)).upper
    if state.finalized_count or state.warm_start_pulls:
        final = assess_statistics(_add_expired(state, state.final_statistics))
        for arm, (final_lower, final_upper) in enumerate(
            zip(final.lower, final.upper, strict=True)
        ):
            if final_lower <= upper[arm] and lower[arm] <= final_upper:  # else the mean has moved
                lower[arm], upper[arm] = max(lower[arm], final_lower), min(upper[arm], final_upper)
    return lower, upper


def _add_expired(state: State, statistics: Iterable[ArmStatistics]) -> list[ArmStatistics]:
    return _add_rewards(statistics, state.expired_counts, state.get_default_reward())


def _add_rewards(
    statistics: Iterable[ArmStatistics], counts: list[int], reward: float
) -> list[ArmStatistics]:
    """Return `statistics` with `counts[arm]` more of `reward`. The original is not changed."""
    result = list(statistics)
    for arm, count in enumerate(counts):
        if count:
            result[arm] = list(result[arm])
            arm_stats.add_reward(result[arm], reward, count)
    return result
