"""Enumeration of the simple paths between two nodes, with a limit on the work."""

import networkx as nx

from optimist.routing.network import Arc, LinkPath, Network

MAX_PATHS = 5_000
_MAX_STEPS = 1_000_000
"""Dead ends can outnumber paths without limit, so the depth-first search has a step limit too."""


def list_simple_paths(network: Network, source: int, target: int) -> list[LinkPath] | None:
    """Return every path that repeats no node, or None beyond `MAX_PATHS` or `_MAX_STEPS`."""
    # With an extra link from source to target, every simple path becomes a cycle. So only nodes in
    # that link's biconnected component can be on a path.
    graph = nx.Graph([(source, target), *network.link_endpoints])
    component = next(
        nodes for nodes in nx.biconnected_components(graph) if {source, target} <= nodes
    )
    outgoing_arcs: list[list[Arc]] = [[] for _ in network.nodes]
    for arc in network.iter_arcs():
        outgoing_arcs[arc.tail].append(arc)

    paths: list[LinkPath] = []
    current_path: list[Arc] = []
    untried_arc_stack, unvisited_nodes = [outgoing_arcs[source].copy()], component - {source}
    for _ in range(_MAX_STEPS):
        if not untried_arc_stack[-1]:
            if not current_path:
                return paths
            untried_arc_stack.pop()
            unvisited_nodes.add(current_path.pop().head)
            continue
        arc = untried_arc_stack[-1].pop()
        if arc.head == target:
            paths.append(tuple(path_arc.link_index for path_arc in (*current_path, arc)))
            if len(paths) > MAX_PATHS:
                break
        elif arc.head in unvisited_nodes:
            unvisited_nodes.remove(arc.head)
            current_path.append(arc)
            untried_arc_stack.append(outgoing_arcs[arc.head].copy())
    return None
