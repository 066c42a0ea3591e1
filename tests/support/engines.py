"""Run a given engine, compiled or interpreted."""

import warnings

import numpy as np

from optimist.compiler.interpreter import interpret_kernel
from optimist.compiler.linking import link_function
from optimist.environments.problem import Problem
from optimist.policies.catalogue import resolve_policy
from optimist.simulation.chunk import EnginePlan, PolicySimulation
from optimist.simulation.engines.general import run_general_engine
from optimist.simulation.engines.simd import run_simd_engine
from optimist.simulation.engines.skip_ahead import run_skip_ahead_engine
from optimist.simulation.experiment import Experiment

ENGINE_PLANS = frozendict(
    {
        "general": EnginePlan(run_general_engine, allows_bulk_draws=False),
        "simd": EnginePlan(run_simd_engine, allows_bulk_draws=False),
        "skip-ahead": EnginePlan(run_skip_ahead_engine, allows_bulk_draws=True),
    }
)


def run_engine(
    engine_name,
    arms,
    policy,
    horizon,
    run_count=1,
    seed=1,
    compiled=True,
    every_round=False,
    **problem_options,
):
    """Return the `Chunk` of all runs. With `every_round`, every round is a checkpoint."""
    problem, plan = Problem(arms), ENGINE_PLANS[engine_name]
    problem_spec = problem.make_spec(horizon, **problem_options)
    experiment = Experiment(problem, problem_spec, horizon, run_count, seed)
    if every_round:
        vars(experiment)["checkpoints"] = np.arange(1, horizon + 1)
    bound_policy = resolve_policy(policy).bind(problem_spec)
    simulation = PolicySimulation(experiment, bound_policy)
    vars(simulation)["plan"] = plan
    if not compiled:
        kernel = link_function(plan.engine, simulation.bindings)
        vars(simulation)["_kernel"] = interpret_kernel(kernel)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return simulation.simulate_chunk(range(run_count), np.zeros(2, np.int64))
