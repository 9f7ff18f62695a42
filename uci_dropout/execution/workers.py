"""Spreads jobs over threads, processes, GPUs or a Dask cluster. No other file starts workers."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, cycle
from typing import Any, NamedTuple, Self, TypeVar

import joblib

from uci_dropout._base import digests
from uci_dropout.engines.contract import Engine, Tick, ignore
from uci_dropout.errors import InputError, counted, require_whole
from uci_dropout.execution.jobs import FittedModel, Job, run_jobs

Result = TypeVar("Result")
Task = Callable[[Engine, Tick], Result]

CONNECT_SECONDS = 5
WAIT_FOR_WORKERS_SECONDS = 60


class Stopped(Exception):
    """Ends a worker thread once nobody waits for it."""


class Needs(NamedTuple):
    """What a method's work asks of the workers."""

    holds_gil: bool = False
    users_code: str | None = None  # its digest


@dataclass(frozen=True)
class Workers:
    engines: tuple[Engine, ...]  # one for each GPU, or one for all of the CPU's workers
    count: int
    backend: str = "threading"  # or "loky", for work that holds the GIL, or "dask"
    tick: Tick = field(default=ignore)
    users_code: str | None = None  # its digest

    @classmethod
    def of(cls, engines: tuple[Engine, ...], count: int, needs: Needs, on_cluster: bool) -> Self:
        if engines[0].device != "cpu":
            return cls(engines, len(engines))  # threads, so that nothing forks after CUDA starts
        local = "loky" if needs.holds_gil or engines[0].name == "torch" else "threading"
        return cls(engines, count, "dask" if on_cluster else local, users_code=needs.users_code)

    def __str__(self) -> str:
        devices = ",".join(engine.device for engine in self.engines)
        place = f"{self.engines[0].name} engine on {devices}"
        kind = "cluster thread" if self.backend == "dask" else "job"
        return place if self.on_gpu else f"{place}, {counted(self.count, kind)}"

    @property
    def on_gpu(self) -> bool:
        return self.engines[0].device != "cpu"

    def train(self, jobs: Sequence[Job]) -> list[FittedModel]:
        groups = self._groups(jobs)
        tasks = [partial(run_jobs, group) for group in groups]
        results = self.run(tasks, [sum(job.fit.steps for job in group) for group in groups])
        outcomes = dict(zip(chain(*groups), chain(*results), strict=True))
        return [outcomes[job] for job in jobs]

    def train_lists(self, lists: Sequence[Sequence[Job]]) -> list[list[FittedModel]]:
        """All lists' jobs at once, and their outcomes in the same lists."""
        outcomes = iter(self.train(list(chain(*lists))))
        return [[next(outcomes) for _ in jobs] for jobs in lists]

    def _groups(self, jobs: Sequence[Job]) -> list[list[Job]]:
        """The jobs of each task, the longest task first."""
        by_data: dict[Hashable, list[Job]] = defaultdict(list)
        for job in jobs:
            by_data[id(job.fit.x)].append(job)
        sets = list(by_data.values())
        if self.on_gpu:
            shares = (sets[device :: self.count] for device in range(min(self.count, len(sets))))
            return [[job for group in share for job in group] for share in shares]
        # A stack's last bits depend on who is in it, so that must not depend on the workers.
        stacked = self.engines[0].name == "torch" and all(job.fit.optimizer.is_rule for job in jobs)
        groups = sets if stacked else [[job] for job in jobs]
        return sorted(groups, key=lambda group: -sum(job.fit.work for job in group))

    def run(self, tasks: Sequence[Task[Result]], steps: Sequence[float] = ()) -> list[Result]:
        """Each task's result. Workers in other processes report their `steps` on finishing."""
        if self.backend != "dask" and min(self.count, len(tasks)) < 2:  # a pool would only cost
            return [task(self.engines[0], self.tick) for task in tasks]
        source = digests.of_source() if self.backend == "dask" else None
        results = {}
        with _stoppable(self.tick) as tick:
            watch = partial(_end_if_orphaned, os.getpid()) if self.backend == "loky" else ignore
            there = tick if self.backend == "threading" else watch
            calls = (
                joblib.delayed(_call)(i, (task, engine, there), source)
                for i, (task, engine) in enumerate(zip(tasks, cycle(self.engines)))
            )
            for i, result in self._pool()(calls):
                results[i] = result
                if steps and self.backend != "threading":
                    self.tick(steps[i])
        return [results[i] for i in range(len(tasks))]

    def _pool(self) -> Any:
        # With n_jobs=1, joblib would run everything here and not on a cluster's only worker.
        count = max(2, self.count)
        # loky keeps its processes, with whatever they imported, until these arguments change.
        renewal = {"initializer": id, "initargs": (self.users_code,)}
        options = renewal if self.backend == "loky" else {}
        with joblib.parallel_config(self.backend, max_nbytes=None, **options):
            return joblib.Parallel(count, return_as="generator_unordered", batch_size=1)

    def waves(self, splits: Sequence[int], work: float) -> Iterator[Sequence[int]]:
        """The splits, of `work` multiply-adds each, to train together and then store.

        Workers idle at a wave's end, so on fast threads waves grow to a few seconds' worth.
        """
        size = len(splits) if self.on_gpu else self.count
        most = self.count * (max(1, int(2e11 / work)) if self.backend == "threading" else 1)
        while splits:
            yield splits[:size]
            splits, size = splits[size:], min(2 * size, most)


def _call(
    number: int, call: tuple[Task[Result], Engine, Tick], source: str | None
) -> tuple[int, Result]:
    """`call` is a tuple: Dask would scatter a large bare argument, and lose it with a worker."""
    if source and source != digests.of_source():
        raise InputError("a worker of the cluster has another version of uci_dropout")
    task, engine, tick = call
    return number, task(engine, tick)


def _end_if_orphaned(parent: int, steps: float) -> None:
    """After `kill -9`, a worker process would otherwise train on for hours."""
    if os.name == "posix" and os.getppid() != parent:
        os._exit(1)


@contextmanager
def _stoppable(tick: Tick) -> Iterator[Tick]:
    """A tick that raises once the block is left: a thread cannot be killed, only asked to stop."""
    left = threading.Event()

    def checked(steps: float) -> None:
        if left.is_set():
            raise Stopped
        tick(steps)

    try:
        yield checked
    finally:
        left.set()


def cores() -> int:
    """The physical cores that this process may use, within affinity and container limits."""
    return int(joblib.cpu_count(only_physical_cores=True))


def count(jobs: int | None) -> int:
    """The workers that a user asks for. None or -1 means one for each core, and -2 one fewer."""
    jobs = -1 if jobs is None else require_whole("jobs", jobs, -4096, 4096)
    if not jobs:
        raise InputError("jobs cannot be 0")
    return jobs if jobs > 0 else max(1, cores() + 1 + jobs)


@contextmanager
def cluster(address: str) -> Iterator[int]:
    """Connect to a Dask scheduler, and give the number of its workers' threads."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install this package's [cluster] extra") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT_FOR_WORKERS_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no workers") from None
        yield sum(client.nthreads().values())
