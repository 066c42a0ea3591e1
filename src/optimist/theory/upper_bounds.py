"""Finite-time upper bounds on expected regret, each only where its conditions hold.

A theorem's function takes the instance, the horizon `n`, `scale` (the reward difference that the
policy treats as 1), and the policy's parameters. docs/bounds.md states each theorem.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from math import e, exp, expm1, isfinite, log, pi, sqrt
from typing import NamedTuple

import numpy as np

from optimist.environments.arms.families import Bernoulli, Exponential, Normal, Poisson
from optimist.policies.catalogue import CATALOGUE
from optimist.policies.policy import Policy
from optimist.theory.conditions import InapplicableTheoremError, require_condition
from optimist.theory.instance import FloatArray, StationaryInstance
from optimist.theory.reward_models import BERNOULLI, EXPONENTIAL, NORMAL, POISSON

_ROUNDING_FACTOR = 1 - 1e-12
"""Multiplies one side of a comparison, so that rounding error cannot decide an exact equality."""


class UpperBound(NamedTuple):
    theorem: str
    regret: float
    expected_pulls: FloatArray
    """The bound for each suboptimal arm."""
    gap_free_regret: float | None = None
    """A bound on regret that does not grow as the gaps shrink."""


class _EffectiveParameter(NamedTuple):
    """A policy parameter, converted to a scale that equals the width of the reward range."""

    value: float
    description: str
    """A clause such as "rho is 1", for the reason that a theorem does not apply."""


class _DivergenceTerms(NamedTuple):
    """The terms of the KL-UCB bound, for each suboptimal arm."""

    divergence: FloatArray
    """From the arm's mean to the best mean."""
    derivative: FloatArray
    """Of `divergence`, with respect to the arm's mean."""
    max_variance: FloatArray | float
    """The family's largest variance between the two means."""


def compute_upper_bound(instance: StationaryInstance, policy: Policy, horizon: int) -> UpperBound:
    """Return the bound for `policy` after `horizon` rounds, or raise `InapplicableTheoremError`."""
    theorem = _THEOREM_BY_FUNCTION.get(policy.function)
    if theorem is None:
        raise InapplicableTheoremError("Optimist knows no finite-time theorem for it")
    for option in ("discount", "window"):
        require_condition(option not in policy.given, f"its theorem does not allow a {option}")
    scale = abs(policy.bind(instance.problem_spec).reward_transform.step)
    parameters = {name: policy.parameters[name] for name in policy.defaults}
    with suppress(ArithmeticError), np.errstate(all="ignore"):
        bound = theorem(instance, horizon, scale, **parameters)
        if isfinite(bound.regret):
            return bound
    raise InapplicableTheoremError("its bound is too large to compute")


def _make_gap_dependent_bound(
    theorem: str,
    instance: StationaryInstance,
    n: int,
    coefficient: FloatArray | float,
    constant: float,
) -> UpperBound:
    """Return the bounds that follow from E[N] <= coefficient / gap^2 + constant.

    Arms with gaps below any d add at most n d to the regret in total. Minimising over d gives the
    gap-free bound.
    """
    gaps = instance.gaps
    pulls = coefficient / gaps**2 + constant
    coefficient_sum = float(np.broadcast_to(coefficient, gaps.shape).sum())
    gap_free_regret = 2 * sqrt(n * coefficient_sum) + float((constant * gaps).sum())
    return UpperBound(theorem, float(pulls @ gaps), pulls, gap_free_regret)


def _make_gap_free_bound(theorem: str, instance: StationaryInstance, regret: float) -> UpperBound:
    return UpperBound(theorem, regret, regret / instance.gaps, regret)


def _rescale_parameter(
    instance: StationaryInstance, name: str, value: float, scale: float
) -> _EffectiveParameter:
    width = instance.hoeffding_width
    require_condition(isfinite(width), "its theorem needs bounded or normal rewards")
    effective_value = value * scale / width
    suffix = "" if scale == width else " once scale is set against the rewards' range"
    return _EffectiveParameter(effective_value, f"{name} is {effective_value:.4g}{suffix}")


def _compute_ucb_bound(
    instance: StationaryInstance, n: int, scale: float, rho: float, delta: str | float
) -> UpperBound:
    effective_rho, description = _rescale_parameter(instance, "rho", rho, scale)
    if delta == "1/t":
        require_condition(effective_rho > 1, f"its theorem needs rho above 1, and {description}")
        return _compute_anytime_bound(instance, n, effective_rho)
    level = -log(delta) if isinstance(delta, float) else log(n) * (1 if delta == "1/n" else 2)
    require_condition(
        effective_rho**2 * level >= 2 * log(n) * _ROUNDING_FACTOR,
        "its theorem needs delta^(rho^2) <= 1/n^2, as with delta=1/n^2 and rho=1, and "
        f"{description} with delta={delta}",
    )
    coefficient = 2 * (rho * scale) ** 2 * level
    constant = 1 + instance.problem_spec.arm_count
    return _make_gap_dependent_bound("Hoeffding, union bound", instance, n, coefficient, constant)


def _compute_anytime_bound(instance: StationaryInstance, n: int, rho: float) -> UpperBound:
    """Return the bound for UCB with delta = 1/t, where `rho` is already rescaled."""
    coefficient = 2 * (rho * instance.hoeffding_width) ** 2 * log(n)
    if rho**2 * _ROUNDING_FACTOR > 2:
        theorem, constant = "Bubeck, Cesa-Bianchi 2012", 1 + 2 / (rho**2 - 2)
    else:
        theorem = "Hoeffding, peeling"
        constant = 1 + 4 / log((rho**2 + 1) / 2) * ((rho**2 + 1) / (rho**2 - 1)) ** 2
    return _make_gap_dependent_bound(theorem, instance, n, coefficient, constant)


def _compute_ucb1_bound(
    instance: StationaryInstance, n: int, scale: float, beta: float
) -> UpperBound:
    effective_beta, description = _rescale_parameter(instance, "beta", beta, scale)
    if beta == 1 and effective_beta >= 1:
        coefficient, constant = 8 * scale**2 * log(n), 1 + pi**2 / 3
        return _make_gap_dependent_bound("Auer et al. 2002", instance, n, coefficient, constant)
    require_condition(effective_beta > 0.5, f"its theorem needs beta above 0.5, and {description}")
    return _compute_anytime_bound(instance, n, 2 * effective_beta)


def _compute_ucb1_normal_bound(instance: StationaryInstance, n: int, scale: float) -> UpperBound:
    require_condition(instance.has_only_family(Normal), "its theorem needs normal rewards")
    coefficient, constant = 256 * instance.variances * log(n), 1 + pi**2 / 2 + 8 * log(n)
    return _make_gap_dependent_bound("Auer et al. 2002", instance, n, coefficient, constant)


def _compute_ucb_v_bound(
    instance: StationaryInstance, n: int, scale: float, zeta: float, c: float
) -> UpperBound:
    require_condition(instance.problem_spec.is_bounded, "its theorem needs bounded rewards")
    effective_c, description = _rescale_parameter(instance, "c", c, scale)
    require_condition(
        zeta > 1 and effective_c >= 1,
        "its theorem needs zeta above 1 and c at least 1, "
        f"but zeta is {zeta:.4g} and {description}",
    )
    # `failure_rounds` bounds the expected number of rounds in which the best arm's index lies
    # below its mean: the integral over t of 2 (ln t / ln peeling_ratio + 1) t^-(1 + power).
    peeling_ratio, power = (zeta + 1) / 2, (zeta - 1) / (zeta + 1)
    exponent = power * log(n)
    failure_rounds = (
        2 * (-expm1(-exponent) - exponent * exp(-exponent)) / (log(peeling_ratio) * power**2)
    )
    failure_rounds -= 2 * expm1(-exponent) / power
    range_term = (1 / 3 + 3 * effective_c / 4) * instance.hoeffding_width
    coefficient = 8 * zeta * (instance.variances + range_term * instance.gaps) * log(n)
    constant = 5 + failure_rounds
    return _make_gap_dependent_bound("Bernstein, peeling", instance, n, coefficient, constant)


def _compute_moss_bound(instance: StationaryInstance, n: int, scale: float) -> UpperBound:
    require_condition(
        _rescale_parameter(instance, "scale", 1, scale).value >= 1,
        f"its theorem needs a scale of at least {instance.hoeffding_width:.4g}",
    )
    regret = 39 / 2 * scale * sqrt(instance.problem_spec.arm_count * n) + float(instance.gaps.sum())
    return _make_gap_free_bound("Lattimore, Szepesvari 2020", instance, regret)


def _compute_exp3_bound(instance: StationaryInstance, n: int, scale: float) -> UpperBound:
    arm_count = instance.problem_spec.arm_count
    regret = scale * sqrt(2 * n * arm_count * log(arm_count))
    return _make_gap_free_bound("Bubeck, Cesa-Bianchi 2012", instance, regret)


def _compute_tsallis_inf_bound(instance: StationaryInstance, n: int, scale: float) -> UpperBound:
    regret = scale * (4 * sqrt(instance.problem_spec.arm_count * n) + 1)
    return _make_gap_free_bound("Zimmert, Seldin 2021", instance, regret)


def _compute_kl_ucb_bound(
    instance: StationaryInstance, n: int, scale: float, family: str, c: float
) -> UpperBound:
    require_condition(c == 3, f"its theorem needs c=3, and c is {c:g}")
    require_condition(n >= 3, "its theorem needs at least 3 rounds")
    d, derivative, variance = _compute_divergence_terms(instance, scale, family)
    pulls = (
        log(n) / d
        + 2 * np.sqrt(2 * pi * variance * derivative**2 / d**3) * sqrt(log(n) + 3 * log(log(n)))
        + (4 * e + 3 / d) * log(log(n))
        + 8 * variance * (derivative / d) ** 2
        + 6
    )
    return UpperBound("Cappe et al. 2013", float(pulls @ instance.gaps), pulls)


def _compute_divergence_terms(
    instance: StationaryInstance, scale: float, family: str
) -> _DivergenceTerms:
    p, q, problem_spec = instance.means, instance.best_mean, instance.problem_spec
    variance: FloatArray | float
    if family == "bernoulli":
        worst_reward = problem_spec.high if problem_spec.minimize else problem_spec.low
        model, p, q = BERNOULLI, np.abs(p - worst_reward) / scale, abs(q - worst_reward) / scale
        require_condition(
            q < 1 and p.all(), "its theorem needs every mean strictly inside the reward range"
        )
        derivative, nearest_to_half = np.log(p / q * (1 - q) / (1 - p)), np.clip(0.5, p, q)
        is_binary = instance.has_only_family(Bernoulli) and scale == 1
        variance = nearest_to_half * (1 - nearest_to_half) if is_binary else 0.25
    elif family == "normal":
        require_condition(
            2 * scale >= instance.hoeffding_width * _ROUNDING_FACTOR,
            "its theorem needs bounded or normal rewards, and a scale of at least their deviation",
        )
        model, p, q = NORMAL, p / scale, q / scale
        derivative, variance = p - q, 1.0
    elif family == "poisson":
        require_condition(
            instance.has_only_family(Poisson) and scale == 1,
            "its theorem needs unscaled Poisson rewards",
        )
        require_condition(q and p.all(), "its theorem needs every mean above 0")
        model, derivative, variance = POISSON, np.log(p / q), np.maximum(p, q)
    else:
        require_condition(
            instance.has_only_family(Exponential), "its theorem needs exponential rewards"
        )
        model, derivative, variance = EXPONENTIAL, 1 / q - 1 / p, np.maximum(p, q) ** 2
    divergence = np.array([model.divergence(mean, q) for mean in p.tolist()])
    return _DivergenceTerms(divergence, derivative, variance)


_THEOREM_BY_FUNCTION: Mapping[object, Callable[..., UpperBound]] = frozendict(
    {
        CATALOGUE["ucb"].function: _compute_ucb_bound,
        CATALOGUE["ucb1"].function: _compute_ucb1_bound,
        CATALOGUE["ucb1-normal"].function: _compute_ucb1_normal_bound,
        CATALOGUE["ucb-v"].function: _compute_ucb_v_bound,
        CATALOGUE["kl-ucb"].function: _compute_kl_ucb_bound,
        CATALOGUE["moss"].function: _compute_moss_bound,
        CATALOGUE["exp3"].function: _compute_exp3_bound,
        CATALOGUE["tsallis-inf"].function: _compute_tsallis_inf_bound,
    }
)
"""Keyed by the policy's function, because a user's policy may have the name of a built-in one."""
