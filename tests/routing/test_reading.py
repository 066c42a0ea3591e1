import networkx as nx
import pytest

import optimist as op
from optimist.routing.costs import parse_link_attribute, resolve_cost_weights
from optimist.routing.reading import read_network

EXPECTED_COSTS = {("a", "b"): 1.5, ("b", "Zürich"): 2.0, ("a", "Zürich"): 1e-05}


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, file_name="links.csv", **options):
        path = tmp_path / file_name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_network(path, **options)

    return write_and_read


def get_link_costs(network):
    [attribute_name] = resolve_cost_weights(network, None)
    costs = parse_link_attribute(network, attribute_name, 1e9)
    return {network.get_link_name(link_index): cost for link_index, cost in enumerate(costs)}


@pytest.mark.parametrize("graph_class", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("write_graph", [nx.write_gml, nx.write_graphml])
def test_graph_files_keep_names_costs_and_direction(tmp_path, graph_class, write_graph):
    graph = graph_class([(*link, {"delay": delay}) for link, delay in EXPECTED_COSTS.items()])
    write_graph(graph, tmp_path / "graph")
    for network in (read_network(tmp_path / "graph"), read_network(graph)):
        assert get_link_costs(network) == EXPECTED_COSTS
        assert network.directed == graph.is_directed()


@pytest.mark.parametrize(
    "text",
    [
        "source,target,delay\na,b,1.5\nb,Zürich,2\na,Zürich,1e-05\n",
        '\ufeffFrom; To; Delay\r\n"a"; b; 1,5\r\n;;\r\nb;Zürich;2\r\na;Zürich;0,00001',
        "Our links\n\ndelay\ttarget\tsource\t\n1.5\tb\ta\t\n2\tZürich\tb\n1e-5\tZürich\ta\n",
        "# by hand\na b 1.5\nb  Zürich 2\na Zürich 1e-5\n",
        "here,there,ms\na,b,1.5\nb,Zürich,2\nhere,there,ms\na,Zürich,1e-5\n",
        ",source,target,delay,note\n0,a,b,1.5,x\n1,b,Zürich,2,\n2,a,Zürich,1e-5,\n",
    ],
)
def test_edge_list_dialects_give_the_same_network(read_content, text):
    network = read_content(text)
    assert get_link_costs(network) == EXPECTED_COSTS
    assert not network.directed


def test_gml_supports_exponents_parallel_links_and_duplicate_labels(read_content):
    network = read_content(
        """Creator "igraph"
        graph
        [
          node [ id 0 label "Genève 1e5" ] node [ id 1 label "None" ] node [ id 2 label "None" ]
          edge [ source 0 target 1 dist 1e-05 ] edge [ source 0 target 1 dist 3 ]
        ]""",
        "zoo.gml",
    )
    assert network.nodes == ["Genève 1e5", "None#1", "None#2"]
    assert list(get_link_costs(network).items()) == [
        (("Genève 1e5", "None#1", 0), 1e-05),
        (("Genève 1e5", "None#1", 1), 3),
    ]
    assert network.get_node_index("2") == 2


def test_graphml_defaults_fill_in_missing_costs(read_content):
    network = read_content(
        """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="d" for="edge" attr.name="delay" attr.type="double"><default>7</default></key>
        <graph edgedefault="directed"><node id="a"/><node id="b"/><edge source="a" target="b"/>
        <edge source="b" target="a"><data key="d">2</data></edge></graph></graphml>"""
    )
    assert get_link_costs(network) == {("a", "b"): 7, ("b", "a"): 2}


def test_edge_list_is_directed_if_declared_or_if_all_links_are_reciprocal(read_content):
    assert read_content("source,target\na,b\nb,c", directed=True).directed
    assert read_content("Source,Target,Type\na,b,Directed\nb,c,Directed").directed
    assert read_content("source,target,delay\na,b,1\nb,a,9").directed
    assert not read_content("source,target,delay\na,b,1\nb,a,9\nb,c,1", directed=False).directed


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "not GML, GraphML or an edge list"),
        ("source,target,delay\n", "no links"),
        ("source,target,delay\na,,1", "line 2 does not name both ends"),
        ("source,target,delay\na,b,1,5", "line 2 has 4 cells"),
        ("source,target,delay,delay\na,b,1,2", "2 columns are named 'delay'"),
        ("source,target,delay\na,b,1\nb,a,9\nb,c,1", "--directed or --undirected"),
        ("source,target,delay\nplant,b,1\nplant,c,1\nPlant,d,1", "'Plant' looks like"),
        ("source;target;delay\na;b;1,500", "must be a number, not '1,500'"),
        ("source,target,delay\na,b,-1", r"delay of the link \('a', 'b'\) must be at least 0"),
        ("source,target,delay\na,b,1\nb,c,", r"delay of the link \('b', 'c'\) is missing"),
        ("source,target,ms,km\na,b,1,2", "cost attribute is ambiguous.*ms, km, hops"),
        ("source,target\nZürich,b".encode("utf-16"), "not UTF-8"),
        ("graph [ node [ id 0 ", "not a valid graph"),
        ("<graphml><graph", "not a valid graph"),
    ],
)
def test_invalid_file_error_names_the_cause(read_content, content, expected_message):
    with pytest.raises(op.OptimistError, match=expected_message):
        get_link_costs(read_content(content))


@pytest.mark.parametrize(
    ("graph", "options", "expected_message"),
    [
        ("absent.gml", {}, "Cannot read absent.gml"),
        (["ab", "bc"], {}, "list of links"),
        (None, {}, "list of links"),
        (nx.empty_graph(3), {}, "number of links"),
        (nx.path_graph(3), {"directed": True}, "the graph is undirected"),
    ],
)
def test_invalid_graph_argument_is_rejected(graph, options, expected_message):
    with pytest.raises(op.OptimistError, match=expected_message):
        read_network(graph, **options)
