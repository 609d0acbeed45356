"""Best settings that are chosen on some seeds and reported on others."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jgb.analysis.intervals import mean_interval
from jgb.analysis.layout import (
    Results,
    by_policy,
    environment_axes,
    last_round,
    refuse_failures,
    require_seeds,
    tuning_axes,
)
from jgb.analysis.tables import summarize

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def held_out(results: Results) -> dict[str, xr.Dataset]:
    """Each policy at its best setting, on seeds that had no part in choosing it.

    The first half of the seeds picks the setting of least mean final regret, one for all problems,
    and the second half is returned: (environment axes..., problem axes..., seed, round). Each value
    of an environment's axis gets its own choice. A policy without a grid keeps every seed.
    """
    return {name: _at_best(name, dataset) for name, dataset in by_policy(results).items()}


def _at_best(name: str, dataset: xr.Dataset) -> xr.Dataset:
    if not (axes := tuning_axes(dataset)):
        return dataset
    require_seeds(dataset, "choosing a setting on held-out seeds")
    refuse_failures(dataset)
    half = dataset.sizes["seed"] // 2
    scores = mean_interval(last_round(dataset.isel(seed=slice(half))))["mean"].reset_coords(
        drop=True
    )
    if scores.isnull().all(axes).any():
        where = "".join(f" at some {axis}" for axis in environment_axes(dataset))
        raise ValueError(f"{name!r} has no finished run{where} in the first half of its seeds")
    return dataset.isel(seed=slice(half, None)).isel(scores.argmin(axes))


def best_settings(results: Results, level: float = 0.95) -> pd.DataFrame:
    """`summarize` of `held_out`: a row for each policy, with its best setting and final regret.

    >>> import jgb
    >>> env = jgb.BernoulliLosses([0.1, 0.9])
    >>> results = jgb.sweep(jgb.Exp3(), env, 200, 20, {"learning_rate": [0.0, 0.1]})
    >>> jgb.analysis.best_settings(results)[["policy", "learning_rate", "n"]]
      policy  learning_rate   n
    0   Exp3            0.1  10
    """
    return summarize(held_out(results), level=level)
