"""The graph, and the conversion between node or link names and their indices."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from optimist import checks
from optimist.errors import OptimistError, make_unknown_name_error
from optimist.routing.search import SearchWorkspace

MAX_LINKS = 1_000_000

type Node = Hashable
type Link = tuple[Node, ...]
"""A link's name: its two endpoints, then its zero-based index among parallel links, if any."""
type LinkPath = tuple[int, ...]
"""The link indices of a path, from source to target."""


@dataclass(frozen=True)
class Route:
    """A path, as node names and link names from source to target."""

    nodes: tuple[Node, ...]
    links: tuple[Link, ...]

    def __str__(self) -> str:
        return " > ".join(map(str, self.nodes))


class Arc(NamedTuple):
    """A link in one direction, from node index `tail` to node index `head`."""

    tail: int
    head: int
    link_index: int


@dataclass(frozen=True, eq=False)
class Network:
    nodes: Sequence[Node]
    link_endpoints: Sequence[tuple[int, int]]
    """Each link's tail and head, as indices into `nodes`."""
    directed: bool
    link_attributes: Sequence[Mapping[str, Any]] = ()
    node_attributes: Sequence[Mapping[str, Any]] = ()
    aliases: Mapping[str, int] = frozendict()
    """Node indices by alternative name, such as the ids in a file that also has labels."""

    def __post_init__(self) -> None:
        checks.parse_count("The number of links", self.link_count, 1, MAX_LINKS)

    @property
    def link_count(self) -> int:
        return len(self.link_endpoints)

    @cached_property
    def _node_indices(self) -> dict[Any, int]:
        indices_by_string = {str(node): index for index, node in enumerate(self.nodes)}
        indices_by_node = {node: index for index, node in enumerate(self.nodes)}
        return {**self.aliases, **indices_by_string, **indices_by_node}

    @cached_property
    def _links_by_endpoints(self) -> dict[tuple[int, int], list[int]]:
        links_by_endpoints: dict[tuple[int, int], list[int]] = {}
        for tail, head, link_index in self.iter_arcs():
            links_by_endpoints.setdefault((tail, head), []).append(link_index)
        return links_by_endpoints

    @cached_property
    def _link_names(self) -> dict[tuple[int, int], Link]:
        """Link names by (tail, link index). An undirected link has a name for each direction."""
        link_names: dict[tuple[int, int], Link] = {}
        for (tail, head), parallel_links in self._links_by_endpoints.items():
            endpoints = self.nodes[tail], self.nodes[head]
            for parallel_index, link_index in enumerate(parallel_links):
                link_names[tail, link_index] = (
                    (*endpoints, parallel_index) if len(parallel_links) > 1 else endpoints
                )
        return link_names

    @cached_property
    def _link_indices(self) -> dict[Link, int]:
        return {name: link_index for (_, link_index), name in self._link_names.items()}

    def iter_arcs(self) -> Iterator[Arc]:
        """Yield an arc for each direction in which each link can be traversed."""
        for link_index, (tail, head) in enumerate(self.link_endpoints):
            yield Arc(tail, head, link_index)
            if not self.directed and tail != head:
                yield Arc(head, tail, link_index)

    def get_node_index(self, node: Node) -> int:
        """Return the index in `nodes` of a node, of its string form or of an alias."""
        with suppress(KeyError, TypeError):
            return self._node_indices[node]
        if str(node) not in self._node_indices:
            raise make_unknown_name_error("node", node, map(str, self.nodes))
        return self._node_indices[str(node)]

    def get_link_index(self, link: Link) -> int:
        """Return the index of `link` in `link_endpoints`."""
        try:
            return self._link_indices[link]
        except KeyError, TypeError:
            return self._resolve_link_index(link)

    def _resolve_link_index(self, link: Link) -> int:
        """The slow path of `get_link_index`, for a `link` that is not a key of `_link_indices`."""
        if not isinstance(link, tuple | list) or len(link) not in (2, 3):
            raise OptimistError(
                f"A link must be a pair of nodes, such as ('a', 'b'); got {link!r}."
            )
        tail, head = link[:2]
        endpoints = self.get_node_index(tail), self.get_node_index(head)
        parallel_links = self._links_by_endpoints.get(endpoints, [])
        if not parallel_links:
            raise OptimistError(f"There is no link from {tail!r} to {head!r}.")
        if len(link) == 3:
            max_index = len(parallel_links) - 1
            return parallel_links[
                checks.parse_count("A parallel link's index", link[2], 0, max_index)
            ]
        if len(parallel_links) > 1:
            raise OptimistError(
                f"{len(parallel_links)} parallel links join {tail!r} to {head!r}. Add the index of "
                f"one, as in {(tail, head, 0)}."
            )
        return parallel_links[0]

    def get_link_name(self, link_index: int) -> Link:
        tail, _ = self.link_endpoints[link_index]
        return self._link_names[tail, link_index]

    def make_route(self, source: int, link_indices: Iterable[int]) -> Route:
        """Return the route that starts at node index `source` and follows `link_indices`."""
        node_index, nodes, link_names = source, [self.nodes[source]], []
        for link_index in link_indices:
            link_names.append(self._link_names[node_index, link_index])
            tail, head = self.link_endpoints[link_index]
            node_index = head if node_index == tail else tail
            nodes.append(self.nodes[node_index])
        return Route(tuple(nodes), tuple(link_names))

    def make_no_path_error(self, source: int, target: int, qualifier: str = "") -> OptimistError:
        hint = " The network is directed." if self.directed else ""
        endpoints = f"from {self.nodes[source]!r} to {self.nodes[target]!r}"
        return OptimistError(f"There is no path {endpoints}{qualifier}.{hint}")

    def create_search_workspace(self) -> SearchWorkspace:
        """Return a workspace for interpreted code, with lists as buffers."""
        forward_arcs = [(2 * tail, 2 * head, link) for tail, head, link in self.iter_arcs()]
        backward_arcs = [(head + 1, tail + 1, link) for tail, head, link in forward_arcs]
        tails, heads, links = map(list, zip(*sorted(forward_arcs + backward_arcs), strict=True))
        vertex_count = 2 * len(self.nodes)
        return SearchWorkspace(
            arc_offsets=[bisect_left(tails, vertex) for vertex in range(vertex_count + 1)],
            arc_tails=tails,
            arc_heads=heads,
            arc_links=links,
            predecessor_arcs=[0] * vertex_count,
            distances=[0.0] * vertex_count,
            path_links=[0] * vertex_count,
            heaps=([], []),
        )
