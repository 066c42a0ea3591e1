from math import log, sqrt
from typing import Any

from optimist import checks
from optimist.errors import OptimistError
from optimist.policies.decorators import family, policy
from optimist.policies.parameters import parse_non_negative
from optimist.policies.policy import Policy
from optimist.policies.problem_spec import ProblemSpec


@policy(rewards="bounded", monotone=True)
def _anytime(mean: float, error: float, t: float, rho: float = 1) -> float:
    return mean + rho * sqrt(log(t) / 2) * error


@policy(rewards="bounded", monotone=True)
def _known_horizon(
    mean: float, error: float, horizon: float, rho: float = 1, power: float = 1
) -> float:
    return mean + rho * sqrt(power * log(horizon) / 2) * error


@policy(rewards="bounded", monotone=True)
def _fixed(mean: float, error: float, rho: float = 1, delta: float = 0.01) -> float:
    return mean + rho * sqrt(-log(delta) / 2) * error


def _parse_delta(name: str, value: Any) -> str | float:
    if value in ("1/t", "1/n", "1/n^2"):
        return str(value)
    try:
        return checks.parse_probability(name, value)
    except OptimistError as error:
        raise OptimistError(f"{error} It may also be 1/t, 1/n or 1/n^2.") from None


@family(rho=parse_non_negative, delta=_parse_delta)
def ucb(problem_spec: ProblemSpec, rho: float = 1, delta: str | float = "1/t") -> Policy:
    """m + rho sqrt(ln(1/delta) / 2N)

    Hoeffding's bound (Lazaric 2017). delta is 1/t for the anytime form, 1/n or 1/n^2 for a known
    horizon n, or a number, which can drop the best arm for good.
    """
    if delta == "1/t":
        return _anytime(rho=rho)
    if isinstance(delta, str):
        return _known_horizon(rho=rho, power=1 if delta == "1/n" else 2)
    return _fixed(rho=rho, delta=delta)
