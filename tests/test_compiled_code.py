import os
import subprocess
import sys

SCRIPT = """
import sys, jax, jgb
jax.jit(lambda x: x - 1)(1.0)  # after which JAX has decided that it has no cache
jgb.keep_compiled_code(sys.argv[1])
for size in range(1, int(sys.argv[2]) + 1):
    jax.jit(lambda x: x * size)(1.0)
"""


def run(folder, programs=1, **variables):
    inherited = {key: value for key, value in os.environ.items() if "_CACHE_" not in key}
    command = [sys.executable, "-c", SCRIPT, str(folder), str(programs)]
    done = subprocess.run(command, env=inherited | variables, capture_output=True, check=True)
    assert b"Warning" not in done.stderr
    return {entry: entry.stat() for entry in folder.glob("jit*-cache")}


def test_an_entry_is_kept_and_one_that_was_cut_short_is_written_again(tmp_path):
    (tmp_path / "my-cache").write_text("not JAX's")
    (tmp_path / "my-atime").write_bytes(bytes(8))
    (damaged, whole), (intact, first) = run(tmp_path, 2).items()
    damaged.write_bytes(damaged.read_bytes()[:100])
    again = run(tmp_path, 2)
    assert again[damaged].st_size > whole.st_size / 2
    assert again[intact].st_mtime_ns == first.st_mtime_ns
    assert (tmp_path / "my-cache").exists()


def test_it_keeps_to_its_size(tmp_path):
    kept = run(tmp_path, 12, JAX_COMPILATION_CACHE_MAX_SIZE="10000")
    assert 0 < len(kept) < 12
    assert sum(entry.st_size for entry in kept.values()) <= 10_000
