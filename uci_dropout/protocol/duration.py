"""How long some plans will take, from the pace of a small network on this machine."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uci_dropout.engines.contract import FitSpec, ignore
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.network import Network
from uci_dropout.errors import counted
from uci_dropout.execution.workers import worker_count
from uci_dropout.methods.registry import METHODS
from uci_dropout.protocol.plan import Execution, Plan


def describe_duration(plans: Sequence[Plan], execution: Execution) -> str:
    waiting = [plan for plan in plans if plan.todo]
    if not waiting:
        return "Everything is stored already."
    fits = sum(plan.fits * len(plan.todo) for plan in waiting)
    built_in = [plan for plan in waiting if plan.method.name in METHODS]
    text = f"{counted(fits, 'fit')} to run."
    if built_in:
        workers = worker_count(execution.jobs)
        work = sum(plan.work * len(plan.todo) for plan in built_in)
        minutes = max(1, round(work / _work_per_second() / workers / 60))
        text += f" That is about {counted(minutes, 'minute')} on {counted(workers, 'core')}."
    if others := dict.fromkeys(plan.name for plan in waiting if plan not in built_in):
        text += f" The time of {', '.join(others)} is not known."
    return text


def _work_per_second() -> float:
    rows, engine = np.random.default_rng(0).standard_normal((1024, 9), np.float32), FusedEngine()
    network = Network((8, 50, 1), 0.05, 0.05)
    fit = FitSpec(rows[:, 1:], rows[:, :1], network, 0.0, epochs=1000, batch_size=128, seed=(0,))
    engine.prepare(replace(fit, epochs=1))
    began = time.perf_counter()
    engine.train([fit], ignore)
    return fit.work / (time.perf_counter() - began)
