"""The six headline workloads: each is a 16-point grid, times many seeds."""

import functools
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse import eye_array
from scipy.spatial import KDTree

NOISE = 0.1
REGULARIZATIONS = (0.001, 0.01, 0.1, 1.0)
EXPLORATIONS = (0.01, 0.1, 1.0, 10.0)
LEARNING_RATES = tuple(np.geomspace(0.003, 0.1, 16).tolist())
GRID_POINTS = 16


class Workload(NamedTuple):
    policy: str
    arms: int
    horizon: int


WORKLOADS = {
    "ucb-500": Workload("ucb", 500, 250),
    "ts-500": Workload("ts", 500, 250),
    "ucb-2000": Workload("ucb", 2000, 500),
    "ts-2000": Workload("ts", 2000, 500),
    "exp3ix-100": Workload("exp3ix", 100, 5000),
    "exp3ix-10000": Workload("exp3ix", 10_000, 20_000),
}


class Smooth(NamedTuple):
    weights: np.ndarray
    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    means: np.ndarray


@functools.cache
def smooth_problem(arms):
    """Barabási–Albert up to 1,000 nodes, else 10 nearest neighbours; means from 20 eigenvectors."""
    rng = np.random.default_rng(0)
    if arms > 1000:
        points = rng.normal(size=(arms, 10))
        nearest = KDTree(points).query(points, k=range(2, 12))[1]
        network = nx.Graph(dict(enumerate(nearest.tolist())))
    else:
        network = nx.barabasi_albert_graph(arms, 3, seed=0)
    weights = nx.to_numpy_array(network, nodelist=range(arms))
    eigenvalues, eigenvectors = np.linalg.eigh(np.diag(weights.sum(axis=0)) - weights)
    mixture = eigenvectors[:, 1:21] @ rng.normal(size=20)
    return Smooth(weights, eigenvalues.clip(0), eigenvectors, mixture / abs(mixture).max())


@functools.cache
def feedback_problem(arms):
    """A directed graph of density 0.1 with loops, and fair coins but for one arm of mean 0.3.

    Above 1,000 arms it is a sparse Barabási–Albert graph, with means from 0.1 to 0.9.
    """
    if arms > 1000:
        graph = nx.adjacency_matrix(nx.barabasi_albert_graph(arms, 5, seed=0)) + eye_array(arms)
        return graph, np.float32(np.random.default_rng(0).uniform(0.1, 0.9, arms))
    graph = (np.random.default_rng(0).random((arms, arms)) < 0.1).astype(np.float32)
    np.fill_diagonal(graph, 1)
    return graph, np.where(np.arange(arms) == 3, 0.3, 0.5).astype(np.float32)
