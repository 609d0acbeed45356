"""Compile every policy, the large-graph paths and Lanczos for an H100, with or without one.

    python -m experiments.gpu.check [CASE ...]

It fails if a case waits for the host where it should not, or takes too long to compile.
"""

import argparse
import sys
import time
from functools import partial

import jax
import numpy as np

import jgb
from experiments.benchmarks.policies import LOOPS, pairing
from experiments.gpu.card import h100, host_waits

ARMS, LARGE, HORIZON, SEEDS = 1_000, 6_000, 200, 1_024
MOST_SECONDS = 20
ITERATIVE = {"FPLIX", "large-SpectralUCB", "large-SpectralTS", "Lanczos"}


def sweep_of(name, nodes=ARMS, rank=None, horizon=HORIZON):
    graph = jgb.barabasi_albert(nodes, 3)
    means = np.random.default_rng(0).uniform(0.2, 0.8, 50 if name == "Exp3Coop" else nodes)
    policy, env = pairing(name, graph if rank is None else jgb.eigenbasis(graph, rank), means)

    def compile_all(device):
        programs = jgb.sweep_programs(policy, env, horizon, SEEDS, rounds=[horizon], devices=device)
        return [compiled for _, compiled in programs]

    return compile_all


def lanczos():
    def compile_all(device):
        on_card = partial(jax.ShapeDtypeStruct, sharding=jax.sharding.SingleDeviceSharding(device))
        edges = 3 * LARGE
        shapes = on_card((2, edges), "int32"), on_card((edges,), "f4"), on_card((LARGE, 8), "f4")
        return [jgb.kernels.lanczos_eigenpairs.lower(*shapes, rank=50).compile()]

    return compile_all


CASES = {name: partial(sweep_of, name) for name in LOOPS}
for name in ("SpectralUCB", "SpectralTS", "AutoSpectral"):
    CASES[f"reduced-{name}"] = partial(sweep_of, name, rank=50)
    CASES[f"long-{name}"] = partial(sweep_of, name, 100, horizon=5_000)
for name in ("SpectralUCB", "SpectralTS", "Exp3IX"):
    CASES[f"large-{name}"] = partial(sweep_of, name, LARGE)
CASES["Lanczos"] = lanczos


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    device, failed = jax.devices()[0] if jax.default_backend() == "gpu" else h100(), []
    print(f"{'case':22} {'compile s':>9} {'host waits':>10} {'working MB':>10}")
    for name in parser.parse_args().cases or CASES:
        compile_all, start = CASES[name](), time.perf_counter()
        programs = compile_all(device)
        seconds, waits = time.perf_counter() - start, host_waits(programs[-1])
        memory = programs[-1].memory_analysis().temp_size_in_bytes / 1e6
        print(f"{name:22} {seconds:9.1f} {waits:10} {memory:10,.0f}", flush=True)
        if seconds > MOST_SECONDS or (waits and name not in ITERATIVE):
            failed.append(name)
    sys.exit(f"too slow to compile, or waiting for the host: {failed}" if failed else 0)


if __name__ == "__main__":
    main()
