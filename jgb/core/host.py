"""Host computations that also work when their inputs are being traced."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgb.checks import is_concrete


def on_host(compute: Callable[..., Any], shapes: dict[str, tuple], *arguments: Any) -> dict:
    """``compute(*arguments)`` on concrete arrays: a dictionary of float arrays with ``shapes``.

    It runs at once if the arguments are concrete, and otherwise as a callback.
    """
    dtype = jnp.result_type(float)

    def run(*arguments: Any) -> dict:
        results = compute(*arguments)
        return {name: np.asarray(results[name], dtype) for name in shapes}

    def called_back(*arguments: Any) -> dict:
        return run(*jax.tree.map(np.asarray, arguments))  # JAX work in a callback can deadlock

    if is_concrete(arguments):
        return run(*arguments)
    if (platforms := jax.config.values["jax_platforms"]) and "cpu" not in platforms.split(","):
        raise ValueError(
            "inside jit or vmap this takes a step on the host, for which JAX needs its CPU; "
            f"set JAX_PLATFORMS={platforms},cpu, or use jgb.sweep, which takes that step beforehand"
        )
    structure = {name: jax.ShapeDtypeStruct(shape, dtype) for name, shape in shapes.items()}
    arguments = jax.lax.stop_gradient(arguments)
    return jax.pure_callback(called_back, structure, *arguments, vmap_method="sequential")
