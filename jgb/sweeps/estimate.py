"""What a sweep would cost, without running it."""

import dataclasses
import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jgb.core.recording import Recording
from jgb.sweeps.execute import Chunk, ChunkPlayer, Machine
from jgb.sweeps.families import Family
from jgb.sweeps.job import Job, plan_jobs
from jgb.sweeps.plan import LONG_WORK, Plan, plan_batch, typical_points, work
from jgb.sweeps.resources import Resources
from jgb.sweeps.store import Store
from jgb.sweeps.sweep import Environments, Policies, check_shard


class Estimate(NamedTuple):
    """The runs still to play, their time, and the memory of those in flight and of the results."""

    runs: int
    seconds: float
    working_bytes: int
    result_bytes: int


def _seconds_a_run(job: Job, family: Family, plan: Plan, device: Any) -> float:
    """One worker's time for a run, from one batch. A long one is cut short and scaled up."""
    program, (points, seeds) = family.program, plan.shape
    horizon = program.spec.horizon
    played = min(horizon, max(1, horizon * LONG_WORK // (points * seeds * work(program))))
    if played < horizon:
        spec = dataclasses.replace(program.spec, horizon=played)
        recording = Recording(program.recording.names, program.recording.rounds and (played,))
        program = dataclasses.replace(program, spec=spec, recording=recording)
    player = ChunkPlayer([family._replace(program=program)], job.layout.reduce, kept=1)
    play = player.ready(Chunk(0, 0, [0], job.layout.seeds[:1], plan.shape), device)
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.5:  # a short batch's first call is mostly set-up
        start = time.perf_counter()
        play()
        times.append(time.perf_counter() - start)
    return min(times) * horizon / played / (points * seeds)


def _finished_runs(jobs: list[Job], store: Store, resources: Resources) -> list[int]:
    shelves = store.compare(jobs, Machine(resources, 1, stored=False))[1]
    return [
        0 if shelf.is_outdated(job) else shelf.finished_runs(job.layout)
        for job, shelf in zip(jobs, shelves, strict=True)
    ]


def estimate(
    policy: Policies,
    env: Environments,
    horizon: int,
    seeds: int | Iterable[int],
    grid: Mapping[str, Any] | None = None,
    record: str | Iterable[str] = (),
    *,
    rounds: Sequence[int] | None = None,
    reduce: bool = False,
    store: str | os.PathLike[str] | None = None,
    client: Any = None,
    shard: tuple[int, int] | None = None,
    memory: float | None = None,
    progress: bool | None = None,
) -> Estimate:
    """What `jgb.sweep` would cost with the same arguments. Nothing is written.

    It compiles each program and times one batch here. Runs that ``store`` has are left out, and
    each thread of a ``client`` counts as one of this machine's workers.
    """
    shard, resources = check_shard(shard, store), Resources.of(memory)
    jobs = plan_jobs(policy, env, horizon, seeds, grid, record, rounds, reduce)
    finished = [0] * len(jobs)
    if store is not None:
        finished = _finished_runs(jobs, Store(store, shard), resources)
    threads = 0 if client is None else sum(client.nthreads().values())
    runs, seconds, working_bytes = 0, 0.0, 0
    for job, done in zip(jobs, finished, strict=True):
        left, points = -(-(job.layout.runs - done) // shard[1]), Counter[Any]()
        runs += left
        examples = {family.program: family for family in job.families}
        for family in job.families:
            points[family.program] += len(family.indices)
        for program, size in typical_points(job.families).items() if left else ():
            start = time.perf_counter()
            plan = plan_batch(program, size, len(job.layout.seeds), resources, shard[1])
            seconds += time.perf_counter() - start
            each = _seconds_a_run(job, examples[program], plan, resources.workers[0])
            seconds += each * left * points[program] / job.layout.points / (threads or plan.workers)
            working_bytes = max(working_bytes, plan.workers * plan.working_bytes)
    return Estimate(runs, seconds, working_bytes, sum(job.layout.nbytes for job in jobs))
