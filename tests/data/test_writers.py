"""What other libraries write by default reads back equal, or is refused with the cause."""

import json
import re
import warnings

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import io, sparse

from jgb.data.graphs import read_graph

NAMES = ["Ann", "Zoë", "007", "NA", "x-1", "Bo Marsh", "Cy Finch", "O'Neil", "a,b", "7", "e", "u"]
LABELS = [
    st.integers(2, 7).map(lambda size: list(range(size))),
    st.lists(st.integers(0, 10**4), min_size=2, max_size=7, unique=True),
    st.lists(st.sampled_from(NAMES), min_size=2, max_size=7, unique=True),
    st.lists(st.sampled_from(NAMES[:5]), min_size=2, max_size=5, unique=True),
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=7, unique=True),
]
WEIGHTS = [st.integers(1, 9), st.sampled_from([1e-5, 0.25, 1.0, 2.5, 3e12]), st.floats(1e-9, 1e6)]


@st.composite
def graphs(draw):
    graph = draw(st.sampled_from([nx.Graph, nx.DiGraph]))()
    graph.add_nodes_from(labels := draw(st.one_of(LABELS)))
    node, weight = st.sampled_from(labels), draw(st.sampled_from(WEIGHTS))
    graph.add_weighted_edges_from(draw(st.lists(st.tuples(node, node, weight), min_size=1)))
    return graph


def as_igraph(graph):
    made = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    made.vs["name"] = [str(name) for name in made.vs["name"]]
    return made


def by_igraph(method, *arguments):
    return lambda graph, path: getattr(as_igraph(graph), method)(str(path), *arguments)


def as_json(data):
    return lambda graph, path: path.write_text(json.dumps(data(graph)))


def of(convert, save):
    return lambda graph, path: save(path, convert(graph))


def frame(convert, method, **options):
    return lambda graph, path: getattr(convert(graph), method)(path, **options)


def edge_array(graph):
    return np.array(list(nx.convert_node_labels_to_integers(graph).edges(data="weight")))


def edge_frame(graph):
    return nx.to_pandas_edgelist(nx.relabel_nodes(graph, str))


def matrix_frame(graph):
    return nx.to_pandas_adjacency(nx.relabel_nodes(graph, str))


dense, csr = nx.to_numpy_array, nx.to_scipy_sparse_array
TWO_READINGS = "format="
# The writer; the first number of its nodes, if it drops names; what else it drops; and any excuse.
WRITERS = {
    "nx.edgelist": (nx.write_edgelist, None, "isolated", "names hold the separator"),
    "nx.txt": (
        nx.write_weighted_edgelist,
        None,
        "isolated",
        "hold spaces|separator|format=|weight=|heading",
    ),
    "nx.adjlist": (nx.write_adjlist, None, "weights", "names hold the separator"),
    "nx.gml": (nx.write_gml, None, "", None),
    "nx.graphml": (nx.write_graphml, None, "", None),
    "nx.gexf": (nx.write_gexf, None, "", None),
    "nx.net": (nx.write_pajek, None, "", None),
    "nx.json": (as_json(nx.node_link_data), None, "", None),
    "nx.adjacency.json": (as_json(nx.adjacency_data), None, "", None),
    "igraph.txt": (by_igraph("write_edgelist"), 0, "isolated weights", TWO_READINGS),
    "igraph.ncol": (
        by_igraph("write_ncol"),
        None,
        "isolated",
        "hold spaces|format=|weight=|heading",
    ),
    "igraph.gml": (by_igraph("write_gml"), None, "", None),
    "igraph.graphml": (by_igraph("write_graphml"), None, "", None),
    "igraph.graphmlz": (by_igraph("write_graphmlz"), None, "", None),
    "igraph.net": (by_igraph("write_pajek"), None, "", None),
    "igraph.dimacs": (by_igraph("write_dimacs", 0, 1, "weight"), 1, "", None),
    "igraph.adjacency": (by_igraph("write_adjacency"), 0, "weights", TWO_READINGS),
    "scipy.npz": (of(csr, sparse.save_npz), 0, "", None),
    "scipy.mtx": (of(csr, io.mmwrite), 1, "", None),
    "dense.mtx": (of(dense, io.mmwrite), 1, "", None),
    "scipy.mat": (of(lambda graph: {"A": csr(graph)}, io.savemat), 1, "", None),
    "numpy.npy": (of(dense, np.save), 0, "", TWO_READINGS),
    "numpy.npz": (of(dense, np.savez), 0, "", TWO_READINGS),
    "numpy.txt": (of(dense, np.savetxt), 0, "", TWO_READINGS),
    "edges.npy": (of(edge_array, np.save), 0, "isolated", "format=|square"),
    "edges.txt": (of(edge_array, np.savetxt), 0, "isolated", "format=|weight="),
    "edges.csv": (frame(edge_frame, "to_csv"), None, "isolated", None),
    "edges.parquet": (frame(edge_frame, "to_parquet"), None, "isolated", None),
    "matrix.csv": (frame(matrix_frame, "to_csv"), None, "", TWO_READINGS),
    "matrix.parquet": (frame(matrix_frame, "to_parquet"), None, "", TWO_READINGS),
}


def plain(label):
    return str(label).replace(", ", ",")  # GML spells a tuple without spaces


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=10)
@given(original=graphs())
def test_a_graph_reads_back_equal(tmp_path_factory, name, original):
    write, first, dropped, excuse = WRITERS[name]
    path = tmp_path_factory.getbasetemp() / name
    if name == "igraph.ncol":  # which writes only printable ASCII
        original = nx.relabel_nodes(original, lambda node: re.sub(r"[^!-~]", "_", str(node)))
    # Three edges between the nodes 0 and 1 are just as well a matrix.
    assume(name != "edges.npy" or edge_array(original).max() > 1)
    if name == "igraph.adjacency":  # which counts an undirected loop twice
        original.remove_edges_from(list(nx.selfloop_edges(original)))
    with warnings.catch_warnings(action="ignore"):
        write(original, path)
    try:
        graph = read_graph(path, directed=original.is_directed())
    except ValueError as error:
        assert excuse and re.search(excuse, str(error)), error
        return
    if first is not None:
        original = nx.convert_node_labels_to_integers(original, first)
    nodes = {
        plain(node): node for node in original if "isolated" not in dropped or original.degree(node)
    }
    assert {plain(label) for label in graph.labels} == {*nodes}
    order = [nodes[plain(label)] for label in graph.labels]
    expected = dense(original, order, weight=None if "weights" in dropped else "weight")
    np.testing.assert_allclose(graph.adjacency.toarray(), expected, rtol=1e-9)


KITE = nx.relabel_nodes(nx.krackhardt_kite_graph(), "n{}".format)
nx.set_edge_attributes(KITE, 2, "weight")


@pytest.mark.parametrize("name", WRITERS)
def test_an_ordinary_graph_is_never_refused(tmp_path, name):
    with warnings.catch_warnings(action="ignore"):
        WRITERS[name][0](KITE, tmp_path / name)
    graph = read_graph(tmp_path / name, directed=False)
    assert (graph.n_nodes, graph.n_edges) == (10, 18)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (nx.write_multiline_adjlist, "multiline adjacency list"),
        (nx.write_graph6, "graph6"),
        (nx.write_sparse6, "sparse6"),
        (lambda graph, path: nx.write_network_text(graph, str(path)), "a drawing"),
        (as_json(nx.cytoscape_data), "node-link"),
        (by_igraph("write_lgl"), "LGL"),
        (by_igraph("write_dot"), "DOT"),
        (by_igraph("write_leda"), "LEDA"),
        (by_igraph("write_pickle"), "pickle"),
        (of(lambda graph: csr(graph, dtype=float, format="csc"), io.hb_write), "Harwell-Boeing"),
        (frame(edge_frame, "to_json"), "node-link"),
        (frame(edge_frame, "to_pickle"), "pickle"),
        (frame(edge_frame, "to_html"), "HTML"),
        (frame(edge_frame, "to_feather"), "not a text file"),
    ],
)
def test_other_writers_are_refused_by_name(tmp_path, write, cause):
    write(KITE, tmp_path / "graph")
    with pytest.raises(ValueError, match=cause):
        read_graph(tmp_path / "graph")


def test_columns_that_pandas_numbers_are_not_an_edge(tmp_path):
    edges, path = pd.DataFrame([[5, 6], [6, 7], [7, 9], [9, 5]]), tmp_path / "edges.csv"
    edges.to_csv(path)
    assert read_graph(path).labels == (5, 6, 7, 9)
    edges.to_csv(path, index=False)
    with pytest.raises(ValueError, match="may be a header"):
        read_graph(path)
