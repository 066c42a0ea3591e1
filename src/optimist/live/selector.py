"""The next arm and its probability: from the agent, or from a ranking that gives the same."""

from collections.abc import Sequence

from optimist.live.ranking import Ranking, can_rank
from optimist.live.scan import Scan
from optimist.live.state import State
from optimist.maths import keys
from optimist.policies import exploration
from optimist.policies.bound_policy import BoundPolicy


def bind_to_active_arms(state: State) -> BoundPolicy:
    return state.policy.bind(state.settings.get_problem_spec(sum(state.active)))


class ArmSelector:
    def __init__(self, state: State) -> None:
        self._state, self._floor = state, state.settings.floor
        self._stream_key = keys.derive_stream_key(state.settings.seed, 0, keys.CHOICES)
        self._ranking: Ranking | None = None

    def get_round_key(self) -> int:
        """Return the PRNG key of the next round."""
        return keys.branch(
            self._stream_key, self._state.record_count + self._state.warm_start_pulls
        )

    def select_arm(self, among: Sequence[int] | None) -> tuple[int, float | None]:
        """Choose one of the active arms, or of the sorted list `among`."""
        state = self._state
        try:
            if state.needs_rebuild or state.added_arm_count:
                self._rebuild_caches()
            ranking = self._ranking
            if ranking is None or among is not None:
                return self._scan.select_arm(among, self.get_round_key())
            if self._floor:
                return self._select_with_floor(ranking)
            if ranking.is_leader_certain():
                return ranking.leader, 1.0
            leaders = ranking.find_leaders()
            tie_count = len(leaders)
            rank = (
                exploration.draw_tie_rank(self.get_round_key(), tie_count) if tie_count > 1 else 0
            )
            arm = leaders[rank]
            if arm != ranking.leader:
                ranking.set_leader(arm)
            return arm, 1 / tie_count
        except BaseException as error:
            state.needs_rebuild = True  # the caches may be half updated
            if isinstance(error, ArithmeticError | ValueError):
                raise state.bound_policy.make_formula_error(error) from error
            raise

    def _select_with_floor(self, ranking: Ranking) -> tuple[int, float]:
        key, arms, leaders = self.get_round_key(), self._scan.active_arms, ranking.find_leaders()
        pool = arms if exploration.is_floor_round(key, self._floor, len(arms)) else leaders
        arm = pool[exploration.draw_tie_rank(key, len(pool))]
        probability = 1 / len(leaders) if arm in leaders else 0.0
        if arm != ranking.leader:
            ranking.set_leader(arm)
        return arm, exploration.apply_floor(probability, self._floor, len(arms))

    def _rebuild_caches(self) -> None:
        state = self._state
        bound_policy = bind_to_active_arms(state)
        if self._ranking is not None and not state.needs_rebuild:
            self._ranking.add_arms(range(len(state.arms))[-state.added_arm_count :], bound_policy)
        else:
            self._ranking = Ranking(state, bound_policy) if can_rank(bound_policy) else None
        self._scan = Scan(state, bound_policy)
        state.needs_rebuild, state.added_arm_count = False, 0
