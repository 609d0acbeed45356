"""What users stored with jgb 0.2.0 opens whole, and resumes if it is shown to be the same."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import xarray as xr

import jgb
from tests.released.v0_2 import originals
from tests.sweeps.toys import count_runs

HERE = Path(__file__).parent
NUMBERS = json.loads((HERE / "numbers.json").read_text())


def contents(store):
    return {file: file.read_bytes() for file in Path(store).glob("[!.]*") if file.is_file()}


@pytest.mark.parametrize("store", NUMBERS)
def test_a_store_opens_whole_and_is_confirmed_once(store, monkeypatch):
    published, arguments = xr.load_dataset(f"{store}/results.nc"), getattr(originals, store)()
    np.testing.assert_array_equal(jgb.load(store).regret.isel(round=-1), NUMBERS[store])
    xr.testing.assert_identical(jgb.load(store), published)
    counts = count_runs(monkeypatch)
    xr.testing.assert_identical(jgb.sweep(**arguments, store=store), published)
    assert bool(counts) == (store != "feedback")
    assert json.loads(Path(store, "store.json").read_text())["jgb_store_format"] == 2
    counts.clear()
    xr.testing.assert_identical(jgb.sweep(**arguments, store=store), published)
    xr.testing.assert_identical(jgb.load(store), published)
    assert not counts


@pytest.mark.parametrize(
    ("store", "change", "message"),
    [
        ("priors", jgb.HeatPrior, "played again, and they gave another regret"),
        ("heavy", 0.01, "played again, and they gave another regret"),
        ("adversary", 0.26, "played again, and they gave another regret"),
        ("feedback", nx.cycle_graph("abcde"), "holds another experiment: env"),
    ],
)
def test_what_format_1_took_for_the_same_is_refused(store, change, message):
    before = contents(store)
    with pytest.raises(ValueError, match=message):
        jgb.sweep(**getattr(originals, store)(change) | {"seeds": 6}, store=store)
    assert contents(store) == before


def test_runs_that_cannot_be_replayed_are_set_aside(monkeypatch):
    before = jgb.load("adversary")
    monkeypatch.setattr(jgb.Uniform, "algorithm_revision", 99, raising=False)
    with pytest.warns(UserWarning, match="earlier-1.nc"):
        after = jgb.sweep(**originals.adversary(0.5), store="adversary")
    xr.testing.assert_identical(xr.load_dataset("adversary/earlier-1.nc"), before)
    xr.testing.assert_allclose(after.regret, 2 * before.regret)


def test_a_basis_and_a_player_open_whole():
    basis = jgb.load_basis("basis.npz")
    np.testing.assert_allclose(basis.vectors, originals.basis().vectors, atol=1e-6)
    np.testing.assert_allclose(basis.truncate(2).values, originals.basis().values[:2], atol=1e-6)
    player = originals.viewer()
    player.restore("viewer.json")
    assert player.history == [("b", {"b": 4}), ("e", {"e": 2})]
