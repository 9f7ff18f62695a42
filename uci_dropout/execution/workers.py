"""Spreads jobs over threads, processes, GPUs or a Dask cluster."""

import faulthandler
import os
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, cycle
from pathlib import Path
from pickle import PicklingError
from typing import Any, NamedTuple, Self

import joblib

from uci_dropout._base import source
from uci_dropout._base.blas import one_blas_thread
from uci_dropout._usercode.loading import Origin
from uci_dropout._usercode.reads import Files, recording_reads
from uci_dropout._usercode.running import reporting_failures
from uci_dropout.engines.contract import Engine, Tick, ignore
from uci_dropout.errors import InputError, UserCodeError, counted, one_line, require_whole
from uci_dropout.execution.jobs import FittedModel, Job, NetworkJob, Output, Task, run_jobs
from uci_dropout.execution.threads import on_threads


class Needs(NamedTuple):
    """What a method's work asks of the workers."""

    holds_gil: bool = False
    users_code: tuple[Origin, ...] = ()
    uses_blas: bool = False  # which then gets one thread in each worker

    @property
    def code_folder(self) -> Path | None:
        return self.users_code[-1].folder if self.users_code else None

    def thread_limit(self) -> AbstractContextManager[object]:
        return one_blas_thread() if self.uses_blas else nullcontext()

    @contextmanager
    def met(self) -> Iterator[Files]:
        """Around any work that runs users' code. Afterwards it has the files that were read."""
        with ExitStack() as stack:
            files: Files = {}
            stack.enter_context(self.thread_limit())
            for origin in self.users_code:
                stack.enter_context(origin.active())
            if self.users_code:
                files = stack.enter_context(recording_reads(self.code_folder))
                stack.enter_context(reporting_failures("the model"))
            yield files


@dataclass(frozen=True)
class Workers:
    engines: tuple[Engine, ...]  # one for each GPU, or one for all of the CPU's workers
    count: int
    backend: str = "threading"  # or "loky", for work that holds the GIL, or "dask"
    needs: Needs = field(default_factory=Needs)
    tick: Tick = field(default=ignore)
    priority: int | None = None  # given when other work shares the GPUs
    edition: Hashable = None  # worker processes start anew when this changes
    files_read: Files = field(default_factory=dict)  # by users' code, so far

    @classmethod
    def of(cls, engines: tuple[Engine, ...], count: int, needs: Needs, on_cluster: bool) -> Self:
        if engines[0].device != "cpu":  # threads, so that nothing forks after CUDA starts
            return cls(engines, len(engines), needs=needs)
        local = "loky" if needs.holds_gil or engines[0].name == "torch" else "threading"
        return cls(engines, count, "dask" if on_cluster else local, needs)

    def __str__(self) -> str:
        devices = ",".join(engine.device for engine in self.engines)
        place = f"{self.engines[0].name} engine on {devices}"
        kind = "cluster thread" if self.backend == "dask" else "job"
        return place if self.on_gpu else f"{place}, {counted(self.count, kind)}"

    @property
    def on_gpu(self) -> bool:
        return self.engines[0].device != "cpu"

    def train(self, lists: Sequence[Sequence[Job]]) -> list[list[FittedModel]]:
        """All lists' jobs at once, and their models in the same lists."""
        groups = self._groups(list(chain(*lists)))
        tasks = [partial(run_jobs, group) for group in groups]
        results = self.run(tasks, [sum(job.steps for job in group) for group in groups])
        models = dict(zip(chain(*groups), chain(*results), strict=True))
        return [[models[job] for job in jobs] for jobs in lists]

    def _groups(self, jobs: Sequence[Job]) -> list[list[Job]]:
        """The jobs of each task, the longest task first."""
        # A stack's last bits depend on who is in it, so that must not depend on the workers.
        stacks = self.on_gpu or self.engines[0].name == "torch"
        by_data: dict[Hashable, list[Job]] = defaultdict(list)
        for job in jobs:
            if stacks and isinstance(job, NetworkJob) and job.fit.optimizer.is_rule:
                by_data[id(job.fit.x)].append(job)
            else:
                by_data[id(job)].append(job)
        groups = list(by_data.values())
        if self.on_gpu:
            devices = range(min(self.count, len(groups)))
            return [list(chain(*groups[device :: self.count])) for device in devices]
        return sorted(groups, key=lambda group: -sum(job.work for job in group))

    def run(self, tasks: Sequence[Task[Output]], steps: Sequence[float] = ()) -> list[Output]:
        """Each task's result. Workers in other processes report their `steps` on finishing."""
        calls = [
            _Call(task, engine, self.needs, self.priority)
            for task, engine in zip(tasks, cycle(self.engines))
        ]
        # A pool for one task would only cost, unless that task could crash this process.
        busy = self.count if self.needs.users_code and tasks else min(self.count, len(tasks))
        if self.backend != "dask" and busy < 2:
            outcomes = [call(self.tick) for call in calls]
        elif self.backend == "threading":
            with self.needs.thread_limit():  # or the first to finish would lift the others' limit
                outcomes = list(on_threads(calls, self.count, self.tick))
        else:
            outcomes = self._in_processes(calls, steps)
        for _, files in outcomes:
            self.files_read.update(files)
        return [result for result, _ in outcomes]

    def _in_processes(self, calls: Sequence["_Call"], steps: Sequence[float]) -> list[Any]:
        is_local = self.backend == "loky"
        version = None if is_local else source.of_all_training()
        # loky keeps its processes, with whatever they imported, until these arguments change.
        edition = self.needs.users_code, self.edition, Path.cwd()
        renewal = {"initializer": _end_with, "initargs": (os.getpid(), edition)} if is_local else {}
        with joblib.parallel_config(self.backend, max_nbytes=None, **renewal):
            # With n_jobs=1, joblib would run everything here and not on a cluster's only worker.
            pool = joblib.Parallel(
                max(2, self.count), return_as="generator_unordered", batch_size=1
            )
        outcomes, elsewhere = {}, joblib.delayed(_call_elsewhere)
        try:
            for i, outcome in pool(elsewhere(i, (call,), version) for i, call in enumerate(calls)):
                outcomes[i] = outcome
                self.tick(steps[i] if steps else 0)
        except (BrokenExecutor, PicklingError) as error:
            if not self.needs.users_code:
                raise InputError("a worker process died; it may have run out of memory") from error
            raise UserCodeError(_worker_failure(error)) from error
        for failure in (each for each in outcomes.values() if isinstance(each, UserCodeError)):
            raise failure
        return [outcomes[i] for i in range(len(calls))]

    def waves(self, splits: Sequence[int], work: float) -> Iterator[Sequence[int]]:
        """The splits, of `work` multiply-adds each, to train together and then store.

        Workers idle at a wave's end, so on fast threads waves grow to a few seconds' worth.
        """
        size = len(splits) if self.on_gpu else self.count
        most = self.count * (max(1, int(2e11 / work)) if self.backend == "threading" else 1)
        while splits:
            yield splits[:size]
            splits, size = splits[size:], min(2 * size, most)


@dataclass(frozen=True)
class _Call:
    """A task, with what must surround it wherever it runs."""

    task: Task[Any]
    engine: Engine
    needs: Needs
    priority: int | None

    def __call__(self, tick: Tick) -> tuple[Any, Files]:
        with self.needs.met() as files, ExitStack() as stack:
            if self.priority is not None:
                from uci_dropout.engines.gpu.streams import own_stream

                stack.enter_context(own_stream(self.engine.device, self.priority))
            return self.task(self.engine, tick), files


def _call_elsewhere(number: int, work: tuple[_Call], version: str | None) -> tuple[int, Any]:
    """`work` is a tuple: Dask would scatter a large bare argument, and lose it with a worker."""
    if version and version != source.of_all_training():
        raise InputError("a worker of the cluster has another version of uci_dropout")
    try:
        return number, work[0](ignore)
    except UserCodeError as error:  # raised from here, it would cost the pool its processes
        return number, error


def _worker_failure(error: Exception) -> str:
    if "pickle" in str(error).lower():
        return f"the model cannot travel between processes ({one_line(error)}); try --jobs 1"
    return "its worker process died, from a crash, os._exit or a lack of memory"


def _end_with(parent: int, edition: object) -> None:
    """After `kill -9`, a worker process would otherwise train on for hours."""

    def watch() -> None:
        while os.name != "posix" or os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    # Or loky would turn it on, and a crash would bury our message under every thread's stack.
    faulthandler.enable(os.open(os.devnull, os.O_WRONLY))
    threading.Thread(target=watch, daemon=True).start()


def cores() -> int:
    """The physical cores that this process may use, within affinity and container limits."""
    return int(joblib.cpu_count(only_physical_cores=True))


def worker_count(jobs: int | None) -> int:
    """The workers that a user asks for. None or -1 means one for each core, and -2 one fewer."""
    jobs = -1 if jobs is None else require_whole("jobs", jobs, -4096, 4096)
    if not jobs:
        raise InputError("jobs cannot be 0")
    return jobs if jobs > 0 else max(1, cores() + 1 + jobs)
