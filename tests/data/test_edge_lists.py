import gzip
import io
import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jgb.data.graphs import read_graph
from tests.data.saving import edges_of, saved_forms

FORMS = saved_forms("source,target,weight\nZoë,Bob,1.5\nBob,Ann,2\nAnn,Zoë,0.25\n")
PATH = {(1, 2): 1, (2, 10): 1}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_read_alike(write, form):
    graph = read_graph(write(FORMS[form]), directed=True)
    assert graph.labels == ("Ann", "Bob", "Zoë")
    assert edges_of(graph) == {("Zoë", "Bob"): 1.5, ("Bob", "Ann"): 2, ("Ann", "Zoë"): 0.25}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 10\n1 2\n", PATH),
        ("2.0,10.0\n1.0,2.0\n", PATH),
        ("citing,cited\n2,10\n1,2\n", PATH),
        ("TARGET,Source\n10,2\n2,1\n", PATH),
        (",u,v\n0,2,10\n1,1,2\n", PATH),
        ("#note\n2 10\n#5 6\n1 2\n", PATH),
        ("2 10 1082040961\n1 2 1082155839\n", PATH),
        ("source,target,year\n2,10,1999\n1,2,2004\n", PATH),
        ("1 2\t3\t1082040961\n2 10\t4\t1082040999\n", {(1, 2): 3, (2, 10): 4}),
        ("1 2 0,5\n2 10 1,5\n", {(1, 2): 0.5, (2, 10): 1.5}),
        ("007,NA\nNA,7\n", {("007", "NA"): 1, ("NA", "7"): 1}),
        ("007 7\n7 8\n", {("007", "7"): 1, ("7", "8"): 1}),
        ("+1 1\n1 2\n", {("+1", "1"): 1, ("1", "2"): 1}),
        ("1.1 1.10\n1.10 2\n", {("1.1", "1.10"): 1, ("1.10", "2"): 1}),
        (f"{2**64} {2**64 + 1}\n", {(2**64, 2**64 + 1): 1}),
        ("#ai,#ml\n#ml,#art\n", {("#ai", "#ml"): 1, ("#ml", "#art"): 1}),
        ("gene1 gene2\nab cd\n", {("ab", "cd"): 1}),
        ("gene1 gene2\ngene3 gene4\n", {("gene1", "gene2"): 1, ("gene3", "gene4"): 1}),
        ('from,to\n"Lee, Dan",New York\n', {("Lee, Dan", "New York"): 1}),
        ("from,to\nË,−2\n", {("Ë", "−2"): 1}),
    ],
)
def test_labels_headers_and_weights(write, text, expected):
    assert edges_of(read_graph(write(text), directed=True)) == expected


def test_an_odd_id_far_down_the_file_stays_text(write):
    rows = "".join(f"{i} {i + 1}\n" for i in range(300))
    for odd in ("007", "NA"):
        assert {odd, "7"} <= set(read_graph(write(f"{rows}{odd} 1\n")).labels)


@given(st.lists(st.tuples(*[st.integers(0, 12)] * 2, st.integers(1, 9)), min_size=4), st.randoms())
def test_row_order_does_not_matter(tmp_path_factory, rows, random):
    expected = {}
    for u, v, weight in rows:
        pair = min(u, v), max(u, v)
        expected[pair] = max(weight, expected.get(pair, 0))
    random.shuffle(rows)
    path = tmp_path_factory.getbasetemp() / "shuffled.txt"
    path.write_text("".join(f"{u} {v} {weight}\n" for u, v, weight in rows))
    graph = read_graph(path)
    assert graph.labels == tuple(sorted({node for pair in expected for node in pair}))
    assert edges_of(graph) == expected


def test_files_that_networkx_and_numpy_write(write):
    karate = nx.karate_club_graph()
    written, saved = io.BytesIO(), io.BytesIO()
    nx.write_edgelist(karate, written)
    np.savetxt(saved, list(karate.edges(data="weight")))
    for stream in (written, saved):
        graph = read_graph(write(stream.getvalue()))
        assert edges_of(graph) == {(u, v): w for u, v, w in karate.edges(data="weight")}
    assert edges_of(read_graph(write("a b {}\nc d {}\n"))) == {("a", "b"): 1, ("c", "d"): 1}


@pytest.mark.parametrize(
    ("top", "directed"),
    [
        ("", False),
        ("# Directed graph (each unordered pair of nodes is saved once)\n", True),
        ("# Undirected graph: friends\n", False),
        ("# Directed by Kurosawa\n", False),
        ("% asym unweighted\n% 2 3 3\n", True),
        ("% sym unweighted\n", False),
    ],
)
def test_declared_direction(write, top, directed):
    path = write(top + "1 2\n2 10\n")
    assert read_graph(path).directed == directed
    assert read_graph(path, directed=not directed).directed != directed


def test_gephi_mixes_directed_and_undirected_edges(write):
    graph = read_graph(write("Source,Target,Type\na,b,Directed\nb,c,undirected\n"))
    assert set(edges_of(graph)) == {("a", "b"), ("b", "c"), ("c", "b")}


@pytest.mark.parametrize(
    ("weight", "expected"), [(True, 2), ("KM", 7), (4, 7), ("4", 7), (False, 1), (None, 1)]
)
def test_choosing_the_weight(write, weight, expected):
    path = write("source,target,weight,km\na,b,2,7\n")
    assert edges_of(read_graph(path, weight=weight)) == {("a", "b"): expected}


def test_the_report_states_each_assumption(write):
    lines = []
    read_graph(write("a b 1\nb a 3\nb b 1\nb B 0\n", "e.txt"), report=lines.append)
    assert [line.removeprefix("e.txt: ") for line in lines] == [
        "no header",
        "edges run from column 1 to column 2",
        "weights are column 3",
        "undirected, as the file declares no direction",
        "left out 1 edge of weight 0",
        "merged 1 repeated or reversed edge, keeping the largest weight",
        "kept 1 self-loop",
        "names spelt almost alike are different nodes: ('B', 'b')",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no data"),
        ("source,target\n", "header but no data"),
        ("1\n2\n3\n", "two columns"),
        ("# note\n\n1 2 1\n2 3 -1\n", "line 4: the weight -1 is negative"),
        ("1,2,n/a\n2,3,1\n3,4,1\n", "line 1: 'n/a' in column 3"),
        ("1,2,1\n2,3,inf\n", "line 2: 'inf'"),
        ("1 2\n2 3 1\n3 4 1\n", "line 1 has 2 cells"),
        ("1 2\n2 3 4\n3 4\n4 5\n", "line 2: there are more cells"),
        ("1 2\n" * 200 + "1 2 3\n", "line 201"),
        ("1,2\n2,\n3,4\n4,5\n", "line 2: column 2 is empty"),
        ('source,target\n1,2\n"3,4\n5,6\n7,8\n', "quote"),
        ("from;to;weight\n1;2;1,500\n2;3;7\n", "thousands"),
        ("from;to;weight\n1;2;1.500\n2;3;7\n", "thousands"),
        ("from;to;weight\n1;2;1.5\n2;3;2,5\n", "thousands"),
        ("from,to\n1,2\n#REF!,3\n4,5\n", "line 3: '#REF!'"),
        ("from,to\n1,2\n3,1.23457E+14\n", "not a plain id"),
        ('from,to\n1,2\n"1,200",3\n', "not a plain id"),
        ("from,to\n1,2\n2,3\nTotal,5\n", "line 4: 'Total' looks like a row of totals"),
        ("person,friend\nAnn,Bob\nBob,Cy\n", "may be an edge or a heading"),
        ("V1,V2\nAnn,Bob\nBob,Cy\n", "may be an edge or a heading"),
        ("from,to\nid,id\n1,2\n2,3\n", "line 2: .* may be an edge or a heading"),
        ("from,to\na,b\n\nfrom,to\nb,c\n", "line 4: the header is repeated"),
        ("from,to\n" + "1,2\n" * 200 + "from,to\n", "line 202: the header is repeated"),
        ("a,b,NaN\nc,d,1\nd,e,2\n", "line 1: 'NaN'"),
        ("% bip unweighted\n1 1\n1 2\n", "bipartite"),
        ("Source,Target,Type\na,b,Directed\nb,c,Mutual\n", "line 3: the type 'Mutual'"),
        (gzip.compress(b"1 2\n" * 50)[:-9], "gzip file is damaged"),
        (bytes(range(256)), "not a text file"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_bad_files_are_refused_by_name_and_cause(write, content, message):
    with pytest.raises(ValueError, match=rf"file\.csv: .*{message}"):
        read_graph(write(content))


def test_an_unknown_weight_lists_the_columns(write):
    with pytest.raises(ValueError, match=r"no column 'cost'.*'km'"):
        read_graph(write("source,target,km\na,b,7\n"), weight="cost")


@given(st.lists(st.text("abé語", min_size=1, max_size=30), min_size=2, max_size=8, unique=True))
def test_names_of_any_length_stay_whole_even_far_down_the_file(tmp_path_factory, names):
    names = [f"{stem}{name}" for name in names for stem in ("x", "x" * 15)]
    edges = [("p", "q")] * 120 + list(itertools.pairwise(names))
    path = tmp_path_factory.mktemp("names") / "edges.csv"
    path.write_bytes(("source,target\n" + "".join(f"{u},{v}\n" for u, v in edges)).encode())
    graph = read_graph(path, directed=True)
    assert graph.labels == tuple(sorted([*names, "p", "q"]))
    assert edges_of(graph) == dict.fromkeys(edges, 1)


@pytest.mark.parametrize("width", [7, 8, 15, 16, 55, 56, 200])
def test_names_that_differ_in_one_place_are_different_nodes(write, width):
    names = ["n" * at + "m" + "n" * (width - 1 - at) for at in range(width)]
    rows = "".join(f"{u},{v}\n" for u, v in itertools.pairwise(names))
    graph = read_graph(write("source,target\n" + rows), directed=True)
    assert edges_of(graph) == dict.fromkeys(itertools.pairwise(names), 1)


def test_a_round_thousand_with_a_point_is_not_taken_for_a_small_id(write):
    with pytest.raises(ValueError, match=r"line 3: '2\.000' in column 'target' is not a plain id"):
        read_graph(write("source;target\n1;2\n3;2.000\n"))
    assert edges_of(read_graph(write("2.000 10.000\n1.000 2.000\n"), directed=True)) == PATH
