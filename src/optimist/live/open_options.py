"""From the arguments of `Bandit` to a state: a new one, or the one that a store already holds."""

from collections.abc import Mapping
from dataclasses import dataclass

from optimist.errors import OptimistError
from optimist.live.backends import StoreBackend
from optimist.live.names import Arm
from optimist.live.serialization import create_snapshot, encode_json
from optimist.live.settings import DEFAULT_POLICY, Settings
from optimist.live.state import State
from optimist.live.warm_start import WarmStart, apply_warm_start
from optimist.policies.catalogue import resolve_policy
from optimist.policies.policy import Policy
from optimist.storage.errors import Conflict, UnknownBandit
from optimist.storage.store import Store
from optimist.versioning import Document

_MAX_ARMS_SHOWN = 10


@dataclass(frozen=True)
class OpenOptions:
    """What the caller gave. The rest takes its default, or the stored value if there is one."""

    name: str
    arms: list[Arm] | None
    policy: Policy | None
    settings: Mapping[str, object]
    warm_start: WarmStart | None = None

    def create_state(self) -> State:
        if self.arms is None:
            raise OptimistError('A new bandit needs its arms, such as ["a", "b"].')
        policy = self.policy or resolve_policy(DEFAULT_POLICY)
        settings = Settings.parse(policy, self.settings)
        state = State(settings, policy, len(self.arms))
        state.add_arms(*self.arms)
        if self.warm_start is not None:
            apply_warm_start(state, self.warm_start)
        return state

    def create_empty_state(self, snapshot: Document) -> State:
        """Return a state with the settings of `snapshot`, ready to restore it."""
        settings = Settings.from_dict(snapshot["settings"])
        settings.check_same(self.name, self.policy, self.settings)
        policy = self.policy if settings.own_policy else resolve_policy(settings.policy)
        if policy is None:
            raise Conflict(
                f"The bandit {self.name!r} follows {settings.policy}, which is not a built-in "
                "policy. Open it in Python, and pass that policy."
            )
        return State(settings, policy, snapshot["state"]["first_arms"])

    def open_backend(self, store: Store) -> StoreBackend:
        """Open the bandit in `store`, after creating it if it is missing and has its arms."""
        try:
            backend = StoreBackend(store, self.name, self.create_empty_state)
        except UnknownBandit:
            if self.arms is None:
                raise
            store.create_bandit(self.name, encode_json(create_snapshot(self.create_state())))
            backend = StoreBackend(store, self.name, self.create_empty_state)
        self._check_same_arms(backend.tracker.state)
        self._check_same_warm_start(backend.tracker.state)
        return backend

    def _check_same_arms(self, state: State) -> None:
        if self.arms is None:
            return
        active_arms = [state.arms[arm] for arm in state.get_active_arms()]
        accepted_lists = state.arms[: state.initial_arm_count], active_arms, state.arms
        names = set(map(str, self.arms))
        if all(names != set(map(str, arms)) for arms in accepted_lists):
            shown = ", ".join(map(repr, active_arms[:_MAX_ARMS_SHOWN]))
            if len(active_arms) > _MAX_ARMS_SHOWN:
                shown += ", ..."
            raise Conflict(
                f"The bandit {self.name!r} exists with other arms: {shown}. Open it with those, "
                "then add or retire arms; or use another name."
            )

    def _check_same_warm_start(self, state: State) -> None:
        if self.warm_start is None:
            return
        fresh_state = State(state.settings, state.policy, state.initial_arm_count)
        fresh_state.add_arms(*state.arms)
        apply_warm_start(fresh_state, self.warm_start)
        if fresh_state.warm_start_pulls != state.warm_start_pulls:
            raise Conflict(
                f"The bandit {self.name!r} exists with a warm_start of {state.warm_start_pulls:,} "
                f"pulls, not {fresh_state.warm_start_pulls:,}. Leave it out, or use another name."
            )
