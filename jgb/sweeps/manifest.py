"""What a store says about itself: the experiment, and the blocks of runs planned for it."""

from __future__ import annotations

import functools
import importlib.metadata
import itertools
import json
import platform
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jax

from jgb.core.fields import Checked
from jgb.core.graph_holder import holds_graph
from jgb.sweeps.fingerprint import Description, describe, difference, digest
from jgb.sweeps.grid import is_plain
from jgb.sweeps.job import Job
from jgb.sweeps.results import Layout, Record, tree_names

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
Json = dict[str, Any]
_PAIRING = ("horizon", "float64", "jax_threefry_partitionable")  # what all policies must share


@functools.cache
def versions() -> dict[str, str]:
    """The versions of the software that computes results."""
    found = {
        package.name: package.version
        for name in ("jgb", "jax", "jaxlib", "numpy", "scipy", "equinox")
        for package in importlib.metadata.distributions(name=name)
    }
    return found | {"python": platform.python_version()}


def seeds_to_json(seeds: pd.Index) -> Any:
    """Evenly spaced seeds as a range, and others as a list."""
    if hasattr(seeds, "step"):
        return {"start": seeds.start, "stop": seeds.stop, "step": seeds.step}
    return seeds.tolist()


def seeds_from_json(seeds: Any) -> pd.Index:
    """The reverse of `seeds_to_json`."""
    import pandas as pd

    return pd.RangeIndex(**seeds) if isinstance(seeds, dict) else pd.Index(seeds, "int64")


def _label(value: Any) -> Any:
    return value if is_plain(value) else {"digest": digest(value)}


def _key(label: Any) -> str:
    """Text that is equal for equal labels, such as 1 and 1.0."""
    return json.dumps(int(label) if isinstance(label, float) and label.is_integer() else label)


def labelled_axes(layout: Layout) -> dict[str, list[Any]]:
    """The axes, with a digest in place of each value that JSON cannot hold."""
    axes = {name: list(map(_label, values)) for name, values in layout.axes.items()}
    for name, labels in axes.items():
        if len(set(map(_key, labels))) < len(labels):
            raise ValueError(f"axis {name!r} repeats a value")
    return axes


def point_keys(axes: dict[str, Any], order: Iterable[str]) -> list[str]:
    """A name for each point of ``axes``, row by row, that lists its coordinates in ``order``."""
    places = [list(axes).index(name) for name in order]
    points = itertools.product(*([_key(label) for label in own] for own in axes.values()))
    return [f"[{', '.join(point[place] for place in places)}]" for point in points]


def layout_of(entry: Json) -> Layout:
    """The layout of all that has been planned for one policy."""
    records = {name: Record(*record) for name, record in entry["layout"]["records"].items()}
    seeds = seeds_from_json(entry["layout"]["seeds"])
    return Layout(**entry["layout"] | {"records": records, "seeds": seeds})


def _revision(part: Checked) -> int:
    inner = (own for own in vars(part).values() if isinstance(own, Checked))
    return getattr(part, "algorithm_revision", 0) + sum(map(_revision, inner))


def revision_of(job: Job) -> int:
    """How often the algorithms in ``job`` have changed so that earlier runs do not mix with theirs.

    jgb's own code is known to a store only by name, so a class counts such changes itself, in a
    class variable ``algorithm_revision``. Other rounding or other random draws are not one.
    """
    return _revision(job.policy) + _revision(job.problems[0][0])


def entry_of(job: Job) -> Json:
    """One policy's entry in a manifest, with nothing planned yet."""
    layout, axes = job.layout, labelled_axes(job.layout)
    skipped = [axis.path for axis in job.grid]
    field = holds_graph(job.policy)
    if all(source is not None for _, source in job.problems):
        skipped += [("policy", "basis"), ("policy", "graph")]
    settings = {
        "horizon": layout.horizon,
        "record": ", ".join(sorted(layout.records)),
        "rounds": "all" if layout.rounds is None else f"a choice {digest(layout.rounds)}",
        "reduce": layout.reduce,
        "float64": jax.enable_x64.value,
        "jax_threefry_partitionable": jax.threefry_partitionable.value,
        "the list of problem axes": sorted(layout.problem_axes),
        "the list of grid axes": sorted(axis.name for axis in job.grid),
        **describe(job.policy, ("policy",), skipped),
    }
    coordinates = {name: axes[name] for name in layout.problem_axes}
    graphs = {id(source): source for _, source in job.problems if field and source is not None}
    described = {key: describe(source, ("graph",), ()) for key, source in graphs.items()}
    problems = {
        key: describe(env, ("env",), skipped) | described.get(id(source), {})
        for key, (env, source) in zip(
            point_keys(coordinates, sorted(coordinates)), job.problems, strict=True
        )
    }
    plain = layout._asdict() | {"axes": axes, "seeds": seeds_to_json(layout.seeds)}
    entry = {"layout": plain, "settings": settings, "problems": problems, "blocks": []}
    return json.loads(json.dumps(entry | {"revision": revision_of(job)}))


def _environment(problem: Description) -> Description:
    return {name: own for name, own in problem.items() if name.startswith("env")}


def _differences(stored: Json, given: Json, same_policy: bool) -> Iterator[str | None]:
    settings = [own["settings"] for own in (stored, given)]
    if not same_policy:
        settings = [{name: own[name] for name in _PAIRING} for own in settings]
    yield difference(*settings)
    shared = [key for key in given["problems"] if key in stored["problems"]]
    if not shared:
        yield "it has none of these problems, so include one of its own to show that they match"
    for key in shared:
        pair = [own["problems"][key] for own in (stored, given)]
        if found := difference(*(pair if same_policy else map(_environment, pair))):
            yield found if key == "[]" else f"in problem {key}, {found}"
    if same_policy and stored["layout"]["records"] != given["layout"]["records"]:
        yield "its records have other shapes"


def mismatch(stored: Sequence[Json], given: Sequence[Json]) -> str | None:
    """Why the ``given`` entries are not the ``stored`` experiment or more of it, if so."""
    known = {entry["layout"]["name"]: entry for entry in stored}
    names = [entry["layout"]["name"] for entry in given]
    if not known:
        return None
    if (None in known) != (None in names):
        return "it holds one unnamed policy" if None in known else "it holds named policies"
    pairs = [(known[name], own) for name, own in zip(names, given, strict=True) if name in known]
    for old, new in pairs or [(stored[0], given[0])]:
        for found in filter(None, _differences(old, new, bool(pairs))):
            return found if None in known else f"for {new['layout']['name']!r}, {found}"
    if None not in known:
        tree_names(dict.fromkeys([*known, *names]))
    return None


def _union(old: list[Any], new: list[Any]) -> list[Any]:
    """Both lists of labels, in the order of ``new`` if that has them all."""
    before, now = ({_key(label): label for label in own} for own in (old, new))
    return new if before.keys() <= now.keys() else list((before | now).values())


def absorb(stored: Json, given: Json) -> None:
    """Widen the ``stored`` entry by the problems, grid values and seeds of the ``given`` one."""
    old, new = stored["layout"], given["layout"]
    old["axes"] = {name: _union(old["axes"][name], own) for name, own in new["axes"].items()}
    old["problem_axes"] = new["problem_axes"]
    before, now = seeds_from_json(old["seeds"]), seeds_from_json(new["seeds"])
    old["seeds"] = seeds_to_json(before.union(now) if len(before.difference(now)) else now)
    old["arms"] = old["arms"] if old["arms"] == new["arms"] else None
    stored["problems"] = given["problems"] | stored["problems"]
