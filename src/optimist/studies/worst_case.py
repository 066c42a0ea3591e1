"""`worst_case`: the gap that maximises a policy's regret, and how that regret grows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import sqrt
from operator import itemgetter
from typing import Any

import numpy as np

from optimist import checks
from optimist.environments.problem import Problem
from optimist.policies.catalogue import Policies, resolve_policies
from optimist.policies.policy import Policy
from optimist.report.base_result import BaseResult
from optimist.simulation.experiment import MAX_RUNS
from optimist.simulation.simulate import simulate
from optimist.studies.seeds import derive_validation_seed
from optimist.theory.bounds_summary import compute_bounds

type _Measurement = dict[str, float]
"""A `gap`, with the `regret_mean` and `regret_se` measured at it."""

_HORIZON_RATIO = 4
_HORIZON_COUNT = 4
"""Growth is measured at up to this many horizons, each `_HORIZON_RATIO` times the previous one."""


@dataclass(frozen=True, repr=False, eq=False)
class WorstCase(BaseResult):
    view = "worst_case"

    settings: dict[str, Any]
    results: list[dict[str, Any]]
    """For each policy: the worst `gap`, its regret, the `search`, and the `growth` with horizon."""
    minimax_bound: float
    """A lower bound on every policy's worst-case regret with this number of arms."""

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {key: value for key, value in result.items() if not isinstance(value, list)}
            for result in self.results
        ]

    def to_dict(self) -> dict[str, Any]:
        return {"seed": self.settings["seed"], **vars(self)}


def make_means_with_gap(gap: float, arm_count: int) -> list[float]:
    """Return one best mean and equal others, centred on 1/2, where Bernoulli variance peaks."""
    return [0.5 + gap / 2] + [0.5 - gap / 2] * (arm_count - 1)


def worst_case(
    policies: Policies = "auto",
    horizon: int | float | str = 10_000,
    runs: int | float | str = 1_000,
    *,
    arm_count: int | str = 2,
    seed: int | str | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> WorstCase:
    """Search Bernoulli problems for the gap that maximises each policy's regret.

    The search uses a quarter of `runs` at each gap. The selected gap is then measured on `runs`
    independent runs, because the maximum of many noisy estimates is biased upward.

    Args:
        policies: Specs or policies, or a mapping from labels to them.
    """
    policy_by_label, horizon = resolve_policies(policies), checks.parse_count("horizon", horizon)
    arm_count = checks.parse_count("arm_count", arm_count, 2, checks.MAX_ARMS)
    run_count, seed = checks.parse_count("runs", runs, 1, MAX_RUNS), checks.parse_seed(seed)
    search_run_count = max(min(run_count, 64), run_count // 4)
    shorter_horizons = (horizon // _HORIZON_RATIO**i for i in range(_HORIZON_COUNT - 1, 0, -1))
    horizons = [n for n in shorter_horizons if n >= 10 * arm_count] + [horizon]

    def measure_regret(
        policy: Policy, round_count: int, run_count: int, seed: int, gap: float
    ) -> _Measurement:
        outcome = simulate(
            make_means_with_gap(gap, arm_count),
            policy,
            round_count,
            run_count,
            seed=seed,
            workers=workers,
            executor=executor,
            progress=progress,
        )[policy]
        return {"gap": gap, "regret_mean": outcome.regret_mean, "regret_se": outcome.regret_se}

    # Gap-free bounds increase with the gaps, so the bound for a gap of 1 holds for every gap.
    max_gap_problem = Problem(make_means_with_gap(1, arm_count))
    problem_spec = max_gap_problem.make_spec(horizon)
    for policy in policy_by_label.values():
        policy.bind(problem_spec)  # raises before any simulation if the policy is invalid here
    theory = compute_bounds(max_gap_problem, problem_spec, policy_by_label, horizon)
    results = []
    for label, policy in policy_by_label.items():
        growth = []
        for round_count in horizons:
            search = _search_gaps(
                partial(measure_regret, policy, round_count, search_run_count, seed),
                min_gap=sqrt(arm_count / round_count) / 4,
            )
            worst_measurement = measure_regret(
                policy,
                round_count,
                run_count,
                derive_validation_seed(seed),
                _find_worst_gap(search),
            )
            growth.append({"horizon": round_count, **worst_measurement})
        results.append(
            {
                "policy": label,
                **worst_measurement,
                "exponent": _fit_growth_exponent(growth),
                "upper_bound": theory["policies"][label]["gap_free_bound"],
                "growth": growth,
                "search": search,
            }
        )
    settings = {"arm_count": arm_count, "horizon": horizon, "runs": run_count, "seed": seed}
    return WorstCase(settings, results, theory["minimax"]["regret"])


def _find_worst_gap(measurements: list[_Measurement]) -> float:
    return max(measurements, key=itemgetter("regret_mean"))["gap"]


def _search_gaps(
    measure_regret: Callable[[float], _Measurement], min_gap: float
) -> list[_Measurement]:
    """Measure the gaps 1, 1/2, 1/4, ... down to `min_gap`, then refine around the maximum.

    The coarse pass covers the whole range because the regret may have several local maxima.
    """
    gaps = [0.5**halvings for halvings in range(64) if halvings < 2 or 0.5**halvings >= min_gap]
    measurements = [measure_regret(gap) for gap in gaps]
    for factor in (2**0.5, 2**0.25):
        worst_gap = _find_worst_gap(measurements)
        neighbours = (worst_gap / factor, worst_gap * factor)
        measurements += [measure_regret(gap) for gap in neighbours if gap < 1]
    return sorted(measurements, key=itemgetter("gap"))


def _fit_growth_exponent(growth: list[dict[str, float]]) -> float | None:
    """Return the slope of ln(regret) against ln(horizon), or None if it is undefined."""
    points = np.array([(point["horizon"], point["regret_mean"]) for point in growth])
    if len(points) < 2 or not points.all():
        return None
    log_horizons, log_regrets = np.log(points).T
    return float(np.polyfit(log_horizons, log_regrets, 1)[0])
