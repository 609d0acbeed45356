"""The workloads as compiled scalar loops, with one thread for each core."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from experiments.benchmarks import numba_loops, problems


def _spectral(workload):
    """Jobs of one λ and one seed, whose four explorations share their prior draws."""
    problem, horizon = problems.smooth_problem(workload.arms), workload.horizon
    means = np.float32(problem.means)

    def job_for(regularization):
        root = np.float32(problem.eigenvectors / np.sqrt(problem.eigenvalues + regularization))
        covariance = root @ root.T

        def job(seed):
            rng, loop = np.random.default_rng(seed), numba_loops.spectral_ucb
            given = [covariance, means, problems.NOISE * rng.standard_normal(horizon, np.float32)]
            if workload.policy == "ts":
                loop = numba_loops.spectral_ts
                given.append(rng.standard_normal((horizon, workload.arms), np.float32) @ root.T)
                given.append(rng.standard_normal((horizon, horizon), np.float32))
            return [loop(np.float32(scale), *given) for scale in problems.EXPLORATIONS]

        return job

    return [job_for(regularization) for regularization in problems.REGULARIZATIONS]


def _exp3ix(workload):
    graph, means = problems.feedback_problem(workload.arms)
    lists = csr_array(graph)
    data = workload.horizon, means, lists.indptr.astype(np.uint32), lists.indices.astype(np.uint32)
    loop = numba_loops.sparse_exp3ix
    if isinstance(graph, np.ndarray):
        loop, data = numba_loops.dense_exp3ix, (*data, np.ascontiguousarray(graph.T))
    return [lambda seed: [loop(seed, rate, *data) for rate in problems.LEARNING_RATES]]


def build(workload, seeds):
    """A compiled function of the first seed, which returns every run's final regret."""
    jobs = (_exp3ix if workload.policy == "exp3ix" else _spectral)(workload)
    jobs[0](0)

    def play(first):
        with threadpool_limits(1), ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            started = [pool.submit(job, first + seed) for job in jobs for seed in range(seeds)]
            return np.ravel([future.result() for future in started])

    return play
