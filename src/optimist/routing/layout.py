"""Node positions for the network plot."""

import numpy as np
lazy import networkx as nx
lazy from scipy.stats import rankdata

from optimist.routing.array_types import FloatArray
from optimist.routing.network import Network

_COORDINATE_KEYS = (
    ("lon", "lat"),
    ("Longitude", "Latitude"),
    ("longitude", "latitude"),
    ("x", "y"),
)
_MAX_NODES_TO_REFINE = 150
_MAX_PIVOTS = 30


def compute_node_positions(network: Network) -> FloatArray:
    """Return shape (nodes, 2): from coordinates if all nodes have them, or else hop distances."""
    for x_key, y_key in _COORDINATE_KEYS:
        coordinates = [
            attributes.get("pos", (attributes.get(x_key), attributes.get(y_key)))
            for attributes in network.node_attributes
        ]
        try:
            positions = np.array(coordinates, float).reshape(len(network.nodes), 2)
        except TypeError, ValueError:
            continue
        if np.isfinite(positions).all():
            is_small = len(positions) <= _MAX_NODES_TO_REFINE
            return _blend_with_ranks(positions) if is_small else positions
    return _embed_hop_distances(network)


def _blend_with_ranks(positions: FloatArray) -> FloatArray:
    """Move nodes towards their rank on each axis, so that an outlier does not compress the rest."""
    normalized = (positions - positions.min(axis=0)) / (np.ptp(positions, axis=0) + 1e-300)
    blended: FloatArray = rankdata(positions, axis=0) / len(positions) + normalized / 2
    return blended


def _embed_hop_distances(network: Network) -> FloatArray:
    """Pivot multidimensional scaling (Brandes and Pich 2007), which is linear in the link count."""
    graph = nx.empty_graph(len(network.nodes))
    graph.add_edges_from(network.link_endpoints)
    distances = np.full((len(graph), min(len(graph), _MAX_PIVOTS)), np.inf)
    for column in distances.T:
        pivot = int(distances.min(axis=1).argmax())  # the node furthest from all earlier pivots
        distances_by_node = nx.single_source_shortest_path_length(graph, pivot)
        column[list(distances_by_node)] = list(distances_by_node.values())
    squares = np.minimum(distances, distances[np.isfinite(distances)].max() + 1) ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    positions = np.linalg.svd(centred, full_matrices=False).U[:, :2]
    if len(graph) > _MAX_NODES_TO_REFINE or not nx.is_connected(graph):
        return np.array(positions)
    # The jitter separates nodes that have identical positions.
    jittered = positions + np.random.default_rng(0).normal(0, 0.01, positions.shape)
    return np.array(list(nx.kamada_kawai_layout(graph, pos=dict(enumerate(jittered))).values()))
