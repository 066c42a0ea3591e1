"""Finds the highest of many monotone indices without scoring every arm.

An arm's index at a later round is an upper bound on it until then, so only arms whose bound
reaches the leader's index need a score. The cost of a decision hardly grows with the arm count.

Arms with equal moments share one bound, since thousands may. Each bound has its own expiry round.
A bound that keeps being reached without effect is lowered, by bringing its expiry nearer; one that
expires is renewed for longer.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import chain, count
from math import inf, sqrt
from typing import Any

from optimist.checks import MAX_ARMS
from optimist.live.state import State
from optimist.maths.arm_stats import PULLS, get_mean, get_variance
from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.formula import is_forced
from optimist.policies.monotone import get_prior_allowance
from optimist.policies.pending import compute_moments

type _Moments = tuple[float, float, float]
"""An arm's mean, pulls and variance, as the formula sees them."""
type _Group = list[Any]
"""Arms with equal moments. A list, so that groups sort by bound and then by serial number in C."""

_BOUND, _SERIAL, _MOMENTS, _ARMS, _EXPIRY, _SPAN, _SCORE_COUNT = range(7)
_CONSTANT = -1.0
"""As the pulls of a group whose index can no longer change. Its mean is then that index."""
_LAST_ROUND = 2.0**53
_MIN_SPAN = 16.0
_SCORES_BEFORE_LOWERING = 2


def can_rank(bound_policy: BoundPolicy) -> bool:
    return bound_policy.monotone and "best_mean" not in bound_policy.inputs


class Ranking:
    """Rivals sorted by their bounds. The leader is kept apart, since it changes in most rounds."""

    def __init__(self, state: State, bound_policy: BoundPolicy) -> None:
        self._state, self._bound_policy = state, bound_policy
        self._score, self._parameters = bound_policy.score, bound_policy.parameters
        self._uses_variance = "variance" in bound_policy.inputs
        self._uses_time = "t" in bound_policy.inputs
        self._imputed_reward, self._spread = state.get_imputed_reward_and_spread()
        self.leader = state.active.index(True)
        self._certain_until, self._min_mean = 0, 0.0
        self._rank_all_arms(float(state.record_count + state.warm_start_pulls))

    def is_leader_certain(self) -> bool:
        """Return whether the leader is known to be alone at the top, without a score."""
        state = self._state
        if state.record_count > self._certain_until or len(state.changed_arms) != 1:
            return False
        pulls, origin, total, _ = state.statistics[self.leader]
        pending = state.unrewarded_counts[self.leader]
        total += origin * pulls + pending * self._imputed_reward
        return total > self._min_mean * (pulls + pending)  # type: ignore[no-any-return]

    def find_leaders(self) -> Sequence[int]:
        """Return the arms with the highest index, in order."""
        state, leader = self._state, self.leader
        t = float(state.record_count + state.warm_start_pulls)
        self._certain_until = 0
        if state.reward_delays is not None:
            self._update_imputed_reward(t)
        if t > self._next_expiry:
            self._renew_expired_bounds(t)
        changed_arms = state.changed_arms
        changed_arms.discard(leader)
        if changed_arms:
            self._rank_changed_arms(t)

        mean, pulls, variance = self._get_moments(leader)
        index = self._score(mean, pulls, variance, t, 0.0, self._spread, 0, 0, self._parameters)
        lead = index - self._rivals[-1][_BOUND]
        if not lead > 0:
            if index != index:
                raise self._bound_policy.make_nan_error()
            return self._score_rivals(index, t)
        # Each pull shrinks the bonus by about bonus / (2 pulls). The bonus may use up a third of
        # the lead, and the mean half.
        if lead * pulls > 8 * (index - mean) > 0 and state.reward_delays is None:
            round_count = min(pulls, self._next_expiry - t, 0.6 * lead * pulls / (index - mean))
            min_mean = max(self._imputed_reward, mean - lead / 2)
            self._skip_scoring(t, pulls, int(round_count), min_mean)
        return (leader,)

    def set_leader(self, arm: int) -> None:
        self._remove_rival(arm)
        self._state.changed_arms.add(self.leader)
        self.leader, self._certain_until = arm, 0

    def add_arms(self, arms: range, bound_policy: BoundPolicy) -> None:
        """Rank new arms. More arms never raise an index, so the existing bounds still hold."""
        self._bound_policy, self._parameters = bound_policy, bound_policy.parameters
        self._certain_until = 0
        self._state.changed_arms.update(arms)
        if not self._uses_time and "arms" in bound_policy.inputs:  # these bounds are the indices
            self._state.changed_arms.update(self._group_by_arm)

    def _skip_scoring(self, t: float, pulls: float, round_count: int, min_mean: float) -> None:
        """Skip scoring for `round_count` rounds, while the leader's mean exceeds `min_mean`."""
        statistics, later_pulls = self._state.statistics[self.leader], pulls + round_count
        mean, variance = min_mean, 0.0
        if self._uses_variance:
            variance = get_variance(statistics) * statistics[PULLS] / later_pulls
        if self._bound_policy.rewards == "unit":
            mean = max(0.0, min_mean - get_prior_allowance(pulls, later_pulls))
        if self._compute_index((mean, later_pulls, variance), t) > self._rivals[-1][_BOUND]:
            self._certain_until, self._min_mean = self._state.record_count + round_count, min_mean

    def _update_imputed_reward(self, t: float) -> None:
        """Bounds are void once the imputed reward or the spread that they assume changes."""
        state, imputed_reward, spread = self._state, self._imputed_reward, self._spread
        self._imputed_reward, self._spread = state.get_imputed_reward_and_spread()
        if self._spread != spread and "spread" in self._bound_policy.inputs:
            self._rank_all_arms(t)
        elif self._imputed_reward != imputed_reward:
            counts = enumerate(state.unrewarded_counts)
            state.changed_arms.update(arm for arm, unrewarded_count in counts if unrewarded_count)

    def _get_moments(self, arm: int) -> _Moments:
        statistics, pending = self._state.statistics[arm], self._state.unrewarded_counts[arm]
        if self._uses_variance:
            return compute_moments(statistics, pending, self._imputed_reward)
        if pending:  # a variance of 0 lets more arms share a group
            return *compute_moments(statistics, pending, self._imputed_reward)[:2], 0.0
        return get_mean(statistics), statistics[PULLS], 0.0

    def _compute_index(self, moments: _Moments, t: float) -> float:
        mean, pulls, variance = moments
        index = self._score(mean, pulls, variance, t, 0.0, self._spread, 0, 0, self._parameters)
        if index != index:
            raise self._bound_policy.make_nan_error()
        return index

    def _score_rivals(self, max_index: float, t: float) -> Sequence[int]:
        """Return the arms with the highest index, when a bound reaches the leader's `max_index`."""
        tied_arms, often_scored = [[self.leader]], []
        for group in reversed(self._rivals):
            index, _, moments, arms, _, _, score_count = group
            if index < max_index or not arms:
                break
            if moments[1] != _CONSTANT:
                index, group[_SCORE_COUNT] = self._compute_index(moments, t), score_count + 1
                if score_count >= _SCORES_BEFORE_LOWERING:
                    often_scored.append((index, group))
            if index > max_index:
                max_index, tied_arms = index, [arms]
            elif index == max_index:
                tied_arms.append(arms)
        for index, group in often_scored:
            if index < max_index <= group[_BOUND]:
                share_below_leader = (max_index - index) / (group[_BOUND] - index)
                span = max(_MIN_SPAN, 0.5 * share_below_leader * (group[_EXPIRY] - t))
                self._renew_bound(group, t, span)
        return (
            tied_arms[0] if len(tied_arms) == 1 else _merge_sorted(tied_arms, len(self._state.arms))
        )

    def _rank_all_arms(self, t: float) -> None:
        state, self._serials, self._next_expiry = self._state, count(), inf
        self._rivals: list[_Group] = [[-inf, -1, None, [], inf, inf, 0]]
        """In rising order, above a sentinel that has no arms."""
        self._expiries: list[tuple[float, int, _Group]] = [(inf, -1, self._rivals[0])]
        """A heap, in which an entry is void if its serial number is no longer the group's."""
        self._group_by_moments: dict[_Moments, _Group] = {}
        self._group_by_arm: dict[int, _Group] = {}
        for arm in state.get_active_arms():
            if arm != self.leader and (new_group := self._add_to_group(arm, t)):
                self._rivals.append(new_group)
        self._rivals.sort()
        state.changed_arms.clear()

    def _rank_changed_arms(self, t: float) -> None:
        state = self._state
        for arm in state.changed_arms:
            if arm in self._group_by_arm:
                self._remove_rival(arm)
            if state.active[arm] and (new_group := self._add_to_group(arm, t)):
                insort(self._rivals, new_group)
        state.changed_arms.clear()
        if len(self._expiries) > 2 * len(self._rivals) + 64:
            self._expiries = [entry for entry in self._expiries if entry[1] == entry[2][_SERIAL]]
            heapify(self._expiries)

    def _add_to_group(self, arm: int, t: float) -> _Group | None:
        """Add `arm` to the group of its moments. Return that group if it is new, for sorting."""
        moments = self._get_moments(arm)
        group, new_group = self._group_by_moments.get(moments), None
        if group is None:
            # In about this span, time raises an index by as much as one more pull lowers it.
            span = _MIN_SPAN + t / sqrt(4 + 4 * moments[1])
            bound = self._compute_index(moments, t + span)
            if self._is_index_constant(moments, bound, t):
                moments, span = (bound, _CONSTANT, 0.0), inf
                group = self._group_by_moments.get(moments)
        if group is None:
            new_group = group = [bound, next(self._serials), moments, [], t + span, span, 0]
            self._group_by_moments[moments] = group
            self._schedule_expiry(group)
        self._group_by_arm[arm] = group
        insort(self._group_by_arm[arm][_ARMS], arm)
        return new_group

    def _remove_rival(self, arm: int) -> None:
        group = self._group_by_arm.pop(arm)
        arms = group[_ARMS]
        del arms[bisect_left(arms, arm)]
        if not arms:
            del self._rivals[bisect_left(self._rivals, group)]
            del self._group_by_moments[group[_MOMENTS]]
            group[_SERIAL] = None

    def _renew_expired_bounds(self, t: float) -> None:
        while t > self._expiries[0][0]:
            _, serial, group = heappop(self._expiries)
            if serial != group[_SERIAL]:
                continue
            self._renew_bound(group, t, min(4 * group[_SPAN], t))
            if self._is_index_constant(group[_MOMENTS], group[_BOUND], t):
                arms = list(group[_ARMS])  # they now belong with the other arms at that index
                for arm in arms:
                    self._remove_rival(arm)
                self._state.changed_arms.update(arms)
        self._next_expiry = self._expiries[0][0]

    def _renew_bound(self, group: _Group, t: float, span: float) -> None:
        """Give `group` a bound for the next `span` rounds."""
        del self._rivals[bisect_left(self._rivals, group)]
        group[_BOUND] = self._compute_index(group[_MOMENTS], t + span)
        group[_SERIAL], group[_EXPIRY:] = next(self._serials), (t + span, span, 0)
        insort(self._rivals, group)
        self._schedule_expiry(group)

    def _schedule_expiry(self, group: _Group) -> None:
        heappush(self._expiries, (group[_EXPIRY], group[_SERIAL], group))
        self._next_expiry = self._expiries[0][0]

    def _is_index_constant(self, moments: _Moments, bound: float, t: float) -> bool:
        """Return whether an index can no longer change. Many forced or capped indices may tie."""
        if not self._uses_time:
            return True
        if bound != 1 and not is_forced(bound):
            return False
        with_most_arms = float(MAX_ARMS), *self._parameters[1:]  # where the index is lowest
        min_index = self._score(*moments, t, 0.0, self._spread, 0, 0, with_most_arms)
        return min_index == self._compute_index(moments, _LAST_ROUND)


def _merge_sorted(lists: list[list[int]], arm_count: int) -> Sequence[int]:
    is_short = sum(map(len, lists)) <= 100
    return sorted(chain(*lists)) if is_short else _MergedLists(lists, arm_count)


class _MergedLists(Sequence[int]):
    """Several sorted lists of arms as one, without the cost of merging them."""

    def __init__(self, lists: list[list[int]], arm_count: int) -> None:
        self._lists, self._arm_count = lists, arm_count

    def __len__(self) -> int:
        return sum(map(len, self._lists))

    def __contains__(self, arm: Any) -> bool:
        return self._count_up_to(arm) > self._count_up_to(arm - 1)

    def __getitem__(self, rank: Any) -> Any:
        *others, longest = sorted(self._lists, key=len)
        other_count = sum(map(len, others))
        if other_count > 100 + 20 * len(others):
            return bisect_right(range(self._arm_count), rank, key=self._count_up_to)
        skipped_count = max(0, rank - other_count)  # these precede it, wherever the others fall
        return sorted(chain(longest[skipped_count : rank + 1], *others))[rank - skipped_count]

    def _count_up_to(self, arm: int) -> int:
        return sum([bisect_right(arms, arm) for arms in self._lists])
