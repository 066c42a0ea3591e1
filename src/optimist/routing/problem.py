"""The routing problem that every strategy in a study is simulated on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optimist.maths import keys
from optimist.routing.array_types import IntArray
from optimist.routing.engine import SCALAR_COUNT, RunState
from optimist.routing.heap import ArrayHeap
from optimist.routing.network import LinkPath, Network
from optimist.routing.network_state import NetworkConditions, create_network_state
from optimist.routing.search import NO_PATH, SearchWorkspace, find_cheapest_path


@dataclass(frozen=True)
class RoutingProblem:
    network: Network
    source: int
    target: int
    conditions: NetworkConditions
    checkpoints: IntArray
    """The increasing round counts at which curves are recorded. The last is the horizon."""
    seed: int

    @cached_property
    def _workspace(self) -> SearchWorkspace:
        return self.network.create_search_workspace()

    def find_cheapest_path(self, weights: list[float]) -> LinkPath:
        """Return the cheapest path, or an empty one if every path has an infinite weight."""
        # Threads share the problem, so each call copies the buffers that the search writes.
        workspace = self._workspace._replace(
            predecessor_arcs=self._workspace.predecessor_arcs.copy(),
            distances=self._workspace.distances.copy(),
            path_links=self._workspace.path_links.copy(),
            heaps=([], []),
        )
        hop_count = find_cheapest_path(workspace, weights, self.source, self.target)
        return () if hop_count == NO_PATH else tuple(workspace.path_links[:hop_count])

    def create_run_state(self, run_index: int, control_flags: IntArray) -> RunState:
        return RunState(
            network_state=create_network_state(self.conditions),
            workspace=_convert_to_arrays(self._workspace),
            source=self.source,
            target=self.target,
            choice_key=keys.derive_stream_key(self.seed, run_index, keys.CHOICES),
            cost_key=keys.derive_stream_key(self.seed, run_index, keys.REWARDS),
            disturbance_key=keys.derive_stream_key(self.seed, run_index, keys.MEANS),
            checkpoints=self.checkpoints,
            curves=np.zeros((2, len(self.checkpoints))),
            traversal_counts=np.zeros(self.network.link_count, np.int64),
            scalars=np.zeros(SCALAR_COUNT),
            control_flags=control_flags,
        )


def _convert_to_arrays(workspace: SearchWorkspace) -> SearchWorkspace:
    """Copy `workspace` for compiled code. Unsigned indices avoid its negative-index checks."""
    heap_capacity = len(workspace.arc_tails) // 2 + 2
    return SearchWorkspace(
        arc_offsets=np.array(workspace.arc_offsets, np.uint32),
        arc_tails=np.array(workspace.arc_tails, np.uint32),
        arc_heads=np.array(workspace.arc_heads, np.uint32),
        arc_links=np.array(workspace.arc_links, np.uint32),
        predecessor_arcs=np.array(workspace.predecessor_arcs, np.uint32),
        distances=np.zeros(len(workspace.distances)),
        path_links=np.array(workspace.path_links, np.uint32),
        heaps=(ArrayHeap.with_capacity(heap_capacity), ArrayHeap.with_capacity(heap_capacity)),
    )
