"""Carries out plans: waves of splits are trained, scored and stored."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from functools import partial

from uci_dropout.engines.contract import Tick
from uci_dropout.errors import UserCodeError, counted
from uci_dropout.execution import cluster
from uci_dropout.execution.threads import on_threads
from uci_dropout.execution.workers import Workers, worker_count
from uci_dropout.models.gaussian import GaussianModel
from uci_dropout.models.model import Model
from uci_dropout.protocol.evaluation import evaluate
from uci_dropout.protocol.plan import Execution, Plan
from uci_dropout.protocol.records import split_record
from uci_dropout.protocol.reuse import why_not_reused
from uci_dropout.protocol.tracking import track

log = logging.getLogger(__name__)

MOST_FAILURES = 3  # that are shown in full
PLANS_AT_ONCE = 12  # on a GPU; each holds about half a gigabyte there
Failures = dict[str, list[tuple[Plan, int]]]  # where each message came from
Progress = Callable[[float], AbstractContextManager[Tick]]  # from the total work to its counter


def execute(plans: Sequence[Plan], execution: Execution, progress: Progress) -> Iterator[Plan]:
    """Yield each plan once it has run. Where a user's code failed, say so after the last."""
    failures: Failures = defaultdict(list)
    with ExitStack() as stack:
        count, on_cluster = worker_count(execution.jobs), bool(execution.scheduler)
        if execution.scheduler and any(plan.todo for plan in plans):
            count = stack.enter_context(cluster.connect(execution.scheduler))
        teams = {
            plan: Workers.of(plan.engines, count, plan.method.needs, on_cluster) for plan in plans
        }
        for plan, workers in teams.items():
            if plan.todo:
                with workers.needs.met():
                    plan.method.dry_run(plan.rounds[-1][0], plan.engines[0])
                for origin in workers.needs.users_code[-1:]:  # a cache may hide these from now on
                    workers.files_read.update(origin.files_read)
            log.info("%s", _announcement(plan, workers))
        advance = stack.enter_context(progress(sum(plan.work * len(plan.todo) for plan in plans)))

        carry_out = partial(_carry_out, execution, failures)
        # One dataset cannot fill a GPU, so those that use its fused engine run side by side.
        together = [
            plan for plan in plans if teams[plan].on_gpu and plan.engines[0].name == "fused"
        ]
        calls = [
            partial(carry_out, plan, replace(teams[plan], priority=_priority(plan, together)))
            for plan in together
        ]
        finishing = stack.enter_context(closing(on_threads(calls, PLANS_AT_ONCE, advance)))
        for plan, workers in teams.items():
            yield next(finishing) if plan in together else carry_out(plan, workers, advance)
    if failures:
        raise UserCodeError(_failure_report(failures))


def _priority(plan: Plan, among: Sequence[Plan]) -> int:
    """A network's steps come one after another, so the longest fits must never wait."""
    lengths = sorted(each.rounds[-1][0].steps for each in among)
    return max(0, 4 - len(lengths) + lengths.index(plan.rounds[-1][0].steps))


def _carry_out(
    execution: Execution, failures: Failures, plan: Plan, workers: Workers, advance: Tick
) -> Plan:
    for run in plan.pool:
        run.create()
    tick = partial(_scaled, advance, plan.work / plan.steps)
    workers = replace(workers, tick=tick, edition=plan.run.key.get("files"))
    waves = deque(workers.waves(plan.todo, plan.work))
    while waves:
        splits = waves.popleft()
        try:
            _run_wave(plan, splits, workers, execution)
        except UserCodeError as error:
            if half := len(splits) // 2:  # halved until the split that fails stands alone
                waves.extendleft([splits[half:], splits[:half]])
            else:
                failures[str(error)].append((plan, splits[0]))
        else:
            plan.pool[0].label(plan.name, plan.pool[1:])
    if len(plan.todo) < len(plan.splits):
        plan.pool[0].label(plan.name, plan.pool[1:])
    return plan


def _run_wave(plan: Plan, splits: Sequence[int], workers: Workers, execution: Execution) -> None:
    began = time.perf_counter()
    found = dict(
        zip(splits, evaluate(plan.method, plan.dataset, plan.seed, splits, workers), strict=True)
    )
    timing = {"seconds": (time.perf_counter() - began) / len(splits), "workers": workers.count}
    choices = {split: result.chosen for split, (result, _) in found.items() if result.model}
    tracks = (
        track(plan.method, plan.dataset, plan.seed, choices, workers) if execution.track else {}
    )
    for split, (result, (rows, machine)) in found.items():
        record, arrays = split_record(plan, split, result, rows)
        record |= {"machine": machine | timing, "files": workers.files_read}
        if split in tracks:
            record["track"] = tracks[split]
        if execution.save_models and isinstance(result.model, Model | GaussianModel):
            from uci_dropout.own_data.model_file import save_networks  # slow to import

            save_networks(result.model, plan.dataset.x.shape[1], plan.run.model_file(split))
        plan.run.save_split(record, arrays)


def _failure_report(failures: Failures) -> str:
    parts = []
    for message, places in list(failures.items())[:MOST_FAILURES]:
        splits = defaultdict(list)
        for plan, split in places:
            splits[plan.dataset.name + f" at seed {plan.seed}" * bool(plan.pool[1:])].append(
                str(split)
            )
        where = "; ".join(f"{name}, split {', '.join(own)}" for name, own in splits.items())
        parts.append(f"{where}: {message}")
    if more := sum(map(len, list(failures.values())[MOST_FAILURES:])):
        parts.append(f"It failed in other ways on {counted(more, 'more split')}.")
    return "\n".join(parts)


def _scaled(advance: Tick, work_per_step: float, steps: float) -> None:
    advance(steps * work_per_step)


def _announcement(plan: Plan, workers: Workers) -> str:
    reused = len(plan.splits) - len(plan.todo)
    parts = [f"reusing {counted(reused, 'split')} stored in {plan.run.folder}"] if reused else []
    if plan.todo:
        epochs = plan.run.key["settings"].get("epochs")
        fits = f"{counted(len(plan.todo), 'split')}, {counted(plan.fits * len(plan.todo), 'fit')}"
        parts.append(f"{f'{epochs} epochs, ' if epochs else ''}{fits}, {workers}")
    if plan.run is plan.pool[0]:
        parts += filter(None, [why_not_reused(plan.name, plan.run)])
    seed = f", seed {plan.seed}" * bool(plan.pool[1:])
    return f"{plan.dataset.name} ({plan.name}{seed}): {'; '.join(parts)}"
