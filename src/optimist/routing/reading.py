"""Reading a `Network` from GML, GraphML, an edge list or a NetworkX graph."""

import os
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

lazy import networkx

from optimist import checks
from optimist.errors import OptimistError
from optimist.files import PathLike
from optimist.routing.edge_list import parse_edge_list
from optimist.routing.network import Network, Node

MAX_BYTES = 200_000_000
_GML_START = re.compile(r"^[ \t]*graph\s*\[", re.MULTILINE)
_STRING_OR_MANTISSA = re.compile(r'"[^"\n]*"|\s([-+]?\d+)(?=[eE][-+]?\d)')

type GraphLike = Network | PathLike | networkx.Graph | Iterable[Any]


def read_network(graph: GraphLike, directed: bool | None = None) -> Network:
    """Convert a file, a NetworkX graph or a list of links such as `("a", "b")` to a `Network`.

    `directed` sets the direction of an edge list. False also makes a directed graph undirected.
    """
    directed = None if directed is None else checks.parse_flag("directed", directed)
    if isinstance(graph, Network):
        network = graph
    elif isinstance(graph, str | os.PathLike):
        network = _read_file(Path(graph), directed)
    elif hasattr(graph, "is_directed"):
        network = _convert_networkx_graph(graph)
    else:
        network = _convert_links(graph, directed)
    if directed and not network.directed:
        raise OptimistError("directed=True requires link directions, but the graph is undirected.")
    return replace(network, directed=False) if directed is False else network


def _read_file(path: Path, directed: bool | None) -> Network:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise OptimistError(f"it is larger than {MAX_BYTES // 10**6} MB.")
        content = path.read_bytes()
        if b"<graphml" in content:
            return _apply_node_labels(_parse_graph(networkx.parse_graphml, content))
        text = content.decode("utf-8-sig")
        if _GML_START.search(text) or path.suffix.lower() == ".gml":
            parse_gml = partial(networkx.parse_gml, label=None)
            return _apply_node_labels(_parse_graph(parse_gml, _normalize_gml(text)))
        return _convert_links(parse_edge_list(text), directed)
    except OSError as error:
        raise OptimistError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise OptimistError(
            f"Cannot read {path}: it is not UTF-8 text (invalid byte "
            f"0x{error.object[error.start]:02x}). Convert the file to UTF-8."
        ) from error
    except OptimistError as error:
        raise OptimistError(f"Cannot read {path}: {error}") from error


def _normalize_gml(gml: str) -> str:
    """Rewrite the GML of other programs into the dialect that NetworkX parses.

    NetworkX rejects parallel links unless `multigraph 1` is declared, and reads 1e-05 as 1.
    """
    gml = _STRING_OR_MANTISSA.sub(lambda match: f"{match[0]}.0" if match[1] else match[0], gml)
    return _GML_START.sub("graph [ multigraph 1 ", gml, count=1)


def _parse_graph(parser: Callable[[Any], networkx.Graph], content: str | bytes) -> Network:
    try:
        graph = parser(content)
    except Exception as error:  # the parsers raise many exception types for malformed files
        raise OptimistError(f"it is not a valid graph ({error}).") from error
    defaults = graph.graph.get("edge_default", {})
    network = _convert_networkx_graph(graph)
    link_attributes = [defaults | attributes for attributes in network.link_attributes]
    return replace(network, link_attributes=link_attributes)


def _apply_node_labels(network: Network) -> Network:
    """Name nodes by label if their ids are serial numbers, or else by id. The other is an alias."""
    node_ids = [str(node) for node in network.nodes]
    labels = [
        str(attributes.get("label", attributes.get("name", node_id)))
        for node_id, attributes in zip(node_ids, network.node_attributes, strict=True)
    ]
    label_counts = Counter(labels)
    unique_labels = [
        label if label_counts[label] == 1 else f"{label}#{node_id}"
        for node_id, label in zip(node_ids, labels, strict=True)
    ]
    has_serial_ids = all(re.fullmatch(r"n?-?\d+", node_id) for node_id in node_ids)
    names, aliases = (unique_labels, node_ids) if has_serial_ids else (node_ids, unique_labels)
    indices_by_alias = {alias: index for index, alias in enumerate(aliases)}
    return replace(network, nodes=names, aliases=indices_by_alias)


def _convert_networkx_graph(graph: networkx.Graph) -> Network:
    node_indices = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    return Network(
        nodes=list(node_indices),
        link_endpoints=[(node_indices[tail], node_indices[head]) for tail, head, _ in edges],
        directed=graph.is_directed(),
        link_attributes=[dict(attributes) for _, _, attributes in edges],
        node_attributes=[dict(attributes) for _, attributes in graph.nodes(data=True)],
    )


def _convert_links(links: Iterable[Any], directed: bool | None) -> Network:
    node_indices: dict[Node, int] = {}
    link_endpoints: list[tuple[int, int]] = []
    link_attributes: list[dict[str, Any]] = []
    try:
        for link in links:
            if isinstance(link, str):  # "ab" would otherwise unpack as two nodes
                raise TypeError(f"A link must not be a string; got {link!r}.")
            tail, head, *attributes = link
            tail_index = node_indices.setdefault(tail, len(node_indices))
            head_index = node_indices.setdefault(head, len(node_indices))
            link_endpoints.append((tail_index, head_index))
            link_attributes.append(dict(*attributes))
    except (TypeError, ValueError) as error:
        raise OptimistError(
            "graph must be a file, a NetworkX graph, or a list of links such as ('a', 'b') or "
            f"('a', 'b', {{'delay': 2}}); got {reprlib.repr(links)}."
        ) from error
    nodes = list(node_indices)
    network = Network(nodes, link_endpoints, bool(directed), link_attributes, [{}] * len(nodes))
    return replace(network, directed=_infer_directed(network)) if directed is None else network


def _infer_directed(network: Network) -> bool:
    """Return True if Gephi's Type column says Directed, or if every link has a reverse link."""
    link_types = {
        str(attributes.get("Type", attributes.get("type"))).lower()
        for attributes in network.link_attributes
    }
    if link_types in ({"directed"}, {"undirected"}):
        return link_types == {"directed"}
    pairs = {(tail, head) for tail, head in network.link_endpoints if tail != head}
    reciprocal_pairs = sorted((tail, head) for tail, head in pairs if (head, tail) in pairs)
    if 0 < len(reciprocal_pairs) < len(pairs):
        tail, head = (network.nodes[node_index] for node_index in reciprocal_pairs[0])
        raise OptimistError(
            f"The link direction is ambiguous: {tail!r} and {head!r} are linked in both "
            "directions, and other nodes in only one. Pass --directed or --undirected "
            "(directed=True or False)."
        )
    return bool(reciprocal_pairs)
