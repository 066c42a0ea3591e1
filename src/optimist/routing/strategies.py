"""The routing strategies that a study compares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from optimist.policies.bound_policy import BoundPolicy
from optimist.policies.catalogue import resolve_policy
from optimist.policies.problem_spec import ProblemSpec
from optimist.policies.recommendation import recommend_arm
from optimist.routing import engine
from optimist.routing.array_types import FloatArray, IntArray
from optimist.routing.combinatorial_ucb import LinkState, compute_mean_costs, create_link_state
from optimist.routing.heap import ARRAY_HEAP_BINDINGS
from optimist.routing.network import LinkPath
from optimist.routing.network_state import compute_max_costs
from optimist.routing.problem import RoutingProblem
from optimist.simulation.engines import hooks
from optimist.simulation.engines.compiled_agent import allocate_agent
from optimist.simulation.engines.kernel_io import NOT_A_NUMBER
lazy from optimist.compiler.kernels import compile_kernel


class ChunkResult(NamedTuple):
    """The results of a chunk of consecutive runs."""

    curves: FloatArray
    """Shape (runs, 2, checkpoints): each run's `RunState.curves`."""
    traversal_counts: IntArray
    """Per link, summed over the runs."""
    recommended_paths: list[LinkPath]


@dataclass(frozen=True)
class RoutingStrategy(ABC):
    kernel_template: ClassVar[Callable[..., int]]

    problem: RoutingProblem
    bound_policy: BoundPolicy

    @abstractmethod
    def simulate_run(self, run: engine.RunState) -> LinkPath:
        """Simulate `run` to the horizon, and return the path with the lowest estimated cost."""

    def simulate_chunk(self, run_indices: Iterable[int], control_flags: IntArray) -> ChunkResult:
        """Simulate the runs in `run_indices`. After a stop request, the result is invalid."""
        curves, recommended_paths = [], []
        traversal_counts = np.zeros(self.problem.network.link_count, np.int64)
        for run_index in run_indices:
            run = self.problem.create_run_state(run_index, control_flags)
            recommended_paths.append(self.simulate_run(run))
            curves.append(run.curves)
            traversal_counts += run.traversal_counts
            if control_flags[0]:
                break
        return ChunkResult(np.array(curves), traversal_counts, recommended_paths)

    @cached_property
    def _kernel(self) -> Callable[..., int]:
        bindings = {
            **hooks.get_index_bindings(self.bound_policy),
            **hooks.get_agent_bindings(self.bound_policy),
            **ARRAY_HEAP_BINDINGS,
        }
        return compile_kernel(type(self).kernel_template, bindings)


class PerLinkStrategy(RoutingStrategy):
    """Combinatorial UCB with one arm per link, as in `Router`."""

    kernel_template = engine.simulate_per_link

    def simulate_run(self, run: engine.RunState) -> LinkPath:
        list_state = create_link_state(self.bound_policy, self.problem.network.link_count)
        fields: Any = [np.array(field) if type(field) is list else field for field in list_state]
        array_state = LinkState(*fields)
        if self._kernel(run, array_state) == NOT_A_NUMBER:
            raise self.bound_policy.make_nan_error()
        # Interpreted code reads lists faster than arrays.
        statistics = np.asarray(array_state.statistics).tolist()
        mean_costs = compute_mean_costs(array_state._replace(statistics=statistics))
        return self.problem.find_cheapest_path(mean_costs)


@dataclass(frozen=True)
class PerPathStrategy(RoutingStrategy):
    """UCB1 with one arm per path in `paths`. With a single path, it is a fixed route."""

    kernel_template = engine.simulate_per_path

    paths: Sequence[LinkPath]

    @classmethod
    def from_paths(cls, problem: RoutingProblem, paths: Sequence[LinkPath]) -> Self:
        max_link_costs = compute_max_costs(problem.conditions)
        max_path_cost = max(float(max_link_costs[list(path)].sum()) for path in paths) or 1.0
        problem_spec = ProblemSpec(len(paths), None, 0.0, max_path_cost, minimize=True)
        return cls(problem, resolve_policy("ucb1").bind(problem_spec), paths)

    @cached_property
    def _path_offsets(self) -> IntArray:
        return np.array([0, *accumulate(map(len, self.paths))])

    @cached_property
    def _path_links(self) -> IntArray:
        return np.array([*chain(*self.paths)])

    def simulate_run(self, run: engine.RunState) -> LinkPath:
        agent = allocate_agent(self.bound_policy, len(self.paths))
        bandit = engine.PathBandit(
            path_offsets=self._path_offsets,
            path_links=self._path_links,
            agent=agent,
            reward_transform=self.bound_policy.reward_transform,
        )
        self._kernel(run, bandit)
        return self.paths[recommend_arm(agent.state.statistics.tolist())]
