"""The compiled computation that plays a batch: some grid points times some seeds."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array

from jgb.core.environment import Environment
from jgb.core.loop import play, runs_alone, size_in_bytes
from jgb.core.pairing import prepare
from jgb.core.policy import Policy
from jgb.core.recording import Recording
from jgb.core.setting import Spec
from jgb.core.tracing import Trace, compiled_for, trace
from jgb.kernels.draws import THREEFRY

_WIDE_VECTORS: Any = {"xla_cpu_prefer_vector_width": 512}  # bits, where the CPU has them


class Shape(NamedTuple):
    """A batch's size."""

    points: int
    seeds: int


class Outline(NamedTuple):
    """What tracing tells about one run."""

    records: dict[str, jax.ShapeDtypeStruct]
    state_bytes: int
    runs_alone: bool


@dataclasses.dataclass(frozen=True)
class Program:
    """Everything that decides what is compiled, for a flattened (policy, environment) pair.

    The leaves at the positions ``varying`` differ between the points of a batch. What ``prepare``
    derives without them is computed once, by `prepare_shared`, and passed to every batch.
    """

    structure: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]
    varying: tuple[int, ...]
    spec: Spec
    recording: Recording
    x64: bool
    code: Trace | None = None  # what the pair traced to, if it holds users' code

    def traced(self) -> "Program":
        """This program, known by what its users' code traces to now."""

        def one_run(leaves: Any, key: Array) -> dict[str, Array]:
            return play(*self.first_point(leaves), key, self.spec, self.recording).records

        key = jax.random.key(0, impl=THREEFRY)
        return dataclasses.replace(self, code=trace(one_run, self.leaves, key))

    def prepared(self, leaves: Sequence[Any], varying: Sequence[Any]) -> tuple[Policy, Environment]:
        own = dict(zip(self.varying, varying, strict=True))
        merged = [own.get(position, leaf) for position, leaf in enumerate(leaves)]
        policy, env = jax.tree.unflatten(self.structure, merged)
        return prepare(policy, env, self.spec), env

    def first_point(self, leaves: Sequence[Any]) -> tuple[Policy, Environment]:
        return self.prepared(leaves, [leaves[position] for position in self.varying])

    def stacked(self, points: int) -> list[jax.ShapeDtypeStruct]:
        leaves = [self.leaves[position] for position in self.varying]
        return [jax.ShapeDtypeStruct((points, *leaf.shape), leaf.dtype) for leaf in leaves]

    def play(self, leaves: Any, shared: Any, stacked: Any, seeds: Array, points: int) -> Any:
        def one_run(seed: Array, varying: Any) -> dict[str, Array]:
            policy, env = self.prepared(leaves, varying)
            parts, structure = jax.tree.flatten(policy)
            parts = [
                part if once is None else once for part, once in zip(parts, shared, strict=True)
            ]
            key = jax.random.key(seed, impl=THREEFRY)
            policy = jax.tree.unflatten(structure, parts)
            return play(policy, env, key, self.spec, self.recording, seeds=len(seeds)).records

        def one_seed(seed: Array) -> dict[str, Array]:
            return jax.vmap(one_run, (None, 0), axis_size=points)(seed, stacked)

        return (
            jax.lax.map(one_seed, seeds) if outline(self).runs_alone else jax.vmap(one_seed)(seeds)
        )


@functools.lru_cache(256)
def varying_bytes(program: Program) -> tuple[int | None, ...]:
    """The size of each prepared leaf that depends on the varying leaves, and None for the rest."""
    sizes: list[int | None] = []

    @custom_vmap
    def probe(anchor: Array, parts: list[Array]) -> Array:
        return anchor

    @probe.def_vmap
    def note(size: int, batched: list[Any], anchor: Array, parts: list[Array]) -> Any:
        for part, varies in zip(parts, batched[1], strict=True):
            sizes.append(size_in_bytes(part) if varies else None)
        return anchor, True

    def one_point(leaves: Any, anchor: Array, varying: Any) -> Array:
        parts = jax.tree.leaves(program.prepared(leaves, varying)[0])
        return probe(anchor, [jnp.asarray(part) for part in parts])

    anchor = jax.ShapeDtypeStruct((1,), jnp.int32)
    points = jax.vmap(one_point, (None, 0, 0))
    with compiled_for(program.code):
        jax.eval_shape(points, program.leaves, anchor, program.stacked(1))
    return tuple(sizes)


@functools.partial(jax.jit, static_argnums=0)
def prepare_shared(program: Program, leaves: tuple[Any, ...]) -> list[Array | None]:
    """The prepared leaves that all points share, and None for the others."""
    with compiled_for(program.code):
        policy, _ = program.first_point(leaves)
    parts = zip(jax.tree.leaves(policy), varying_bytes(program), strict=True)
    return [jnp.asarray(part) if size is None else None for part, size in parts]


@functools.lru_cache(256)
def outline(program: Program) -> Outline:
    """The shapes of one run's records, and the size of its state."""
    alone = []

    def one_run(leaves: Any) -> Any:
        policy, env = program.first_point(leaves)
        alone.append(runs_alone(policy))
        return play(policy, env, jax.random.key(0, impl=THREEFRY), program.spec, program.recording)

    with compiled_for(program.code):
        run = jax.eval_shape(one_run, program.leaves)
    return Outline(run.records, size_in_bytes(run.state), alone[0])


@functools.lru_cache(256)
def compile_batch(program: Program, shape: Shape, device: Any) -> jax.stages.Compiled:
    """A function of (leaves, shared, stacked, seeds) that returns records [seeds, points, ...]."""
    shared = prepare_shared.eval_shape(program, program.leaves)
    seeds = jax.ShapeDtypeStruct((shape.seeds,), jnp.uint32)
    place = jax.sharding.make_single_device_sharding(device)
    batch = jax.jit(functools.partial(program.play, points=shape.points), in_shardings=place)
    with compiled_for(program.code):
        lowered = batch.lower(program.leaves, shared, program.stacked(shape.points), seeds)
    return lowered.compile(_WIDE_VECTORS if device.platform == "cpu" else None)
