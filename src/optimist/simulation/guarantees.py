"""The theoretical regret bounds for an experiment."""

from typing import Any

from optimist.policies.policy import Policy
from optimist.simulation.experiment import Experiment
from optimist.theory.bounds_summary import compute_bounds


def describe_theory(experiment: Experiment, policies: dict[str, Policy]) -> dict[str, Any]:
    """Return the contents of `Result.theory`."""
    has_immediate_rewards = experiment.delay == 0 and experiment.batch == 1
    return compute_bounds(
        experiment.problem,
        experiment.problem_spec,
        policies,
        experiment.horizon,
        has_immediate_rewards,
    )
