import gzip
import io

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite

from jgb.data.graphs import read_graph
from tests.data.saving import edges_of

WRITERS = {
    "gml": nx.write_gml,
    "graphml": nx.write_graphml,
    "gexf": nx.write_gexf,
    "net": nx.write_pajek,
}
EDGES = {("Ann", "Zoë B"): 0.5, ("007", "Ann"): 2.0}
MATRIX = np.array([[0, 0.5, 0], [0, 0, 2], [0, 0, 0]])
BANNER = "%%MatrixMarket matrix coordinate"


def written(save):
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_what_networkx_writes(write, suffix, kind):
    original = kind([(*pair, {"weight": weight}) for pair, weight in EDGES.items()])
    original.add_node("alone")
    content = written(lambda stream: WRITERS[suffix](original, stream))
    for path in (write(content, f"g.{suffix}"), write(gzip.compress(content), "unnamed.gz")):
        graph = read_graph(path)
        assert graph.labels == ("007", "Ann", "Zoë B", "alone")
        assert graph.directed == original.is_directed()
        assert edges_of(graph) == EDGES
    assert edges_of(read_graph(path, weight=False)) == dict.fromkeys(EDGES, 1)


def test_gml_with_repeated_edges_and_labels(write):
    path = write(
        'Creator "a graph [sic]"\ngraph [ directed 1 node [ id 10 label "a" ] '
        'node [ id 9 label "a" ] edge [ source 9 target 10 value 2 km 5 ] '
        "edge [ source 9 target 10 value 3 km 4 ] edge [ source 10 target 9 ] ]"
    )
    assert edges_of(read_graph(path)) == {(9, 10): 3, (10, 9): 1}
    assert edges_of(read_graph(path, weight="km"))[9, 10] == 5
    with pytest.raises(ValueError, match="no edge has 'cost'; edges have 'km', 'value'"):
        read_graph(path, weight="cost")


def test_graphml_default_weight(write):
    path = write(
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><key id="w" for="edge" '
        'attr.name="Weight" attr.type="double"><default>4</default></key>'
        '<graph edgedefault="undirected"><node id="1"/><node id="2"/>'
        '<edge source="2" target="1"/></graph></graphml>'
    )
    assert edges_of(read_graph(path)) == {(1, 2): 4}
    assert edges_of(read_graph(path, directed=True)) == {(1, 2): 4, (2, 1): 4}


@pytest.mark.parametrize(
    ("sections", "directed", "expected"),
    [
        ("*Arcs\n*Edges\n2 1 0.5\n", False, {(1, 2): 0.5}),
        ("*Arcs\n1 2 c Red\n*Edges\n2 3 4\n", True, {(1, 2): 1, (2, 3): 4, (3, 2): 4}),
        ("*Arcslist\n3 1 2\n", True, {(3, 1): 1, (3, 2): 1}),
        ("*Matrix\n0 0 2\n0 0 0\n0 1 0\n", True, {(1, 3): 2, (3, 2): 1}),
    ],
)
def test_pajek_sections(write, sections, directed, expected):
    graph = read_graph(write(f'% a "note\n*Vertices 3\n{sections}', "g.net"))
    assert (graph.labels, graph.directed, edges_of(graph)) == ((1, 2, 3), directed, expected)


@pytest.mark.parametrize(
    ("save", "first"),
    [
        (lambda stream: mmwrite(stream, sparse.coo_array(MATRIX)), 1),
        (lambda stream: mmwrite(stream, MATRIX), 1),
        (lambda stream: sparse.save_npz(stream, sparse.csr_array(MATRIX)), 0),
        (lambda stream: np.savez(stream, adjacency=MATRIX), 0),
    ],
)
def test_matrices(write, save, first):
    graph = read_graph(write(written(save), "matrix"))
    assert graph.directed
    assert graph.labels == (first, first + 1, first + 2)
    np.testing.assert_array_equal(graph.adjacency.toarray(), MATRIX)


def test_symmetric_pattern_and_signed_matrices(write):
    graph = read_graph(write(f"{BANNER} pattern symmetric\r% a, b\r3 3 2\r2 1\r3 3\r"))
    assert not graph.directed
    assert edges_of(graph) == {(1, 2): 1, (3, 3): 1}
    signed = write(f"{BANNER} real general\n2 2 1\n1 2 -3\n")
    assert edges_of(read_graph(signed, weight=False)) == {(1, 2): 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.mtx", f"{BANNER} real general\n2 3 1\n1 3 1\n", "square"),
        ("g.mtx", f"{BANNER} real general\n2 2 1\n1 2 -1\n", r"\(1, 2\) has weight -1"),
        ("g.mtx", f"{BANNER} real general\n2 2 1\n1 2 1,5\n", "commas"),
        ("g.mtx", f"{BANNER} complex general\n2 2 1\n1 2 1 1\n", "real numbers"),
        ("g.mtx", f"{BANNER} real general\n2 2 3\n1 2 1\n", "cannot be read"),
        ("g.mtx", f"{BANNER} real general\n2 2 {10**12}\n", "too short"),
        ("g.mtx", f"{BANNER} real general\n{10**10} {10**10} 0\n", "limit"),
        ("g.net", f"*Vertices {10**10}\n", "limit"),
        ("g.net", "*Vertices 2\n*Arcs\n1 3\n", "line 3 .*'3' is not one"),
        ("g.gml", "graph [ node [ id 1 ]", "GML file cannot be read"),
        ("g.graphml", "<graphml><graph>", "GraphML file cannot be read"),
        ("g.gexf", "<gexf/>", "GEXF file cannot be read"),
        ("g.npz", written(lambda s: np.savez(s, np.array([{}]))), "one matrix of numbers"),
        ("g.npz", written(lambda s: np.savez(s, a=MATRIX, b=MATRIX)), "holds 'a', 'b'"),
        ("g.npz", written(lambda s: np.savez(s, MATRIX))[:-30], "one matrix of numbers"),
        ("g.npy", written(lambda s: np.save(s, np.array([{}]))), "one whole array of numbers"),
    ],
    ids=lambda value: value[-16:] if isinstance(value, str) else "bytes",
)
def test_bad_files_are_refused(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_graph(write(content, name))
