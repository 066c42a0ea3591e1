"""`identify`: find the best arm when only the final recommendation matters."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist import checks
from optimist.environments.arms.families import Arm
from optimist.environments.problem import MEAN, ArmsLike, Problem
from optimist.errors import OptimistError
from optimist.maths import arm_stats, risk
from optimist.policies.problem_spec import RewardTransform, make_reward_transform
from optimist.report.base_result import BaseResult
from optimist.simulation.experiment import MAX_RUNS, Experiment
from optimist.simulation.workers import Task, run_tasks
from optimist.studies.best_arm.halving import SequentialHalving, plan_phases
from optimist.studies.best_arm.method import IdentificationInput, IdentificationMethod
from optimist.studies.best_arm.top_two import make_top_two
from optimist.theory.conditions import InapplicableTheoremError, require_iid_rewards

_EXPERIMENT_KEYS = ("arms", "names", "means", "runs", "seed", "minimize", "reward_range")
"""The settings that `Identification.settings` takes from the experiment's description."""
_QUANTILE_LEVELS = (0.5, 0.95, 0.99)


@dataclass(frozen=True, repr=False, eq=False)
class Identification(BaseResult):
    """The outcome of each run."""

    view = "identification"

    settings: dict[str, Any]
    pulls: NDArray[np.int64]
    """Shape (runs, arms)."""
    kept: NDArray[np.int64]
    """The recommended arm."""
    simple_regret: NDArray[np.float64]
    """The gap between the best mean and the mean of the recommended arm."""
    wrong: NDArray[np.bool_]
    """Whether `simple_regret` exceeds the tolerance."""
    capped: NDArray[np.bool_]
    """Whether the run reached `max_pulls` before it could stop, so that `kept` has no guarantee."""

    @property
    def seed(self) -> int:
        return int(self.settings["seed"])

    @property
    def error_rate(self) -> float:
        return float(self.wrong.mean())

    @property
    def capped_rate(self) -> float:
        return float(self.capped.mean())

    @property
    def pulls_mean(self) -> float:
        """The mean over runs of the total pull count."""
        return float(self.pulls.sum(axis=1).mean())

    @property
    def best_arm(self) -> str | None:
        """The name of the most often recommended arm; None if the arms differ between runs."""
        if self.settings["means"] is None:
            return None
        return str(self.settings["names"][np.bincount(self.kept).argmax()])

    def to_rows(self) -> list[dict[str, Any]]:
        names = self.settings["names"]
        columns = {
            "arm": names,
            "mean": self.settings["means"] or [None] * len(names),
            "pulls_mean": self.pulls.mean(axis=0).tolist(),
            "kept_rate": (np.bincount(self.kept, minlength=len(names)) / len(self.kept)).tolist(),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def to_dict(self) -> dict[str, Any]:
        total_pulls = self.pulls.sum(axis=1)
        return {
            "seed": self.seed,
            "settings": self.settings,
            "best_arm": self.best_arm,
            "error_rate": self.error_rate,
            "error_rate_se": risk.standard_error(self.wrong),
            "capped_rate": self.capped_rate,
            "pulls_mean": self.pulls_mean,
            "pulls_se": risk.standard_error(total_pulls),
            "pulls_quantiles": {
                str(level): risk.value_at_risk(total_pulls, level) for level in _QUANTILE_LEVELS
            },
            "simple_regret_mean": float(self.simple_regret.mean()),
            "simple_regret_se": risk.standard_error(self.simple_regret),
            "arms": self.to_rows(),
        }


class _ChunkResult(NamedTuple):
    """The arrays of an `Identification`, in the same order, for one chunk of runs."""

    pulls: NDArray[np.int64]
    kept: NDArray[np.int64]
    simple_regret: NDArray[np.float64]
    wrong: NDArray[np.bool_]
    capped: NDArray[np.bool_]


def identify(
    arms: ArmsLike,
    confidence: float | str | None = None,
    *,
    budget: int | float | str | None = None,
    tolerance: float | str = 0,
    max_pulls: int | float | str | None = None,
    runs: int | float | str = 1_000,
    seed: int | str | None = None,
    minimize: bool = False,
    reward_range: tuple[float, float] | str | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Identification:
    """Simulate `runs` searches for the best arm. Other arguments are as for `simulate`.

    Args:
        confidence: Use top-two sampling, and stop at this confidence; 0.95 unless `budget` is set.
        budget: Use sequential halving, with at most this many pulls.
        tolerance: An arm whose mean is within this distance of the best counts as correct.
        max_pulls: Stop after this many pulls and recommend the leading arm, with no guarantee. The
            default is a billion, or a million if rewards must be drawn one at a time (beta arms),
            and at least 1,000 per arm.
    """
    problem = Problem(arms)
    try:
        require_iid_rewards(problem)
    except InapplicableTheoremError as error:
        raise OptimistError(f"Cannot identify a best arm: {error}.") from None
    problem_spec = problem.make_spec(None, minimize, reward_range)
    tolerance = checks.parse_number("tolerance", tolerance, 0)

    method: IdentificationMethod
    if budget is None:
        confidence = checks.parse_probability(
            "confidence", 0.95 if confidence is None else confidence
        )
        if max_pulls is None:
            max_pulls = _get_default_max_pulls(problem)
        pull_limit = checks.parse_count("max_pulls", max_pulls, problem_spec.arm_count)
        method = top_two = make_top_two(problem, problem_spec, confidence, tolerance, pull_limit)
        reward_transform = top_two.reward_transform
        method_settings = {"method": "top-two", "confidence": confidence, "max_pulls": pull_limit}
    elif confidence is None and max_pulls is None:
        pull_limit = checks.parse_count("budget", budget)
        method = SequentialHalving(problem, plan_phases(problem_spec.arm_count, pull_limit))
        reward_transform = make_reward_transform("identify", "any", None, problem_spec)
        method_settings = {"method": "sequential-halving", "budget": pull_limit}
    else:
        conflict = f"max_pulls={max_pulls}" if confidence is None else f"confidence={confidence}"
        raise OptimistError(
            "Give confidence (optionally with max_pulls) or budget, not both; "
            f"got {conflict} and budget={budget}."
        )

    run_count = checks.parse_count("runs", runs, 1, MAX_RUNS)
    experiment = Experiment(problem, problem_spec, pull_limit, run_count, checks.parse_seed(seed))
    # This needs the memory of four simulated policies: pull counts have a wider type here, and
    # concatenating the chunks copies them.
    experiment.check_memory(4)
    chunk_size = max(1, min(run_count // 16, 2**17 // problem_spec.arm_count))
    chunks = [
        range(start, min(start + chunk_size, run_count))
        for start in range(0, run_count, chunk_size)
    ]
    run_chunk = partial(_run_chunk, problem, experiment.seed, method, reward_transform, tolerance)
    tasks = [Task(partial(run_chunk, chunk), len(chunk)) for chunk in chunks]
    with closing(run_tasks(tasks, workers, executor, progress)) as completed_tasks:
        result_by_index = dict(completed_tasks)
    columns = zip(*(result_by_index[index] for index in range(len(tasks))), strict=True)
    description = experiment.describe_settings({})
    settings = {
        **{key: description[key] for key in _EXPERIMENT_KEYS},
        **method_settings,
        "tolerance": tolerance,
    }
    return Identification(settings, *map(np.concatenate, columns))


def _get_default_max_pulls(problem: Problem) -> int:
    lacks_bulk_draw = any(family.draw_rewards is Arm.draw_rewards for family in problem.families)
    return max(10**6 if lacks_bulk_draw else 10**9, 1000 * len(problem.arms))


def _run_chunk(
    problem: Problem,
    seed: int,
    method: IdentificationMethod,
    reward_transform: RewardTransform,
    tolerance: float,
    runs: range,
    control_flags: NDArray[np.int64],
) -> _ChunkResult:
    table, shape = problem.get_segment_tables(seed, runs), (len(runs), len(problem.arms))
    statistics = np.zeros((*shape, arm_stats.FIELD_COUNT))
    recommended_arms, is_capped = method(
        IdentificationInput(
            seed, runs.start, table, problem.data, reward_transform, statistics, control_flags
        )
    )
    signed_means = np.broadcast_to(np.sign(reward_transform.step) * table[:, :, MEAN], shape)
    best_means = signed_means.max(axis=1)
    simple_regret = best_means - signed_means[np.arange(len(runs)), recommended_arms]
    rounding_error = 4 * np.spacing(np.abs(best_means))
    return _ChunkResult(
        pulls=statistics[..., arm_stats.PULLS].astype(np.int64),
        kept=recommended_arms,
        simple_regret=simple_regret,
        wrong=simple_regret > tolerance + rounding_error,
        capped=is_capped,
    )
