"""Means with confidence intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jgb.analysis.layout import problem_axes, recorded

if TYPE_CHECKING:
    import xarray as xr


def mean_interval(dataset: xr.Dataset, record: str = "regret", level: float = 0.95) -> xr.Dataset:
    """The ``mean`` of a record with Student's interval, ``low`` to ``high``, from ``n`` samples.

    The samples are the seeds or, given several problems, each problem's mean over its seeds. That
    interval is widened where the seeds, which all problems share, matter more than the problems.
    Other dimensions stay: (grid axes..., round). Unfinished runs are left out, failed ones are an
    error, and one sample has no interval (NaN).

    >>> import jgb
    >>> results = jgb.sweep(jgb.Uniform(), jgb.BernoulliLosses([0.2, 0.5]), 10, seeds=8)
    >>> jgb.analysis.mean_interval(results)["high"].shape
    (10,)
    """
    import xarray as xr

    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    values, over = recorded(dataset, record), problem_axes(dataset)
    seeds = ["seed"] if "seed" in values.dims else []
    shared: xr.DataArray | float = 0.0
    if any(dataset.sizes[name] > 1 for name in over):
        means = values.mean(seeds)
        mean, deviation, n = _moments(means, over)
        if seeds:
            # A seed can be lucky in every problem, and then more problems do not cancel it.
            _, luck, n_seeds = _moments((values - means).mean(over), seeds)
            excess = (luck**2 / n_seeds - deviation**2 / n).clip(min=0)
            shared = (_student(n_seeds, level) ** 2 * excess).fillna(0)
    elif f"{record}_std" in dataset and not seeds:
        mean, deviation = (part.mean(over) for part in (values, recorded(dataset, f"{record}_std")))
        n = mean.notnull() * int(dataset.attrs["seeds"])
        if "finished" in dataset.coords:
            n = mean.notnull() * dataset["finished"].reset_coords(drop=True).sum(over)
    else:
        mean, deviation, n = _moments(values, over + seeds)
    half = ((_student(n, level) * deviation) ** 2 / n + shared) ** 0.5
    return xr.Dataset({"mean": mean, "low": mean - half, "high": mean + half, "n": n})


def _student(n: xr.DataArray, level: float) -> xr.DataArray:
    """The standard errors in half an interval from ``n`` samples."""
    from scipy.special import stdtrit

    return n.copy(data=stdtrit(n.where(n > 1).to_numpy() - 1, (1 + level) / 2))


def _moments(
    values: xr.DataArray, over: list[str]
) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray]:
    n, mean = values.notnull().astype(int).sum(over), values.mean(over)
    return mean, (((values - mean) ** 2).sum(over) / (n - 1).where(n > 1)) ** 0.5, n
