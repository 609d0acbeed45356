"""Each reader explains every cell of a file or refuses it, and its advice leads to the truth."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

import jgb
from tests.data.saving import edges_of, saved_forms

PATH = {(1, 2): 1, (2, 3): 1, (3, 4): 1}
WEIGHED = {(1, 2): 5, (2, 3): 0.5}
SQUARE = np.array([[0, 5, 0], [5, 0, 0.5], [0, 0.5, 0]])
BANNER = "%%MatrixMarket matrix coordinate"
MATRIX_FORMS = saved_forms("town,Zoë,Bob,7\nBob,1.5,0,2\n7,0,2,0\nZoë,0,1.5,0\n")


def saved(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


def parts(stem, matrix):
    rows = sparse.csr_array(matrix)
    return {stem + part: getattr(rows, part) for part in ("data", "indices", "indptr", "shape")}


def graphml(body, keys=""):
    return f'<graphml>{keys}<graph edgedefault="undirected">{body}</graph></graphml>'


def gexf(edge, graph=""):
    return (
        '<gexf xmlns="http://example.org/any"><graph mode="dynamic">'
        f'{graph}<nodes><node id="1"/><node id="2"/></nodes><edges>{edge}</edges></graph></gexf>'
    )


NODES = '<node id="1"/><node id="2"/>'
EDGE = '<edge source="1" target="2"'
TITLED = '<attributes class="edge"><attribute id="0" title="weight"/></attributes>'
READ = [
    ("g.txt", "1 -> 2\n2 -> 3\n3 -> 2\n", {(1, 2): 1, (2, 3): 1, (3, 2): 1}),
    ("g.txt", "2 -- 1 5\n3 -- 2 0.5\n", WEIGHED),
    ("g.txt", "1 <- 2\n", {(2, 1): 1}),
    ("g.csv", "ID,U,V\n7,1,2\n8,2,3\n9,3,4\n", PATH),
    ("g.csv", "id,citing,cited\n7,1,2\n8,2,3\n9,3,4\n6,2,1\n", PATH),
    ("g.csv", "from,to,directed\n2,1,no\n2,3,yes\n", {(2, 1): 1, (1, 2): 1, (2, 3): 1}),
    ("g.csv", "from,to\n#,a\n", {("#", "a"): 1}),
    ("g.txt", "(0, 1) (2, 3) 2.5\n", {("(0, 1)", "(2, 3)"): 2.5}),
    ("g.txt", "a b\tc {d\t{'x': {'weight': 9}, 'weight': np.float64(2.0)}\n", {("a b", "c {d"): 2}),
    ("g.txt", "c note\np edge 4 3\ne 1 2\nn 1 9\ne 3 2\ne 3 4\n", PATH),
    ("g.txt", "# p edge 4 3\ne 1 2\ne 2 3\ne 3 4\n", PATH),
    ("g.txt", "p sp 3 2\na 2 1 5\na 2 3 1e-2\n", {(2, 1): 5, (2, 3): 0.01}),
    ("g.graph", "% note\n5 3\n2\n1 3\n2 4\n3\n\n", PATH),
    ("g.metis", "3 2 011\n9 2 5\n9 1 5 3 0.5\n9 2 0.5\n", WEIGHED),
    ("g.txt", "#make.py -q\n# GMT Mon Jan  1 00:00:00 2024\n# \na b\nb\n", {("a", "b"): 1}),
    ("g.adjlist", "2: 1, 3\n3: 4\n", PATH),
    ("g.csv", "1,2,3\n0,5,0\n5,0,0.5\n0,0.5,0\n", WEIGHED),
    ("g.csv", "0;0,5\n0,5;0\n", {(0, 1): 0.5}),
    ("g.mtx", f"{BANNER} real symmetric\n3 3 2\n2 1 +0.5D+01\n3 2 5d-1\n", WEIGHED),
    ("g.mtx", f"{BANNER} integer symmetric\n3 3 2\n2 1 5\n3 2 0.5\n", WEIGHED),
    ("g.gml", 'graph [ By hand node [ id 1 ] node [ id "2" ] edge [ source 1 target "2" '
     "directed 0 weight 3E-7 ] ]", {(1, 2): 3e-7}),
    ("g.net", "*Vertices 4 1\n*Matrix\n5 0 2\n", {(1, 2): 5, (1, 4): 2}),
    ("g.xml", graphml(f'<node id="3"><graph>{NODES}{EDGE}/></graph></node>'), {(1, 2): 1}),
    ("g.xml", graphml(f"{NODES}{EDGE}/>", '<key id="weight"><default>3</default></key>'),
     {(1, 2): 3}),
    ("g.xml", gexf(f'{EDGE} start="1" weight="4"/>'), {(1, 2): 4}),
    ("g.txt", json.dumps({"nodes": [{"name": "b"}, {"name": "a"}],
                          "links": [{"source": 0, "target": 1, "value": 2}]}), {("a", "b"): 2}),
    ("g.npy", saved(np.save, [[1, 2, 3, 2], [2, 3, 4, 1]]), PATH),
    ("g.npz", saved(np.savez, **parts("adj_", SQUARE), **parts("attr_", np.eye(3)),
                    labels=[0, 0, 1], node_names=["3", "2", "1"], idx_to_class={}),
     {(2, 3): 5, (1, 2): 0.5}),
    ("g.mat", saved(savemat, {"Problem": {"A": sparse.csc_array(SQUARE), "id": 7}}), WEIGHED),
]  # fmt: skip

# A file, the cause that it is refused for, the advice, and what that gives.
ADVISED = [
    ("1,2,3,2\n2,3,4,1\n", 'format="edge_index"', {"format": "edge_index"}, PATH),
    ("0,1,2\n1,2,0\n", 'format="edge_index"', {"format": "edge_index"},
     {(0, 1): 1, (1, 2): 1, (0, 2): 1}),
    ("2 1 3\n3 4\n4\n", 'format="adjlist"', {"format": "adjlist"}, PATH),
    ("4 3\n2\n1 3\n2 4\n3\n", 'format="metis"', {"format": "metis"}, PATH),
    ("3 3\n2 3\n1 3\n1 2\n", 'format="metis"', {"format": "metis"},
     {(1, 2): 1, (2, 3): 1, (1, 3): 1}),
    ("1: 2\n2: 3\n3: 4\n", 'format="adjlist"', {"format": "adjlist"}, PATH),
    ("71 1 2\n85 2 3\n93 3 4\n97 2 1\n", "numbers the rows", {"ends": (2, 3), "weight": False},
     PATH),
    ("1 2 400000000\n2 3 3000000000\n", "weight=3", {"weight": 3}, {(1, 2): 4e8, (2, 3): 3e9}),
    ("e 1 2\ne 2 3\ne 3 4\n", r"ends=\(2, 3\)", {"ends": (2, 3)}, PATH),
    ("1 knows 2\n2 knows 3\n3 knows 4\n", r"ends=\(1, 3\)", {"ends": (1, 3)}, PATH),
    ("0 3 4\n1 1 2\n2 2 3\n3 2 1\n", r"ends=\(2, 3\) and weight=False",
     {"ends": (2, 3), "weight": False}, PATH),
    ("a pp b\nb pd c\n", "which two of the 3", {"ends": (1, 3)}, {("a", "b"): 1, ("b", "c"): 1}),
    ("club,who,whom\n9,1,2\n9,2,3\n8,3,4\n8,2,1\n", "which two",
     {"ends": ("who", "whom"), "weight": False}, PATH),
    ("from,to,km\n1,2,5\n2,3,0.5\n", 'weight="km"', {"weight": "km"}, WEIGHED),
    ("1 2 1999\n2 3 2004\n3 4 1987\n2 1 1999\n", "weight=False", {"weight": False}, PATH),
    ("1 0 1\n0 1 0\n0 1 1\n", 'format="matrix"', {"format": "matrix", "directed": False},
     {(0, 0): 1, (1, 1): 1, (2, 2): 1, (0, 2): 1, (1, 2): 1}),
    (saved(savemat, {"A": SQUARE, "B": SQUARE}), 'weight="A"', {"weight": "A"}, WEIGHED),
]  # fmt: skip

REFUSED = [
    ("g.txt", "Al Fox Bo Wren {}\n", "names hold the separator"),
    ("g.txt", "Al Fox Bo Wren\nBo Wren Cy Fox\n", "If names hold spaces"),
    ("g.txt", "My graph\na b {}\n", "line 1 lacks the {}"),
    ("g.txt", "[1, 2]\n[2, 3]\n", "cuts brackets apart"),
    ("g.txt", "1 -> 2\n3 <- 2\n", "line 2: every arrow"),
    ("g.txt", "5 3\n1 2\n2 3\n4 5\n", "count the nodes and edges"),
    ("g.txt", "1 0.5\n2 0.75\n3 0.25\n5 0.5\n", "amounts"),
    ("g.csv", ",x,y\nann,1,0\nbo,0,1\ncy,1,1\n", "which two"),
    ("g.csv", "from,to,value,count\n1,2,3,4\n", "'value', 'count' may or may not"),
    ("g.col", "e 1 2\ne 2 3\n", "needs one line 'p edge"),
    ("g.csv", "userId,itemId\n1,2\n2,7\n1,7\n", "users and items share ids"),
    ("g.col", "p edge 4 5\ne 1 2\ne 2 3\n", "declares 5 edges, but lists 2"),
    ("g.col", "p edge 2 1\ne 1 3\n", "3 is not one"),
    ("g.graph", "3 1\n2\n3\n", "both of its nodes"),
    ("g.adjlist", "1 2 0.5\n2 3 1.5\n", "no weights"),
    ("g.mtx", f"{BANNER} pattern general\n2 2 1\n1 2 7\n", "2 numbers a line, not 3"),
    ("g.mtx", f"{BANNER} real general\n2 2 1\n1 2 7kg\n", "column 3 needs a number"),
    ("g.mtx", f"{BANNER} real symmetric\n2 2 2\n1 2 7\n2 1 7\n", "both ways"),
    ("g.net", "*Vertices 2\n*Edges\n1 2\n*Vertices 2\n", "line 4 .*one network"),
    ("g.net", "*Vertices 2\n*Arcs :1\n1 2\n*Arcs :2\n2 1\n", "second relation"),
    ("g.net", "*Vertices 2\n1 Al Fox\n2 Bo Wren\n", "line 2 .*needs quotes"),
    ("g.net", "*Vertices 2\n*Matrix\n0 1\n", "2 rows of 2"),
    ("g.gml", "graph [ node [ id 1 ] ] graph [ node [ id 1 ] ]", "more than one graph"),
    ("g.gml", "graph [ node [ id 1 ] edge [ source 1 target 1 km 3 ] ]", 'weight="km"'),
    ("g.xml", graphml(f"{NODES}</graph><graph>"), "holds 2 graphs"),
    ("g.xml", graphml(f"{NODES}<hyperedge/>"), "hyperedge"),
    ("g.xml", graphml(f"{EDGE}/>"), "not among the nodes"),
    ("g.xml", gexf(f'{EDGE}><attvalue for="0" value="1"/><attvalue for="0" value="2"/></edge>',
                   TITLED), "must be one number"),
    ("g.json", '{"nodes": [1], "edges": [], "arcs": [[1, 1]]}', "'arcs' may hold more"),
    ("g.npz", saved(np.savez, edges=[[0, 1, 2, 3], [1, 2, 3, 0]], w=np.ones(4)), "may belong"),
]  # fmt: skip


def short(value):
    return value[-24:] if isinstance(value, str) else type(value).__name__


@pytest.mark.parametrize(("name", "content", "expected"), READ, ids=short)
def test_graphs_that_are_read(write, name, content, expected):
    assert edges_of(jgb.read_graph(write(content, name))) == expected


@pytest.mark.parametrize(("content", "advice", "options", "expected"), ADVISED, ids=short)
def test_advice_leads_to_the_right_graph(write, content, advice, options, expected):
    with pytest.raises(ValueError, match=advice):
        jgb.read_graph(write(content))
    assert edges_of(jgb.read_graph(write(content), **options)) == expected


@pytest.mark.parametrize(("name", "content", "cause"), REFUSED, ids=short)
def test_graphs_that_are_refused(write, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        jgb.read_graph(write(content, name))


@pytest.mark.parametrize("form", MATRIX_FORMS)
def test_a_matrix_follows_its_names_however_it_is_saved(write, form):
    graph = jgb.read_graph(write(MATRIX_FORMS[form]))
    assert edges_of(graph) == {("Bob", "Zoë"): 1.5, ("7", "Bob"): 2}


def test_parquet_serves_every_reader(tmp_path):
    path = tmp_path / "table"
    pd.Series([0.5, 2.0], pd.RangeIndex(1, -1, -1), name="income").to_frame().to_parquet(path)
    assert jgb.read_values(path, jgb.lattice([2])).tolist() == [2, 0.5]
    losses = pd.DataFrame({"7": [0.5, 1], "3": [0, 0.25]}, pd.date_range("2024-01-01", periods=2))
    losses.to_parquet(path)
    assert jgb.read_losses(path).to_dict("list") == {7: [0.5, 1], 3: [0, 0.25]}
    ratings = pd.DataFrame({"user": ["a,b", "007"], "item": [1, 2], "rating": [4.5, 1]})
    ratings.to_parquet(path)
    assert jgb.read_ratings(path).to_dict("list") == ratings.to_dict("list")


def test_recbole_ratings(write):
    path = write("timestamp:float\titem_id:token\tuser_id:token\trating:float\n1.6e9\t8\t2\t4\n")
    assert jgb.read_ratings(path).to_numpy().tolist() == [[2, 8, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("user_id:token\titem_id:token\ttimestamp:float\n1\t8\t17\n", "no column holds ratings"),
        ("user,item,session_id\n1,8,17\n", "no column holds ratings"),
        ("1,8,1600000000\n2,8,1600000007\n", "no column holds ratings"),
        ("3,4.5,1\n2,1.5,3\n", "matrix"),
        ("1,5,3,4,2\n2,1,1,4,5\n", "matrix"),
        ("user,Alien,Heat\n1,4,5\n2,3,1\n3,5,2\n", "matrix"),
    ],
)
def test_tables_without_a_column_of_ratings(write, text, cause):
    with pytest.raises(ValueError, match=cause):
        jgb.read_ratings(write(text))


@pytest.mark.parametrize("name", ["index", "time", "step", "\x85"])
def test_an_arm_may_have_any_name(write, name):
    text = f"date,a,{name}\n2020-05-01,1,0.5\n2020-05-02,0,0.25\n2020-05-03,0,0.75\n"
    assert list(jgb.read_losses(write(text))) == ["a", name]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,index\n1,0.25\n0,0.5\n0,0.75\n", "may name the rounds or be an arm"),
        ("n,a\n10,0.5\n20,0.5\n30,0.25\n", "may count the rounds"),
        ("date,stock,loss\n2020-05-01,a,0.5\n2020-05-01,b,0.25\n", "each row's arm"),
        ("arm,mon,tue\na,0.5,1\nb,0.25,0\n", "each row's arm"),
        ("a,b,Total\n0.5,1,1.5\n0.25,0,0.25\n", "sums up the others"),
    ],
)
def test_loss_tables_of_another_shape(write, text, cause):
    with pytest.raises(ValueError, match=cause):
        jgb.read_losses(write(text))


@pytest.mark.parametrize(
    ("name", "codes"), [("floor", [10, 10, 30, 30, 70]), ("Class", [3, 5, 8, 9, 11])]
)
def test_codes_with_gaps_are_not_amounts_until_the_user_says(write, name, codes):
    path, graph = write(pd.Series(codes, name=name).to_csv()), jgb.lattice([5])
    with pytest.raises(ValueError, match="category codes"):
        jgb.read_values(path, graph)
    assert jgb.read_values(path, graph, amounts=True).tolist() == codes


def test_the_points_of_a_frame_keep_their_labels():
    points = pd.DataFrame({"x": [0, 9, 1, 8]}, index=[*"dcba"])
    assert {*edges_of(jgb.knn_graph(points, 1))} == {("d", "b"), ("c", "a")}
    with pytest.raises(ValueError, match="another order"):
        jgb.knn_graph(points, 1, labels="abcd")


def test_spectral_policies_take_arcs_that_all_go_both_ways(write):
    graph = jgb.read_graph(write("% asym\n1 2\n2 1\n2 3\n3 2\n"))
    assert graph.directed
    np.testing.assert_allclose(jgb.eigenbasis(graph).values, [0, 1, 3], atol=1e-6)
    with pytest.raises(ValueError, match="undirected"):
        jgb.eigenbasis(jgb.read_graph(write("% asym\n1 2 1\n2 1 3\n2 3 1\n3 2 1\n")))
