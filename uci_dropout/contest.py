"""A leaderboard's entrants: methods, which run what is missing, and stored experiments."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from uci_dropout import store
from uci_dropout._usercode.loading import short_name
from uci_dropout.api import RUNNING, method_options, plan_runs, run_plans, take
from uci_dropout.datasets import Dataset, load_datasets
from uci_dropout.datasets.loading import READING
from uci_dropout.errors import InputError, require_choice
from uci_dropout.methods import registry
from uci_dropout.methods.options import options_of
from uci_dropout.protocol.duration import describe_duration
from uci_dropout.protocol.plan import Execution, Plan
from uci_dropout.report.result import Result, load_results

log = logging.getLogger(__name__)

Flags = dict[str, Any]
Planned = tuple[list[Plan], Execution]


def run_contest(
    names: str, entrants: Sequence[str] | None, data_dir: str | None, flags: dict[str, Any]
) -> list[Result]:
    """Each entrant's results in turn. A built-in method's bear its own name."""
    are_named, entrants = bool(entrants), list(dict.fromkeys(entrants or registry.METHODS))
    methods = [name for name in entrants if name in registry.METHODS or ":" in name]
    reading = take(flags, READING)
    running = take(flags, ["seed", *RUNNING])
    datasets = load_datasets(names, data_dir, **reading)
    found = {
        name: _stored(name, datasets, running, data_dir) for name in entrants if name not in methods
    }
    variants = {
        method: {**running, **reading, **_own_name(running, method), "options": options}
        for method, options in _share_out(method_options(flags), methods).items()
    }
    for flag in () if methods else sorted(running.keys() - {"out", "splits"}):
        raise InputError(f"{flag} is for methods that run, and these experiments are all stored")
    if methods:
        plan = partial(plan_runs, names, data_dir, loaded=datasets)
        found |= _run(_planned(plan, variants, are_named), data_dir)
    return [result for name in entrants for result in found.get(name, ())]


def _planned(
    plan: Callable[[Flags], Planned], variants: Mapping[str, Flags], are_named: bool
) -> dict[str, Planned]:
    """Unless the methods were named, one that refuses these data or flags is left out."""
    planned, refusals = {}, {}
    for method, flags in variants.items():
        try:
            planned[method] = plan({**flags, "method": method})
        except InputError as error:
            refusals[method] = error
    for method, refusal in refusals.items():
        if are_named or not planned:
            raise refusal
        log.warning("Leaving out %s: %s.", method, refusal)
    return planned


def _run(planned: Mapping[str, Planned], data_dir: str | None) -> dict[str, list[Result]]:
    method_of = {execution.name: method for method, (_, execution) in planned.items()}
    if len(method_of) < len(planned):
        raise InputError("two of these methods have the same name; rename one")
    plans = [plan for own, _ in planned.values() for plan in own]
    _, execution = next(iter(planned.values()))  # they differ only in their names
    log.info("%s", describe_duration(plans, execution))
    found = defaultdict(list)
    for result in run_plans(plans, execution, data_dir):
        method = method_of[result.name]
        found[method].append(replace(result, name=method) if method in registry.METHODS else result)
    return found


def _own_name(running: Mapping[str, Any], method: str) -> dict[str, str]:
    return {"name": f"{running['name']}-{short_name(method)}"} if "name" in running else {}


def _share_out(given: Mapping[str, Any], methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each option goes to the methods that have it."""
    known = {method: options_of(registry.configure(method, None, {})) for method in methods}
    for option in given:
        lacking = [method for method in methods if option not in known[method]]
        if len(lacking) == len(methods):
            raise InputError(f"{option} is not an option of any method that would run")
        if lacking:
            log.info(
                "%s is not an option of %s, so it applies to the others.",
                option,
                ", ".join(lacking),
            )
    return {
        method: {name: value for name, value in given.items() if name in known[method]}
        for method in methods
    }


def _stored(
    name: str, datasets: Sequence[Dataset], running: Mapping[str, Any], data_dir: str | None
) -> list[Result]:
    out = Path(running["out"])
    require_choice(
        "method or stored experiment", name, [*registry.METHODS, *store.experiments(out)]
    )
    by_name = {dataset.name: dataset for dataset in datasets}
    results = load_results(out, [name], list(by_name), data_dir)
    for result in results:
        dataset = by_name[result.dataset]
        if result.digests != {"data": dataset.data_digest, "splits": dataset.split_digest}:
            family = result.run.split_family
            raise InputError(f"{name} ran {dataset.name} on other data or splits ({family} ones)")
    if "splits" in running:
        results = [result.only(running["splits"]) for result in results]
    if not (results := [result for result in results if result.records]):
        raise InputError(f"{name} has finished none of these splits")
    return results
