"""Small seeded problems that several tests share."""

import jax
import numpy as np

import jgb
from jgb.core.round import role_keys

KEY = jax.random.key(0)


def dense(graph):
    return graph.adjacency.toarray()


def arcs(nodes, density=0.3, seed=0, loops=True):
    """A random directed 0-or-1 matrix."""
    links = np.random.default_rng(seed).random((nodes, nodes)) < density
    np.fill_diagonal(links, loops)
    return links.astype(float)


def loss_table(rounds, arms, seed=0):
    """Fractional losses that float32 holds exactly, with some arms better than others."""
    rng = np.random.default_rng(seed)
    return np.round(256 * rng.random((rounds, arms)) * rng.uniform(0.3, 1, arms)) / 256


def policy_noise(policy, spec, key, t):
    return policy.draw(spec, jax.random.fold_in(role_keys(key)[0], t))


def env_noise(env, spec, key, t):
    return env.draw(spec, jax.random.fold_in(role_keys(key)[1], t))


def many(policy, env, horizon, seeds, record=()):
    """`simulate` over a batch of seeds."""
    keys = jax.vmap(jax.random.key)(np.arange(seeds))
    return jax.vmap(lambda key: jgb.simulate(policy, env, key, horizon, record).records)(keys)
