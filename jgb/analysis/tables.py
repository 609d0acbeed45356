"""Results as pandas frames, and frames as CSV."""

from __future__ import annotations

import csv
from os import PathLike
from typing import TYPE_CHECKING, Any

from jgb.analysis.intervals import mean_interval
from jgb.analysis.layout import STATISTICS, Results, by_policy, last_round, recorded, require_seeds

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_rows(name: str, statistics: xr.Dataset) -> pd.DataFrame:
    """One row for each point of ``statistics``, with its coordinates."""
    unlabelled = statistics.drop_vars(["round", "seed", "finished", "failed"], errors="ignore")
    return unlabelled.expand_dims(policy=[name]).to_dataframe().reset_index()


def summarize(results: Results, record: str = "regret", level: float = 0.95) -> pd.DataFrame:
    """A row for each policy and grid point: `mean_interval` of a record at the last round.

    The columns are ``policy``, the grid's axes, ``mean``, ``low``, ``high`` and ``n``. For another
    round, select it first: ``summarize(results.sel(round=100))``.
    """
    import pandas as pd

    table = pd.concat(
        [
            as_rows(name, mean_interval(last_round(dataset), record, level))
            for name, dataset in by_policy(results).items()
        ],
        ignore_index=True,
    )
    settings = [column for column in table if column not in ("policy", *STATISTICS)]
    return table[["policy", *settings, *STATISTICS]]


def paired_differences(
    results: Results, baseline: str, record: str = "regret", level: float = 0.95
) -> pd.DataFrame:
    """`summarize` of each other policy minus the policy named ``baseline``, run by run.

    Runs are paired by seed and problem, and by any grid axis that both policies have; those without
    a partner are left out. An interval below 0 means less regret than the baseline.
    """
    datasets = by_policy(results)
    if baseline not in datasets or len(datasets) < 2:
        raise ValueError(
            f"baseline must be one of two or more policies, but it is {baseline!r} "
            f"and the results hold {', '.join(map(repr, datasets))}"
        )
    reference = last_round(datasets.pop(baseline))
    require_seeds(reference, "a paired difference")
    differences = {}
    for name, dataset in datasets.items():
        final = last_round(dataset)
        require_seeds(final, "a paired difference")
        if final["round"] != reference["round"]:
            raise ValueError(f"{name!r} and {baseline!r} end at different rounds; select one first")
        difference = recorded(final, record) - recorded(reference, record).reset_coords(drop=True)
        if not difference.size:
            raise ValueError(f"{name!r} and {baseline!r} have no seed or grid point in common")
        differences[name] = difference.to_dataset(name=record).assign_attrs(dataset.attrs)
    return summarize(differences, record, level)


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def write_csv(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write the columns of ``table`` as CSV in which a spreadsheet takes no text for a formula.

    Text that starts with ``=``, ``+``, ``-`` or ``@`` gets a leading apostrophe.
    """
    safe = table.map(_as_text).rename(columns=_as_text)
    # Without the byte-order mark, Excel reads the file in the system's legacy encoding.
    safe.to_csv(path, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)
