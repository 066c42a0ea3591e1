"""`tune`: sweep a policy's parameters, and select by mean regret or by tail risk."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optimist import checks
from optimist.environments.problem import ArmsLike, Problem, parse_horizon
from optimist.errors import OptimistError
from optimist.policies.catalogue import PolicyLike, resolve_policy
from optimist.policies.policy import Policy
from optimist.report.base_result import BaseResult
from optimist.simulation.outcome import Outcome
from optimist.simulation.result import Result
from optimist.simulation.simulate import simulate
from optimist.studies.abandonment import compute_best_arm_mask, estimate_abandoned_rate
from optimist.studies.objectives import Objective
from optimist.studies.seeds import derive_validation_seed

type GridLike = Mapping[str, Any] | Iterable[str] | str
type CandidateResult = dict[str, Any]
"""A candidate's `policy` spec, its `parameters` and its metrics, as in the JSON output."""

MAX_CANDIDATES = 2_000
_REPORTED_OBJECTIVES = tuple(map(Objective.from_name, ("mean", "var95", "cvar95")))


@dataclass(frozen=True, repr=False, eq=False)
class Tuning(BaseResult):
    view = "tuning"

    objective: Objective
    results: list[CandidateResult]
    """One for each candidate, in grid order. All were simulated on the same rewards."""
    winner: CandidateResult
    """The best candidate on independent runs, because selection biases its entry in `results`."""
    sweep: Result

    @property
    def best(self) -> dict[str, Any]:
        """The best values of the parameters, by name."""
        return dict(self.winner["parameters"])

    @property
    def policy(self) -> str:
        """The spec of the best candidate."""
        return str(self.winner["policy"])

    @property
    def seed(self) -> int:
        return self.sweep.seed

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "policy": candidate["policy"],
                **candidate["parameters"],
                **{key: value for key, value in candidate.items() if not isinstance(value, dict)},
            }
            for candidate in self.results
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "settings": self.sweep.settings,
            "objective": self.objective.name,
            "best": self.best,
            "winner": self.winner,
            "results": self.results,
        }


def tune(
    arms: ArmsLike,
    policy: PolicyLike,
    vary: GridLike,
    horizon: int | float | str | None = None,
    runs: int | float | str = 1_000,
    *,
    objective: str = "mean",
    seed: int | str | None = None,
    minimize: bool = False,
    reward_range: tuple[float, float] | str | None = None,
    delay: int | str = 0,
    batch: int | str = 1,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Tuning:
    """Simulate every combination of parameter values. Other arguments are as for `simulate`.

    Args:
        vary: The values of each parameter: a mapping such as `{"rho": [0.2, 1]}`, a string such as
            `"rho=0.2,1"`, or a list of such strings.
        objective: "mean", or "var95" or "cvar95" for the tail; any percentage may replace 95.
    """
    parsed_objective, grid = Objective.from_name(objective), _parse_grid(vary)
    candidates = _expand_grid(resolve_policy(policy), grid)
    horizon = parse_horizon(horizon, arms)
    problem = Problem(arms, horizon)
    simulate_policies = partial(
        simulate,
        problem.reward_table
        or problem.random
        or dict(zip(problem.names, problem.arms, strict=True)),
        horizon=horizon,
        runs=runs,
        minimize=minimize,
        reward_range=reward_range,
        delay=delay,
        batch=batch,
        workers=workers,
        executor=executor,
        progress=progress,
    )

    def evaluate_candidates(result: Result) -> list[CandidateResult]:
        best_arm_mask = compute_best_arm_mask(
            problem, result.seed, result.settings["runs"], result.settings["minimize"]
        )
        return [
            {
                "policy": spec,
                "parameters": {name: candidates[spec].given[name] for name in grid},
                **_compute_metrics(outcome, parsed_objective, best_arm_mask),
            }
            for spec, outcome in result.items()
        ]

    sweep = simulate_policies(list(candidates.values()), seed=seed)
    results = evaluate_candidates(sweep)
    best_policy = candidates[rank_candidates(results)[0]["policy"]]
    validation_seed = derive_validation_seed(sweep.seed)
    (winner,) = evaluate_candidates(simulate_policies(best_policy, seed=validation_seed))
    return Tuning(parsed_objective, results, {**winner, "seed": validation_seed}, sweep)


def rank_candidates(results: list[CandidateResult]) -> list[CandidateResult]:
    """Sort `results` by the objective, best first, breaking ties by mean regret."""
    return sorted(results, key=lambda candidate: (candidate["objective"], candidate["regret_mean"]))


def _parse_grid(vary: GridLike) -> dict[str, list[Any]]:
    if not isinstance(vary, Iterable):
        raise OptimistError(f"vary must be like {{'rho': [0.2, 1]}} or 'rho=0.2,1', not {vary!r}.")
    if isinstance(vary, Mapping):
        pairs = list(vary.items())
    else:
        assignments = [vary] if isinstance(vary, str) else vary
        pairs = ["".join(str(text).lower().split()).partition("=")[::2] for text in assignments]
    grid: dict[str, list[Any]] = {}
    for name, values in pairs:
        if name in grid:
            raise OptimistError(f"vary lists {name} twice. Give all its values in one entry.")
        if isinstance(values, str):
            values = filter(None, values.split(","))
        grid[str(name)] = list(values) if isinstance(values, Iterable) else [values]
    if not grid or not all(grid.values()):
        raise OptimistError(
            f"vary needs a parameter and its values, such as rho=0.2,0.5,1; got {vary!r}."
        )
    checks.parse_count(
        "The number of combinations", prod(map(len, grid.values())), 1, MAX_CANDIDATES
    )
    return grid


def _expand_grid(policy: Policy, grid: dict[str, list[Any]]) -> dict[str, Policy]:
    """Return `policy` with each combination of the values in `grid`, keyed by spec."""
    candidates = (
        policy(**dict(zip(grid, values, strict=True))) for values in product(*grid.values())
    )
    return {candidate.spec: candidate for candidate in candidates}


def _compute_metrics(
    outcome: Outcome, objective: Objective, best_arm_mask: NDArray[np.bool_] | None
) -> dict[str, Any]:
    metrics: dict[str, Any] = {}
    metrics["objective"], metrics["objective_se"] = objective.compute_estimate(outcome.regret)
    for reported_objective in _REPORTED_OBJECTIVES:
        value_key = f"regret_{reported_objective.name}"
        error_key = "regret_se" if reported_objective.kind == "mean" else f"{value_key}_se"
        metrics[value_key], metrics[error_key] = reported_objective.compute_estimate(outcome.regret)
    quantiles = outcome.get_summary()["regret_quantiles"]
    abandoned_rate, abandoned_rate_se = (
        (None, None)
        if best_arm_mask is None
        else estimate_abandoned_rate(outcome.pulls, best_arm_mask)
    )
    return metrics | {
        "regret_median": quantiles["0.5"],
        "regret_quantiles": quantiles,
        "abandoned_rate": abandoned_rate,
        "abandoned_rate_se": abandoned_rate_se,
    }
