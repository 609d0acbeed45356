"""Input past a stated size is refused before memory is spent on it."""

import gzip
import io
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

import jgb
from jgb.data import files
from jgb.graphs import named

MANY = 20_000_000


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.mtx", f"%%MatrixMarket matrix coordinate pattern general\n{MANY} {MANY} 1\n1 2\n"),
        ("g.net", f"*Vertices {MANY}\n"),
        ("g.col", f"p edge {MANY} 0\n"),
        ("g.graph", f"{MANY} 0\n"),
        ("g.csv", "1," * 200_000),
        ("g.txt", "a" * 11_000_000),
    ],
    ids=lambda text: text[:8],
)
def test_declared_sizes(write, name, text):
    with pytest.raises(ValueError, match="limit"):
        jgb.read_graph(write(text, name))


def test_a_sparse_archive_of_too_many_nodes(tmp_path):
    sparse.save_npz(tmp_path / "g.npz", sparse.coo_array((MANY, MANY)))
    with pytest.raises(ValueError, match="20,000,000 nodes"):
        jgb.read_graph(tmp_path / "g.npz")


@pytest.mark.parametrize(
    "save",
    [
        lambda stream, zeros: stream.write(gzip.compress(zeros.tobytes())),
        np.savez_compressed,
        lambda stream, zeros: savemat(stream, {"A": zeros}, do_compression=True),
        lambda stream, zeros: pd.DataFrame({"a": ["x" * 100] * zeros.size}).to_parquet(stream),
    ],
)
def test_files_that_unpack_past_the_limit(write, monkeypatch, save):
    monkeypatch.setattr(files, "MOST_BYTES", 50_000)
    save(stream := io.BytesIO(), np.zeros((100, 100)))
    assert stream.tell() < 5000
    with pytest.raises(ValueError, match="limit of 50,000 bytes once unpacked"):
        jgb.read_graph(write(stream.getvalue()))


def test_too_many_lines(write, monkeypatch):
    monkeypatch.setattr(files, "MOST_LINES", 10)
    with pytest.raises(ValueError, match="limit of 10 lines"):
        jgb.read_ratings(write("1 2 3\r" * 11))


@pytest.mark.parametrize(
    "generate",
    [
        partial(jgb.lattice, [10**5, 10**5]),
        partial(jgb.lattice, np.full(64, 2)),
        partial(jgb.erdos_renyi, 10**9, 0),
        partial(jgb.erdos_renyi, 10**5, 0.5),
        partial(jgb.barabasi_albert, 10**6, 1000),
        partial(jgb.stochastic_block_model, [10**5] * 2, 0, 0.5),
        partial(jgb.knn_graph, np.arange(10**4)[:, None], 9999),
        partial(named.experts, 10**5),
        partial(named.bandit, 10**9),
        partial(named.loopy_star, 10**9),
        partial(named.total_order, 10**5),
        partial(named.queen, 1000),
    ],
)
def test_generators(generate):
    with pytest.raises(ValueError, match="but the limit is"):
        generate()


@pytest.mark.parametrize("shape", [[1], [4], [2, 3], [3, 1, 2], [2, 3, 4]])
def test_a_lattice_is_networkx_grid(shape):
    graph, grid = jgb.lattice(shape), nx.grid_graph(shape[::-1])
    assert graph.labels == tuple(grid)
    np.testing.assert_array_equal(graph.adjacency.toarray(), nx.to_numpy_array(grid))


def test_a_large_block_model_has_its_densities():
    graph = jgb.stochastic_block_model([30_000, 0, 10_000], 1e-4, 2e-5)
    links, first = graph.adjacency, 30_000
    counts = links[:first, :first].nnz / 2, links[first:, first:].nnz / 2, links[:first, first:].nnz
    np.testing.assert_allclose(counts, [45_000, 5000, 6000], rtol=0.05)
    assert not links.diagonal().any()


def test_a_queen_sees_her_lines():
    down, across = (abs(at[:, None] - at) for at in np.divmod(np.arange(25), 5))
    sees = (down == 0) | (across == 0) | (down == across)
    np.testing.assert_array_equal(named.queen(5).adjacency.toarray(), sees)
