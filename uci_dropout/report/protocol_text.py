"""The protocol behind some results, in words, for a caption."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from uci_dropout.errors import counted
from uci_dropout.report.result import Result, by_experiment
from uci_dropout.store import Record

ACTIVATIONS = {"relu": "ReLU", "silu": "SiLU", "step": "step"}


def describe_protocol(results: Sequence[Result]) -> str:
    """What all experiments share is said once, then what is particular to each."""
    phrases = {name: _phrases(each) for name, each in by_experiment(results).items()}
    first, *others = phrases.values()
    shared = [phrase for phrase in first if all(phrase in each for each in others)]
    sentences = [f"Protocol: {'; '.join(shared)}."] if shared else []
    for name, own in phrases.items():
        if rest := [phrase for phrase in own if phrase not in shared]:
            sentences.append(f"{name}: {'; '.join(rest)}.")
    return " ".join(sentences)


def _phrases(results: Mapping[str, Result]) -> list[str]:
    topics: dict[str, dict[str, str]] = defaultdict(dict)
    for dataset, result in results.items():
        for topic, phrase in _describe(result).items():
            topics[topic][dataset] = phrase
    return [_merge(by_dataset, len(results)) for by_dataset in topics.values()]


def _merge(by_dataset: dict[str, str], datasets: int) -> str:
    """The commonest phrase, with the exceptions in brackets."""
    users: dict[str, list[str]] = defaultdict(list)
    for dataset, phrase in by_dataset.items():
        users[phrase].append(dataset)
    ranked = sorted(users, key=lambda phrase: -len(users[phrase]))
    named = [f"{', '.join(users[phrase])}: {phrase}" for phrase in ranked]
    if len(by_dataset) < datasets:
        return "; ".join(named)
    return ranked[0] + (f" ({'; '.join(named[1:])})" if named[1:] else "")


def _describe(result: Result) -> dict[str, str]:
    settings, record = result.settings, next(iter(result.records.values()))
    tested = record["test_rows"] / (record["train_rows"] + record["test_rows"])
    phrases = {"splits": f"{result.total_splits} splits", "test": f"{tested:.0%} test rows"}
    is_dropout = settings["method"] == "dropout"
    phrases |= _dropout(result) if is_dropout else {"model": f"method {settings['method']}"}
    return phrases | {"seed": f"seed {settings['seed']}"}


def _dropout(result: Result) -> dict[str, str]:
    settings = result.settings
    return {
        "model": f"MC dropout with {counted(settings['hidden'], 'hidden layer')}",
        "units": f"{settings['units']} {ACTIVATIONS[settings['activation']]} units",
        "epochs": f"{settings['epochs']} epochs at batch size {settings['batch_size']}",
        "optimizer": _optimizer(settings),
        "search": _search(result),
        "passes": f"{settings['samples']:,} dropout passes",
    }


def _optimizer(settings: Record) -> str:
    parts = [f"{name} {_listed(values)}" for name, values in settings["optimizer_args"].items()]
    if settings["schedule"] != "constant":
        parts.append(f"{settings['schedule']} schedule")
    if settings["warmup"]:
        parts.append(f"warm-up {settings['warmup']:.0%}")
    if settings["layer_lr_scale"]:
        parts.append(f"layers' rates scaled by {_listed(settings['layer_lr_scale'])}")
    return ", ".join([settings["optimizer"], *parts])


def _search(result: Result) -> str:
    settings = result.settings
    own = [
        f"{name} {_listed(np.ravel(settings[name]).tolist())}"
        for name in ("dropout", "tau", "lengthscale")
        if settings[name] is not None and (name in result.departures or "data" in result.departures)
    ]
    held_out = "on the last fifth of each split's training rows"
    if result.search == "paper":
        text = "dropout, tau and length-scale as recorded in 2016"
    elif result.search == "bayesopt":
        text = f"dropout and tau by {settings['trials']} trials of Bayesian optimisation {held_out}"
    else:
        text = f"dropout and tau by grid search {held_out}" if result.fits > 1 else "no search"
    return ", ".join([text, *own])


def _listed(values: Iterable[object]) -> str:
    return "/".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)
