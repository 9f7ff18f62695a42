"""Carries out plans: waves of splits are trained, scored and stored."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.distributions.metrics import Rows
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.errors import counted
from uci_dropout.execution import workers as parallel
from uci_dropout.execution.jobs import describe
from uci_dropout.execution.workers import Workers
from uci_dropout.models.model import Predictor
from uci_dropout.protocol.plan import Execution, Plan
from uci_dropout.protocol.records import describe_machine, split_record
from uci_dropout.store import Record

log = logging.getLogger(__name__)

Progress = Callable[[float], AbstractContextManager[Tick]]  # from the total work to its counter


def execute(plans: Sequence[Plan], execution: Execution, progress: Progress) -> Iterator[Plan]:
    """Yield each plan once its splits are all stored."""
    with ExitStack() as stack:
        count = parallel.count(execution.jobs)
        if execution.scheduler and any(plan.todo for plan in plans):
            count = stack.enter_context(parallel.cluster(execution.scheduler))
        on_cluster = bool(execution.scheduler)
        teams = [Workers.of(plan.engines, count, plan.method.needs, on_cluster) for plan in plans]
        for plan, workers in zip(plans, teams, strict=True):
            if plan.todo:
                plan.method.dry_run(plan.training_set(plan.todo[0]), plan.engines[0])
            log.info("%s", _announcement(plan, workers))
        advance = stack.enter_context(progress(sum(plan.work * len(plan.todo) for plan in plans)))
        for plan, workers in zip(plans, teams, strict=True):
            plan.run.create()
            workers = replace(workers, tick=partial(_scaled, advance, plan.work / plan.steps))
            for wave in workers.waves(plan.todo, plan.work):
                _run_wave(plan, wave, workers)
                plan.run.label(plan.name)
            if not plan.todo:
                plan.run.label(plan.name)
            yield plan


def _scaled(advance: Tick, work_per_step: float, steps: float) -> None:
    advance(steps * work_per_step)


def _announcement(plan: Plan, workers: Workers) -> str:
    reused = len(plan.splits) - len(plan.todo)
    parts = [f"reusing {counted(reused, 'split')} stored in {plan.run.folder}"] if reused else []
    if plan.todo:
        epochs = plan.run.key["settings"].get("epochs")
        fits = f"{counted(len(plan.todo), 'split')}, {counted(plan.fits * len(plan.todo), 'fit')}"
        parts.append(f"{f'{epochs} epochs, ' if epochs else ''}{fits}, {workers}")
    return f"{plan.dataset.name} ({plan.name}): {'; '.join(parts)}"


def _run_wave(plan: Plan, splits: Sequence[int], workers: Workers) -> None:
    began = time.perf_counter()
    sets = [plan.training_set(split) for split in splits]
    selections = plan.method.fit(sets, workers)

    # Test labels come into play here, after every choice has been made.
    tests = [plan.dataset.splits[split].test for split in splits]
    x, y = plan.dataset.x, plan.dataset.y
    tasks = [
        partial(_score, selection.model, x[test], y[test], training.seed)
        for selection, test, training in zip(selections, tests, sets, strict=True)
    ]
    scored = workers.run(tasks)
    timing = {"seconds": (time.perf_counter() - began) / len(splits)}
    for split, selection, (rows, machine) in zip(splits, selections, scored, strict=True):
        plan.run.save_split(*split_record(plan, split, selection, rows, machine | timing))


def _score(
    model: Predictor | None, x: np.ndarray, y: np.ndarray, seed: Seed, engine: Engine, tick: Tick
) -> tuple[Rows | None, Record]:
    rows = describe(model, x, y, seed, engine, tick) if model else None
    return rows, describe_machine(engine.device)
