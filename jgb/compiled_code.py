"""Keeping compiled code between processes. It imports no JAX, so that ``--help`` stays quick."""

import contextlib
import os
import sys
import time
import zlib
from pathlib import Path

import platformdirs

_MOST_BYTES = 2**28


def keep_compiled_code(folder: str | os.PathLike | None = None) -> Path:
    """Keep what JAX compiles from now on in ``folder``, which is returned, for later processes.

    The default is ``JAX_COMPILATION_CACHE_DIR``, or else the user's cache folder. The entries used
    least recently go once it holds 256 MiB, or ``JAX_COMPILATION_CACHE_MAX_SIZE`` bytes. JAX runs
    what it finds there, so nobody else should be able to write to it.
    """
    folder = folder or os.environ.get("JAX_COMPILATION_CACHE_DIR")
    path = Path(folder or platformdirs.user_cache_dir("jgb")).expanduser().absolute()
    for entry in path.glob(f"*-{'?' * 64}-cache"):  # JAX ends a name with a digest
        with contextlib.suppress(OSError):  # another process may have got there first
            _mend(entry)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(path)
    most = os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MOST_BYTES))
    least = os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if jax := sys.modules.get("jax"):  # which reads those variables only as it is imported
        from jax.experimental.compilation_cache.compilation_cache import reset_cache

        jax.config.update("jax_compilation_cache_dir", str(path))
        jax.config.update("jax_compilation_cache_max_size", int(most))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", float(least))
        reset_cache()
    return path


def _mend(entry: Path) -> None:
    """Remove an ``entry`` that was cut short, which JAX would never write again.

    JAX notes an entry's time of use once it is whole, so only those changed since are read.
    """
    used = entry.with_name(entry.name.removesuffix("-cache") + "-atime")
    if used.exists() and used.stat().st_size and used.stat().st_mtime >= entry.stat().st_mtime:
        return
    try:
        zlib.decompress(entry.read_bytes())
    except zlib.error:
        entry.unlink()
    else:
        used.write_bytes(time.time_ns().to_bytes(8, "little"))
