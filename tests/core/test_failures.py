"""Arms that are not on offer, and runs that fail."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jgb
from jgb import analysis
from tests.problems import KEY

REWARDS = jnp.array([0.2, 0.9, 0.5])


class Stubborn(jgb.Policy):
    """Plays arm 0, and with probability ``slip`` an arm that does not exist."""

    slip: float = jgb.number(0.0)
    chance: float = 1.0

    @property
    def needs(self):
        return jgb.Needs(every_arm=False)

    def init(self, spec):
        return None

    def select(self, state, t, key, shown):
        return jnp.where(jax.random.uniform(key) < self.slip, 99, 0), jnp.full(3, self.chance)

    def update(self, *given):
        return None


class Sleeping(jgb.Environment):
    offers: jax.Array
    iid: bool = eqx.field(static=True, default=True)
    noise: float = 0.0

    def spec(self, horizon):
        return jgb.Spec(3, horizon, restricted=True)

    def scale(self):
        return jgb.Scale()

    def available(self, state, t):
        return self.offers[t - 1] > 0

    def step(self, state, t, key, action, probabilities):
        return state, jgb.Truth(REWARDS + self.noise, REWARDS if self.iid else None)


@pytest.mark.parametrize(
    ("iid", "expected"),
    [(True, [0, 0.3, 1, np.nan, np.nan]), (False, [0, 0.3, 0.7, np.nan, np.nan])],
)
def test_regret_is_against_what_was_on_offer_and_other_arms_fail_the_run(iid, expected):
    offers = jnp.array([[1, 0, 0], [1, 0, 1], [1, 1, 0], [0, 1, 1], [1, 1, 1]])
    run = jgb.simulate(Stubborn(), Sleeping(offers, iid), KEY, 5)
    assert_allclose(run.regret, expected, rtol=1e-6)


def test_the_best_set_is_among_the_arms_on_offer():
    class Pair(Stubborn):
        actions = jgb.MSets(2)

        def select(self, state, t, key, shown):
            return jnp.array([True, False, True]), None

    run = jgb.simulate(Pair(), Sleeping(jnp.array([[1, 0, 1], [1, 1, 1], [1, 1, 0]])), KEY, 3)
    assert_allclose(run.regret, [0, 0.7, np.nan], rtol=1e-6)


def test_an_outcome_or_a_probability_that_is_not_a_number_fails_the_run():
    env = Sleeping(jnp.ones((1, 3)))
    assert np.isnan(jgb.simulate(Stubborn(chance=np.nan), env, KEY, 1).regret)
    assert np.isnan(jgb.simulate(Stubborn(), env.replace(noise=np.inf), KEY, 1).regret)


def test_a_catalogue_does_not_hide_another_restriction():
    with pytest.raises(ValueError, match="offers every arm"):
        jgb.simulate(Stubborn(), jgb.Catalogue(Sleeping(jnp.ones((1, 3))), known=1), KEY, 1)


@pytest.mark.parametrize("reduce", [False, True])
def test_failed_runs_are_named_and_never_averaged_away(reduce, tmp_path):
    arguments = Stubborn(), jgb.BernoulliRewards(REWARDS), 10, 8, {"slip": [0, 0.05]}
    with pytest.warns(RuntimeWarning, match=r"runs of Stubborn failed \(slip = 0.05"):
        results = jgb.sweep(*arguments, reduce=reduce, store=tmp_path)
    assert "finished" not in results.coords
    assert (results.failed == results.regret.sel(round=10).isnull()).all()
    for source in (results, xr.load_dataset(tmp_path / "results.nc")):
        for analyse in (analysis.summarize, *([] if reduce else [analysis.best_settings])):
            with pytest.raises(ValueError, match=r"failed \(slip = 0.05"):
                analyse(source)
    assert analysis.summarize(results.drop_sel(slip=0.05))["mean"].item() == pytest.approx(7)


def test_unfinished_runs_have_not_failed(tmp_path):
    env = jgb.BernoulliRewards(REWARDS)
    results = jgb.sweep(Stubborn(), env, 10, 8, store=tmp_path, shard=(0, 2))
    assert "failed" not in results.coords
    assert analysis.summarize(results).n.item() == results.finished.sum() < 8
