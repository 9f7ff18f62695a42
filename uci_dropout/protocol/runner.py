"""Carries out plans: waves of splits are trained, scored and stored."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from functools import partial

from uci_dropout.engines.contract import Tick
from uci_dropout.errors import counted
from uci_dropout.execution import cluster
from uci_dropout.execution.threads import on_threads
from uci_dropout.execution.workers import Workers, worker_count
from uci_dropout.protocol.evaluation import evaluate
from uci_dropout.protocol.plan import Execution, Plan
from uci_dropout.protocol.records import split_record
from uci_dropout.protocol.reuse import why_not_reused

log = logging.getLogger(__name__)

PLANS_AT_ONCE = 12  # on a GPU; each holds about half a gigabyte there
Progress = Callable[[float], AbstractContextManager[Tick]]  # from the total work to its counter


def execute(plans: Sequence[Plan], execution: Execution, progress: Progress) -> Iterator[Plan]:
    """Yield each plan once its splits are all stored."""
    with ExitStack() as stack:
        count, on_cluster = worker_count(execution.jobs), bool(execution.scheduler)
        if execution.scheduler and any(plan.todo for plan in plans):
            count = stack.enter_context(cluster.connect(execution.scheduler))
        teams = {
            plan: Workers.of(plan.engines, count, plan.method.needs, on_cluster) for plan in plans
        }
        for plan, workers in teams.items():
            if plan.todo:
                plan.method.dry_run(plan.rounds[-1][0], plan.engines[0])
            log.info("%s", _announcement(plan, workers))
        advance = stack.enter_context(progress(sum(plan.work * len(plan.todo) for plan in plans)))

        # One dataset cannot fill a GPU, so those that use its fused engine run side by side.
        together = [
            plan for plan in plans if teams[plan].on_gpu and plan.engines[0].name == "fused"
        ]
        calls = [
            partial(_carry_out, plan, replace(teams[plan], priority=_priority(plan, together)))
            for plan in together
        ]
        finishing = stack.enter_context(closing(on_threads(calls, PLANS_AT_ONCE, advance)))
        for plan, workers in teams.items():
            yield next(finishing) if plan in together else _carry_out(plan, workers, advance)


def _priority(plan: Plan, among: Sequence[Plan]) -> int:
    """A network's steps come one after another, so the longest fits must never wait."""
    lengths = sorted(each.rounds[-1][0].steps for each in among)
    return max(0, 4 - len(lengths) + lengths.index(plan.rounds[-1][0].steps))


def _carry_out(plan: Plan, workers: Workers, advance: Tick) -> Plan:
    plan.run.create()
    tick = partial(_scaled, advance, plan.work / plan.steps)
    workers = replace(workers, tick=tick, edition=plan.run.key.get("files"))
    for splits in workers.waves(plan.todo, plan.work):
        began = time.perf_counter()
        found = evaluate(plan.method, plan.dataset, plan.seed, splits, workers)
        timing = {"seconds": (time.perf_counter() - began) / len(splits)}
        for split, (result, (rows, machine)) in zip(splits, found, strict=True):
            record, arrays = split_record(plan, split, result, rows)
            record |= {"machine": machine | timing, "files": workers.files_read}
            plan.run.save_split(record, arrays)
        plan.run.label(plan.name)
    if not plan.todo:
        plan.run.label(plan.name)
    return plan


def _scaled(advance: Tick, work_per_step: float, steps: float) -> None:
    advance(steps * work_per_step)


def _announcement(plan: Plan, workers: Workers) -> str:
    reused = len(plan.splits) - len(plan.todo)
    parts = [f"reusing {counted(reused, 'split')} stored in {plan.run.folder}"] if reused else []
    if plan.todo:
        epochs = plan.run.key["settings"].get("epochs")
        fits = f"{counted(len(plan.todo), 'split')}, {counted(plan.fits * len(plan.todo), 'fit')}"
        parts.append(f"{f'{epochs} epochs, ' if epochs else ''}{fits}, {workers}")
    parts += filter(None, [why_not_reused(plan.name, plan.run)])
    return f"{plan.dataset.name} ({plan.name}): {'; '.join(parts)}"
