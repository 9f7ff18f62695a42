"""The protocol behind some results, in words, for a caption."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from uci_dropout.report.result import Result
from uci_dropout.store import Record

ACTIVATIONS = {"relu": "ReLU", "silu": "SiLU", "step": "step"}


def describe_protocol(results: Sequence[Result]) -> str:
    """What all experiments share is said once, then what is particular to each."""
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        groups[result.name].append(result)
    phrases = {name: _phrases(group) for name, group in groups.items()}
    shared = [
        phrase
        for phrase in next(iter(phrases.values()))
        if all(phrase in each for each in phrases.values())
    ]
    sentences = [f"Protocol: {'; '.join(shared)}."] if shared else []
    for name, own in phrases.items():
        if rest := [phrase for phrase in own if phrase not in shared]:
            sentences.append(f"{name}: {'; '.join(rest)}.")
    return " ".join(sentences)


def _phrases(results: Sequence[Result]) -> list[str]:
    described = {result.dataset: _describe(result) for result in results}
    topics = dict.fromkeys(topic for phrases in described.values() for topic in phrases)
    return [
        _merge(
            {name: each[topic] for name, each in described.items() if topic in each}, len(results)
        )
        for topic in topics
    ]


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
    if settings["method"] != "dropout":
        return {
            **phrases,
            "model": f"method {settings['method']}",
            "seed": f"seed {settings['seed']}",
        }
    layers = f"{settings['hidden']} hidden layer{'s' * (settings['hidden'] > 1)}"
    return {
        **phrases,
        "model": f"MC dropout with {layers}",
        "units": f"{settings['units']} {ACTIVATIONS[settings['activation']]} units",
        "epochs": f"{settings['epochs']} epochs at batch size {settings['batch_size']}",
        "optimizer": _optimizer(settings),
        "search": _search(result),
        "passes": f"{settings['samples']:,} dropout passes",
        "seed": f"seed {settings['seed']}",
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
