"""The protocol behind some results, in words, for a caption."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from uci_dropout.errors import as_list, counted
from uci_dropout.report.result import Result, by_experiment
from uci_dropout.store import Record

# Settings that have phrases of their own, or that a reader has no use for.
SAID_ELSEWHERE = {
    *("method", "method_code", "seed", "search", "trials", "samples", "unit_free_prior"),
    *("hidden", "units", "activation", "epochs", "batch_size"),
    *("optimizer", "optimizer_code", "optimizer_args", "schedule", "warmup", "layer_lr_scale"),
}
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
    kind = "split" if result.has_random_splits else f"{result.run.split_family} split"
    phrases = {"splits": counted(result.total_splits, kind), "test": f"{tested:.0%} test rows"}
    phrases["model"] = result.description["title"]
    phrases |= _training(result)
    if search := _search(result):
        phrases["search"] = search
    if "samples" in settings:
        draws = "passes" if "optimizer" in settings else "samples"
        phrases["passes"] = f"{_listed(settings['samples'], ',')} {draws}"
    seeds = "seeds {}, averaged within each split" if result.runs[1:] else "seed {}"
    return phrases | {"seed": seeds.format(_listed(result.seeds))}


def _training(result: Result) -> dict[str, str]:
    settings, phrases = result.settings, {}
    if "units" in settings:
        layers = f"{_listed(settings['hidden'])} hidden layer{'s' * (settings['hidden'] != 1)}"
        activations = [ACTIVATIONS[each] for each in as_list(settings["activation"])]
        phrases["model"] = f"{result.description['title']} with {layers}"
        phrases["units"] = f"{_listed(settings['units'])} {_listed(activations)} units"
    if "epochs" in settings:
        batches = (
            f" at batch size {_listed(settings['batch_size'])}" if "batch_size" in settings else ""
        )
        phrases["epochs"] = f"{_listed(settings['epochs'])} epochs{batches}"
    if "optimizer" in settings:
        phrases["optimizer"] = _optimizer(settings)
    return phrases


def _optimizer(settings: Record) -> str:
    parts = [f"{name} {_listed(values)}" for name, values in settings["optimizer_args"].items()]
    if settings["schedule"] != "constant":
        parts.append(f"{_listed(settings['schedule'])} schedule")
    if settings["warmup"]:
        parts.append(f"warm-up {_listed(settings['warmup'], '.0%')}")
    if settings["layer_lr_scale"]:
        parts.append(f"layers' rates scaled by {_listed(settings['layer_lr_scale'])}")
    return ", ".join([settings["optimizer"], *parts])


def _search(result: Result) -> str:
    """What was chosen and how, then the values of the method's own options."""
    description, parts = result.description, []
    if fixed := description.get("fixed"):
        parts.append(fixed)
    if searched := description["searched"]:
        names = " and ".join(filter(None, [", ".join(searched[:-1]), searched[-1]]))
        parts.append(f"{names} by {description['search']}")
    elif "optimizer" in result.settings and not fixed:
        parts.append("no search")
    if rows := description["noise_fitted_on"]:
        parts.append(f"noise fitted on {'the same rows' if searched else rows}")
    return ", ".join(parts + [f"{name} {_listed(value)}" for name, value in _own_options(result)])


def _own_options(result: Result) -> list[tuple[str, object]]:
    """But for those that are as published."""
    settings = result.settings
    if "search" not in settings:  # a recipe's ingredients are not for a caption
        return []
    own = settings.pop("parameters", {})
    is_published = not {"data", "method"} & {*result.departures}
    for name, value in settings.items():
        if name not in SAID_ELSEWHERE and (name in result.departures or not is_published):
            own = own | {name: value}
    return [(name, value) for name, value in own.items() if value is not None]


def _listed(values: object, style: str = "") -> str:
    return "/".join(
        format(value, style or "g" * isinstance(value, float)) for value in as_list(values)
    )
