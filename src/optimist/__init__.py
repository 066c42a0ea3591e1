"""Optimist: multi-armed bandits built on upper confidence bounds.

Imports are lazy, so that a program loads only the parts that it calls.
"""

import sys

from optimist.version import __version__ as __version__
lazy from optimist.environments.arms.changing import Drifting, Switching
lazy from optimist.environments.arms.families import (
    Bernoulli,
    Beta,
    Exponential,
    Normal,
    Poisson,
    Uniform,
)
lazy from optimist.environments.arms.recorded import Empirical, Tape
lazy from optimist.environments.problem import RandomArms
lazy from optimist.environments.reward_table import RewardTable
lazy from optimist.errors import OptimistError
lazy from optimist.inference.intervals import interval
lazy from optimist.live.bandit import Bandit
lazy from optimist.offline.advise import advise
lazy from optimist.offline.replay import replay
lazy from optimist.policies.catalogue import get_policy
lazy from optimist.policies.decorators import policy
lazy from optimist.routing.router import Router
lazy from optimist.routing.study import route
lazy from optimist.simulation.result import Result, load
lazy from optimist.simulation.simulate import simulate
lazy from optimist.studies.bounds import bounds
lazy from optimist.studies.gallery import gallery
lazy from optimist.studies.identify import identify
lazy from optimist.studies.tune import tune
lazy from optimist.studies.worst_case import worst_case
lazy from optimist.tables.resample import read_arms
lazy from optimist.tables.totals import read_totals

# Numba and Matplotlib depend on import side effects, which PYTHON_LAZY_IMPORTS=all would skip.
# Imports that are marked `lazy` stay lazy.
if sys.get_lazy_imports() == "all":
    sys.set_lazy_imports("normal")

__all__ = [
    "Bandit",
    "Bernoulli",
    "Beta",
    "Drifting",
    "Empirical",
    "Exponential",
    "Normal",
    "OptimistError",
    "Poisson",
    "RandomArms",
    "Result",
    "RewardTable",
    "Router",
    "Switching",
    "Tape",
    "Uniform",
    "advise",
    "bounds",
    "gallery",
    "get_policy",
    "identify",
    "interval",
    "load",
    "policy",
    "read_arms",
    "read_totals",
    "replay",
    "route",
    "simulate",
    "tune",
    "worst_case",
]
