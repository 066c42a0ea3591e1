"""A bandit's settings, declared once for Python, the command line, HTTP and stored data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple, Self

from optimist import checks
from optimist.errors import OptimistError
from optimist.files import to_json_types
from optimist.live.names import parse_list
from optimist.storage.errors import Conflict
lazy from optimist.policies.catalogue import CATALOGUE, resolve_policy
lazy from optimist.policies.policy import Policy
lazy from optimist.policies.problem_spec import ProblemSpec, parse_floor

DEFAULT_POLICY = "auto"
MAX_REWARD, MIN_SCALE = 1e100, 1e-30
"""Within these, sums of squared normalized rewards cannot overflow."""
MAX_BATCH = 100_000

_SECONDS_PER_UNIT = frozendict(s=1, m=60, h=3_600, d=86_400)


def _parse_range(name: str, value: Any) -> tuple[float, float]:
    """Parse a reward range of which either end, or both, may be open."""
    if value is None or (isinstance(value, str) and value.lower() == "none"):
        return -inf, inf
    ends = value.split(",") if isinstance(value, str) else parse_list(name, value)
    if len(ends) == 2:
        is_low_open = str(ends[0]).strip() in ("None", "-inf", "")
        is_high_open = str(ends[1]).strip() in ("None", "inf", "")
        value = -MAX_REWARD if is_low_open else ends[0], MAX_REWARD if is_high_open else ends[1]
    low, high = checks.parse_reward_range(value)
    if not MIN_SCALE <= high - low < inf or max(low, -high) >= MAX_REWARD:
        raise OptimistError(f"{name} is too extreme to compute with: {low:g} to {high:g}.")
    return low if low > -MAX_REWARD else -inf, high if high < MAX_REWARD else inf


def _parse_duration(name: str, value: Any) -> float:
    """Return seconds, from a number, a `timedelta` or text such as `36h`."""
    if hasattr(value, "total_seconds"):
        value = value.total_seconds()
    if isinstance(value, str) and value[-1:] in _SECONDS_PER_UNIT:
        value = checks.parse_positive(name, value[:-1]) * _SECONDS_PER_UNIT[value[-1]]
    return checks.parse_positive(name, value)


def _allow_none(parse: Callable[[str, Any], object]) -> Callable[[str, Any], object]:
    return lambda name, value: None if value is None else parse(name, value)


class SettingDeclaration(NamedTuple):
    default: object
    parse: Callable[[str, Any], Any]
    """Takes the setting's name and a value; returns the valid value, or raises."""
    json_type: object
    metavar: str
    description: str


DECLARATIONS = frozendict(
    reward_range=SettingDeclaration(
        [0, 1],
        _parse_range,
        list[float | None] | None,
        "LOW,HIGH",
        "The lowest and highest reward; 0,1 by default. It, or either end, may be none.",
    ),
    minimize=SettingDeclaration(False, checks.parse_flag, bool, "", "Lower rewards are better."),
    horizon=SettingDeclaration(
        None, _allow_none(checks.parse_count), int | None, "N", "The number of decisions, if known."
    ),
    floor=SettingDeclaration(
        0,
        lambda _, value: parse_floor(value),
        float,
        "SHARE",
        "The minimum probability of each arm in every decision.",
    ),
    expire_after=SettingDeclaration(
        "7d",
        _parse_duration,
        float | str,
        "TIME",
        "How long a decision waits for its reward: seconds, or such as 36h or 7d.",
    ),
    silence=SettingDeclaration(
        None,
        _allow_none(checks.parse_number),
        float | None,
        "REWARD",
        "The default reward, for a decision that never gets one.",
    ),
    seed=SettingDeclaration(
        None,
        lambda _, value: checks.parse_seed(value),
        int | None,
        "N",
        "Fixes the random choices; drawn if absent.",
    ),
)
"""By name, which is also the key in stored data."""


@dataclass(frozen=True)
class Settings:
    policy: str
    own_policy: bool
    """The policy is a custom function, which only the user's program can supply."""
    reward_range: tuple[float, float]
    minimize: bool
    horizon: int | None
    floor: float
    expire_after: float
    silence: float | None
    seed: int

    @classmethod
    def parse(cls, policy: Policy, values: Mapping[str, object]) -> Self:
        """Validate `values`. A setting that they lack takes its default."""
        checks.parse_number("scale", policy.parameters.get("scale", 1), MIN_SCALE, MAX_REWARD)
        parsed = {
            name: declaration.parse(name, values.get(name, declaration.default))
            for name, declaration in DECLARATIONS.items()
        }
        settings = cls(policy.spec, _is_custom(policy), **parsed)
        if settings.silence is not None:
            checks.parse_number("silence", settings.silence, *settings.reward_limits)
        return settings

    @property
    def reward_limits(self) -> tuple[float, float]:
        """`reward_range`, with finite ends."""
        low, high = self.reward_range
        return max(low, -MAX_REWARD), min(high, MAX_REWARD)

    def to_dict(self) -> dict[str, Any]:
        declared = {name: to_json_types(getattr(self, name)) for name in DECLARATIONS}
        return {"policy": self.policy, "own_policy": self.own_policy, **declared}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        spec, is_custom = stored["policy"], checks.parse_flag("own_policy", stored["own_policy"])
        if not isinstance(spec, str):
            raise OptimistError(f"policy must be text, not {spec!r}.")
        settings = cls.parse(resolve_policy(DEFAULT_POLICY if is_custom else spec), stored)
        return replace(settings, policy=spec, own_policy=is_custom)

    def get_problem_spec(self, arm_count: int) -> ProblemSpec:
        low, high = self.reward_range
        return ProblemSpec(arm_count, self.horizon, low, high, self.minimize, floor=self.floor)

    def check_same(self, name: str, policy: Policy | None, values: Mapping[str, object]) -> None:
        """Raise unless `policy` and `values`, given to reopen the bandit `name`, are its own."""
        if policy is not None and not self._has_policy(policy):
            raise _make_conflict(name, "policy", self.policy, policy.spec)
        for key, value in values.items():
            if (parsed := DECLARATIONS[key].parse(key, value)) != getattr(self, key):
                raise _make_conflict(name, key, getattr(self, key), parsed)

    def _has_policy(self, policy: Policy) -> bool:
        if _is_custom(policy) or self.own_policy:
            return _is_custom(policy) == self.own_policy and policy.spec == self.policy
        stored = resolve_policy(self.policy)
        return (stored.name, stored.parameters) == (policy.name, policy.parameters)


def _is_custom(policy: Policy) -> bool:
    builtin = CATALOGUE.get(policy.name)
    return builtin is None or builtin.function is not policy.function


def _make_conflict(name: str, key: str, stored: object, given: object) -> Conflict:
    return Conflict(
        f"The bandit {name!r} exists with {key} {stored}, not {given}. Give the same {key}, or use "
        "another name."
    )
