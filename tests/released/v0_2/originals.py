"""The calls that wrote the files in this folder, with jgb 0.2.0. Never write those files again."""

import jax.numpy as jnp
import networkx as nx
import numpy as np

import jgb

MEANS = [0.2, 0.3, 0.5, 0.6, 0.9]


def path():
    return jgb.lattice([5])


def priors(prior=jgb.MaternPrior):
    """`priors/`, whose description leaves the prior out."""

    def make(instance):
        graph = jgb.lattice([5 + instance])
        return jgb.GaussianRewards(np.linspace(0, 1, graph.n_nodes)), graph

    policy = jgb.SpectralUCB(prior(path()), 0.3, 0.7)
    return {"policy": policy, "env": jgb.Problems(make, instance=[0]), "horizon": 8, "seeds": 4}


def heavy(light=1.0):
    """`heavy/`, where one edge hides the others from format 1's sketch of the basis."""
    graph = jgb.Graph.from_edges(range(4), range(1, 5), [1e7, light, 1, light], labels=5)
    policy = jgb.SpectralUCB(graph, 0.1, 1.0)
    return {"policy": policy, "env": jgb.GaussianRewards(MEANS), "horizon": 12, "seeds": 4}


def adversary(gap=0.25):
    """`adversary/`, which is reduced and knows a function by its bytecode."""
    env = jgb.Adversary(2, lambda history, key: jnp.array([0.5 - gap, 0.5]))
    return {"policy": jgb.Uniform(), "env": env, "horizon": 8, "seeds": 4, "reduce": True}


def objects():
    """`objects/`, whose axis is labelled by digests of private fields."""
    others = [jgb.BestResponse(), jgb.FixedOpponent([0, 1, 1, 0])]
    env = jgb.Problems(lambda other: jgb.MatrixGame([[0, 1], [0.75, 0.25]], other), other=others)
    return {"policy": jgb.Uniform(), "env": env, "horizon": 4, "seeds": 2}


def feedback(graph=None):
    """`feedback/`, which format 1 describes exactly."""
    env = jgb.GraphFeedback(jgb.LossTable(np.tile(MEANS, (4, 1))), graph or nx.path_graph("abcde"))
    return {"policy": jgb.Exp3SET(), "env": env, "horizon": 4, "seeds": 2}


def basis():
    """`basis.npz`."""
    return jgb.eigenbasis(path(), 3)


def viewer():
    """`viewer.json`, after ratings of 4 for "b" and 2 for "e"."""
    graph = jgb.Graph.from_networkx(nx.path_graph("abcde"))
    return jgb.Player(jgb.AutoSpectral(graph), jgb.Live(graph, bounds=(1, 5)), horizon=6)
