import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jgb import kernels

SIZES = [1, 5, 33, 100, 257, 1000, 9000]
EDGE_UNIFORMS = np.float32([0, 2**-24, 0.5, 1 - 2**-24])
sample = jax.jit(jax.vmap(kernels.sample_index, (None, 0)))
argmax = jax.jit(jax.vmap(kernels.argmax_uniform, (None, 0)))


@pytest.mark.parametrize("size", SIZES)
def test_sampling_is_the_inverse_cdf(size, either_path):
    rng = np.random.default_rng(size)
    weights, uniforms = rng.random(size, np.float32), rng.random(200, np.float32)
    cdf = np.append(0, weights.cumsum(dtype=float)) / weights.sum(dtype=float)
    drawn = np.array(sample(weights, uniforms))
    assert (cdf[drawn] <= uniforms + 1e-6).all()
    assert (uniforms - 1e-6 <= cdf[drawn + 1]).all()


@given(st.sampled_from(SIZES), st.integers(0, 10**6))
def test_an_arm_of_weight_zero_is_never_drawn(size, seed):
    rng = np.random.default_rng(seed)
    weights = np.zeros(size, np.float32)
    weights[rng.integers(size, size=3)] = 10.0 ** rng.uniform(-20, 0, 3)
    assert (weights[sample(weights, EDGE_UNIFORMS)] > 0).all()


@pytest.mark.parametrize("size", SIZES[1:])
def test_ties_within_a_few_ulps_break_uniformly(size, either_path):
    scores = np.full(size, 2.99999, np.float32)
    tied = [0, size // 2, size - 1]
    scores[tied] = 3, np.nextafter(np.float32(3), 0), 3
    chosen = argmax(scores, (np.arange(300, dtype=np.float32) + 0.5) / 300)
    assert np.bincount(chosen, minlength=size)[tied].tolist() == [100, 100, 100]


def test_infinite_scores_tie(either_path):
    assert argmax(jnp.array([np.inf, 0, np.inf]), EDGE_UNIFORMS).tolist() == [0, 0, 2, 2]


def test_the_gradient_at_zero_variance_is_finite():
    def total(variance, exploration):
        return kernels.upper_confidence(jnp.zeros(2), variance, exploration).sum()

    by_variance, by_exploration = jax.grad(total, (0, 1))(jnp.array([0.0, 4.0]), 3.0)
    assert_allclose(by_variance, [0, 0.75])
    assert by_exploration == 2
