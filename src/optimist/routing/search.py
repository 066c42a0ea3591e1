"""Bidirectional Dijkstra search, which runs interpreted on lists and compiled on arrays.

The search graph has two vertices for node v. The forward search reaches vertex 2v from the source,
and the backward search reaches vertex 2v + 1 from the target along reversed links. The two searches
alternate, and the path passes through the node where they meet.
"""

from heapq import heappop, heappush
from math import inf
from typing import Any, NamedTuple

from optimist.routing.array_types import FloatBuffer, IndexBuffer
from optimist.routing.heap import clear_heap

NO_PATH = -1

type Heap = Any
"""A list for `heapq`, or an `ArrayHeap` in code linked with `ARRAY_HEAP_BINDINGS`."""


class SearchWorkspace(NamedTuple):
    """The search graph in compressed sparse row form, and the buffers of one search at a time.

    An arc is a link in one direction.
    """

    arc_offsets: IndexBuffer
    """The arcs that leave vertex v are `range(arc_offsets[v], arc_offsets[v + 1])`."""
    arc_tails: IndexBuffer
    arc_heads: IndexBuffer
    arc_links: IndexBuffer
    predecessor_arcs: IndexBuffer
    """The arc by which each vertex was reached."""
    distances: FloatBuffer
    path_links: IndexBuffer
    """The link indices of the latest path, from source to target."""
    heaps: tuple[Heap, Heap]
    """One for each search direction."""


def find_cheapest_path(
    workspace: SearchWorkspace, weights: FloatBuffer, source: int, target: int
) -> int:
    """Write the cheapest path to `workspace.path_links`. Return its hop count, or `NO_PATH`.

    `weights` must be non-negative. A link with an infinite weight is never used.
    """
    arc_offsets, _, arc_heads, arc_links, predecessor_arcs, distances, path_links, heaps = workspace
    heap, other_heap = heaps
    for vertex in range(len(distances)):
        distances[vertex] = inf
    _start_search(distances, heap, 2 * target + 1)
    _start_search(distances, other_heap, 2 * source)
    best_cost, meeting_vertex = distances[2 * source + 1], 2 * source
    distance = other_distance = 0.0
    while True:
        heap, other_heap, other_distance = other_heap, heap, distance
        distance, vertex = heappop(heap)
        if distance + other_distance >= best_cost:
            break
        if distance > distances[vertex]:
            continue  # a stale entry: the vertex has since been reached at a lower distance
        for arc in range(arc_offsets[vertex], arc_offsets[vertex + 1]):
            head, head_distance = arc_heads[arc], distance + weights[arc_links[arc]]
            if head_distance < distances[head]:
                distances[head], predecessor_arcs[head] = head_distance, arc
                if head_distance + distances[head ^ 1] < best_cost:
                    best_cost, meeting_vertex = head_distance + distances[head ^ 1], head
                if head_distance + other_distance < best_cost:
                    heappush(heap, (head_distance, head))
    if best_cost == inf:
        return NO_PATH
    hop_count = _trace_predecessors(workspace, meeting_vertex & ~1, 2 * source, 0)
    for left in range(hop_count // 2):  # the forward half was traced in reverse order
        right = hop_count - 1 - left
        path_links[left], path_links[right] = path_links[right], path_links[left]
    return _trace_predecessors(workspace, meeting_vertex | 1, 2 * target + 1, hop_count)


def _start_search(distances: FloatBuffer, heap: Heap, start_vertex: int) -> None:
    distances[start_vertex] = 0.0
    clear_heap(heap)
    heappush(heap, (0.0, start_vertex))
    heappush(heap, (inf, start_vertex))  # a sentinel: it ends the search if no other entry is left


def _trace_predecessors(
    workspace: SearchWorkspace, vertex: int, start_vertex: int, hop_count: int
) -> int:
    """Append the links from `vertex` back to `start_vertex` to a path of `hop_count` links.

    Return the new hop count.
    """
    while vertex != start_vertex:
        arc = workspace.predecessor_arcs[vertex]
        workspace.path_links[hop_count] = workspace.arc_links[arc]
        hop_count, vertex = hop_count + 1, workspace.arc_tails[arc]
    return hop_count
