"""Identification at a fixed confidence: top-two sampling with likelihood-ratio (GLR) stopping.

The stopping rule gives the guarantee under any sampling rule. So arms can be pulled in batches,
and the cost of a run is roughly logarithmic in its pull count.
"""

from dataclasses import dataclass
from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimist.compiler.kernels import compile_kernel
from optimist.compiler.linking import Bindings
from optimist.compiler.machine import read_shared
from optimist.environments.arms.families import Exponential, Poisson
from optimist.environments.problem import Problem
from optimist.errors import OptimistError
from optimist.maths import arm_stats
from optimist.maths.arm_stats import PULLS, ArmStatistics
from optimist.policies.problem_spec import ProblemSpec, RewardTransform, make_reward_transform
from optimist.policies.recommendation import recommend_arm
from optimist.simulation.engines import hooks
from optimist.studies.best_arm.method import IdentificationInput, IdentificationOutput
from optimist.studies.best_arm.sampling import pull_arm
from optimist.theory.instance import compute_hoeffding_width
from optimist.theory.reward_models import BERNOULLI, EXPONENTIAL, NORMAL, POISSON, RewardModel

_BATCH_DIVISOR = 64
"""A challenger's batch size is its pull count divided by this, which bounds the overshoot."""
_COST_MARGIN = 1.0
"""Every arm whose cost is within this margin of the minimum is a challenger. With many arms, that
saves most scans for the minimum."""
_BISECTION_STEPS = 10

divergence, variance, threshold = hooks.make_hook(), hooks.make_hook(), hooks.make_hook()
"""Hooks for the functions of a `RewardModel`."""


class StoppingRule(NamedTuple):
    """`tolerance`, `min_mean` and `max_mean` are in units of normalised reward."""

    level: float
    """ln(1 / the probability of recommending one given wrong arm)."""
    tolerance: float
    min_mean: float
    max_mean: float
    max_pulls: int


def compute_log_likelihood_ratio(
    leader: ArmStatistics, challenger: ArmStatistics, stopping_rule: StoppingRule
) -> float:
    """Return the GLR statistic against "`challenger` is better by at least the tolerance"."""
    n, m = leader[PULLS], challenger[PULLS]
    leader_mean, challenger_mean = arm_stats.get_mean(leader), arm_stats.get_mean(challenger)
    tolerance = stopping_rule.tolerance
    # [low, high] brackets the leader's maximum-likelihood mean under that hypothesis.
    low = high = (n * leader_mean + m * challenger_mean) / (n + m)
    if tolerance > 0:
        low = max(challenger_mean - tolerance, stopping_rule.min_mean)
        high = min(leader_mean, stopping_rule.max_mean - tolerance)
        for _ in range(_BISECTION_STEPS):
            midpoint = (low + high) / 2
            leader_slope = n * (midpoint - leader_mean) * variance(midpoint + tolerance)
            challenger_slope = m * (midpoint + tolerance - challenger_mean) * variance(midpoint)
            low, high = (low, midpoint) if leader_slope + challenger_slope > 0 else (midpoint, high)
    # Each arm uses the end of the bracket nearer to its mean, so the ratio is never overstated.
    ratio: float = n * divergence(leader_mean, high) + m * divergence(
        challenger_mean, low + tolerance
    )
    return ratio


def _compute_challenger_cost(
    leader: ArmStatistics, challenger: ArmStatistics, stopping_rule: StoppingRule
) -> float:
    """Return the GLR statistic plus ln(pulls), or inf if the statistic exceeds the threshold.

    The arms with the lowest cost are pulled next. The ln(pulls) penalty ensures that a good arm
    with unlucky first rewards is pulled again.
    """
    ratio = compute_log_likelihood_ratio(leader, challenger, stopping_rule)
    is_rejected = ratio > threshold(leader[PULLS], challenger[PULLS], stopping_rule.level)
    return inf if is_rejected else ratio + log(challenger[PULLS])


def _pull_challenger(
    inputs: IdentificationInput,
    stopping_rule: StoppingRule,
    run: int,
    leader: ArmStatistics,
    arm: int,
    max_cost: float,
    remaining_pulls: int,
) -> int:
    """Pull `arm` until its pulls or mean reach those of `leader`, or its cost exceeds `max_cost`.

    Returns the updated `remaining_pulls`.
    """
    challenger = inputs.statistics[run, arm]
    while remaining_pulls and not read_shared(inputs.control_flags):
        batch_size = min(1 + int(challenger[PULLS]) // _BATCH_DIVISOR, remaining_pulls)
        pull_arm(inputs, run, arm, batch_size)
        remaining_pulls -= batch_size
        if (
            challenger[PULLS] >= leader[PULLS]
            or arm_stats.get_mean(challenger) >= arm_stats.get_mean(leader)
            or _compute_challenger_cost(leader, challenger, stopping_rule) > max_cost
        ):
            break
    return remaining_pulls


def run_top_two(
    inputs: IdentificationInput,
    stopping_rule: StoppingRule,
    recommended_arms: NDArray[np.int64],
    is_capped: NDArray[np.bool_],
) -> None:
    """Simulate every run of `inputs`, and fill in `recommended_arms` and `is_capped`."""
    run_count, arm_count, _ = inputs.statistics.shape
    costs = np.empty(arm_count)
    for run in range(run_count):
        statistics, remaining_pulls = inputs.statistics[run], stopping_rule.max_pulls - arm_count
        for arm in range(arm_count):
            pull_arm(inputs, run, arm, 1)
        while not read_shared(inputs.control_flags):
            leader_arm = recommend_arm(statistics)
            leader, min_cost, sum_of_squared_pulls = statistics[leader_arm], inf, 0.0
            for arm in range(arm_count):
                if arm == leader_arm:
                    costs[arm] = inf
                else:
                    costs[arm] = _compute_challenger_cost(leader, statistics[arm], stopping_rule)
                    min_cost = min(min_cost, costs[arm])
                    sum_of_squared_pulls += statistics[arm, PULLS] ** 2
            if min_cost == inf or remaining_pulls == 0:
                recommended_arms[run], is_capped[run] = leader_arm, min_cost < inf
                break
            max_cost = min_cost + _COST_MARGIN
            for arm in range(arm_count):
                if costs[arm] <= max_cost:
                    remaining_pulls = _pull_challenger(
                        inputs, stopping_rule, run, leader, arm, max_cost, remaining_pulls
                    )
            # The leader's target pull count is the root of the sum of the other arms' squared pull
            # counts, which is the optimal allocation for normal rewards.
            pull_deficit = min(sqrt(sum_of_squared_pulls) - leader[PULLS], leader[PULLS] / 4)
            batch_size = min(1 + int(pull_deficit), remaining_pulls) if pull_deficit >= 0 else 0
            pull_arm(inputs, run, leader_arm, batch_size)
            remaining_pulls -= batch_size
        inputs.control_flags[1] = run + 1


@dataclass(frozen=True)
class TopTwo:
    problem: Problem
    model: RewardModel
    reward_transform: RewardTransform
    """Maps rewards to the units that `model` assumes."""
    stopping_rule: StoppingRule

    @property
    def bindings(self) -> Bindings:
        return {
            divergence: self.model.divergence,
            variance: self.model.variance,
            threshold: self.model.threshold,
            **hooks.get_arm_bindings(self.problem.families),
        }

    def __call__(self, inputs: IdentificationInput) -> IdentificationOutput:
        run_count = len(inputs.statistics)
        output = IdentificationOutput(np.zeros(run_count, np.int64), np.zeros(run_count, bool))
        kernel = compile_kernel(run_top_two, self.bindings)
        kernel(inputs, self.stopping_rule, output.recommended_arms, output.is_capped)
        return output


def make_top_two(
    problem: Problem, problem_spec: ProblemSpec, confidence: float, tolerance: float, max_pulls: int
) -> TopTwo:
    """Return the method, with a reward model whose threshold is proved for the arms."""
    width, scale = compute_hoeffding_width(problem, problem_spec), None
    if problem_spec.is_bounded:
        model = BERNOULLI
    elif width < inf:
        model, scale = NORMAL, width / 2
    elif problem.families in ([Poisson], [Exponential]):
        model = POISSON if Poisson in problem.families else EXPONENTIAL
    else:
        family_names = ", ".join(family.__name__ for family in problem.families)
        raise OptimistError(
            "No stopping rule is guaranteed for Poisson or exponential arms mixed with another "
            f"family; got arms of the families {family_names}. Use one family, or give a budget."
        )
    reward_transform = make_reward_transform("identify", model.reward_kind, scale, problem_spec)
    if tolerance >= problem_spec.high - problem_spec.low:
        raise OptimistError(
            f"tolerance={tolerance:g} spans the whole reward range, {problem_spec.low:g} to "
            f"{problem_spec.high:g}, so every arm would be correct."
        )
    min_mean, max_mean = sorted(
        map(reward_transform.normalize, (problem_spec.low, problem_spec.high))
    )
    stopping_rule = StoppingRule(
        level=log((problem_spec.arm_count - 1) / (1 - confidence)),
        tolerance=tolerance / abs(reward_transform.step),
        min_mean=min_mean,
        max_mean=max_mean,
        max_pulls=max_pulls,
    )
    return TopTwo(problem, model, reward_transform, stopping_rule)
