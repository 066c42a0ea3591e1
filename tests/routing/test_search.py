"""Shortest-path search and path enumeration, checked against NetworkX."""

from math import inf

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optimist.compiler.linking import link_function
from optimist.routing.heap import ARRAY_HEAP_BINDINGS, ArrayHeap
from optimist.routing.network import Network
from optimist.routing.paths import list_simple_paths
from optimist.routing.reading import read_network
from optimist.routing.search import NO_PATH, find_cheapest_path

NODE_COUNT = 7
node_indices = st.integers(0, NODE_COUNT - 1)
# Few distinct weights, so that ties, zero-cost cycles and infinite weights are common.
link_weights = st.sampled_from([0.0, 0.0, 1.0, 2.0, 3.5, inf])
link_lists = st.lists(st.tuples(node_indices, node_indices, link_weights), min_size=1, max_size=16)
find_path_with_array_heap = link_function(find_cheapest_path, ARRAY_HEAP_BINDINGS)


def make_network_and_graph(links, directed):
    graph = nx.empty_graph(NODE_COUNT, nx.MultiDiGraph if directed else nx.MultiGraph)
    for link_index, (tail, head, weight) in enumerate(links):
        graph.add_edge(tail, head, key=link_index, weight=weight)
    return Network(range(NODE_COUNT), [link[:2] for link in links], directed), graph


@given(link_lists, st.booleans(), node_indices)
def test_search_finds_a_cheapest_simple_path_with_either_heap(links, directed, source):
    network, graph = make_network_and_graph(links, directed)
    weights, workspace = [link[2] for link in links], network.create_search_workspace()
    array_heaps = ArrayHeap.with_capacity(34), ArrayHeap.with_capacity(34)
    array_workspace = network.create_search_workspace()._replace(heaps=array_heaps)
    expected_distances = nx.single_source_dijkstra_path_length(graph, source)
    for target in graph:
        hop_count = find_cheapest_path(workspace, weights, source, target)
        assert find_path_with_array_heap(array_workspace, weights, source, target) == hop_count
        if expected_distances.get(target, inf) == inf:
            assert hop_count == NO_PATH
            continue
        path = workspace.path_links[:hop_count]
        nodes = network.make_route(source, path).nodes
        assert array_workspace.path_links[:hop_count] == path
        assert nodes[-1] == target
        assert nx.is_simple_path(graph, nodes)
        assert sum(weights[link_index] for link_index in path) == expected_distances[target]


@given(link_lists, st.booleans())
def test_every_simple_path_is_listed(links, directed):
    network, graph = make_network_and_graph(links, directed)
    expected = [tuple(key for *_, key in path) for path in nx.all_simple_edge_paths(graph, 0, 1)]
    assert sorted(list_simple_paths(network, 0, 1)) == sorted(expected)


@pytest.mark.parametrize("graph", [nx.complete_graph(12), nx.grid_2d_graph(12, 12)])
def test_enumeration_returns_none_beyond_its_limits(graph):
    assert list_simple_paths(read_network(graph), 0, len(graph) - 1) is None


def test_enumeration_skips_a_dense_component_that_no_path_enters():
    graph = nx.complete_graph(30)
    nx.add_cycle(graph, [0, "a", "b"])
    assert len(list_simple_paths(read_network(graph), 30, 31)) == 2
