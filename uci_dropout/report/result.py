"""One experiment's result on one dataset, read from its stored run."""

import logging
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

import numpy as np

from uci_dropout import store
from uci_dropout.datasets import catalogue
from uci_dropout.datasets.splits import FAMILIES
from uci_dropout.distributions import metrics
from uci_dropout.errors import InputError
from uci_dropout.report import published
from uci_dropout.report.estimate import Estimate
from uci_dropout.store import Record, Run

log = logging.getLogger(__name__)

WORST_RHAT = 1.1  # beyond it, Markov chains disagree
_SHOWN = {*metrics.METRICS, "rhat", "ess"}
_COLUMNS = {*_SHOWN, "experiment", "dataset", "split", "seed", "fits", "diverged", "note"}


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    runs: tuple[Run, ...]  # one for each seed
    by_seed: tuple[dict[int, Record], ...]  # their splits
    data_dir: str | Path | None = None

    @property
    def run(self) -> Run:
        return self.runs[0]

    @cached_property
    def records(self) -> dict[int, Record]:
        """The splits that every seed has finished, with their scores averaged over the seeds."""
        shared = [split for split in self.by_seed[0] if all(split in each for each in self.by_seed)]
        return {split: _pooled([each[split] for each in self.by_seed]) for split in shared}

    def only(self, splits: Iterable[int]) -> "Result":
        kept = sorted(self.records.keys() & set(splits))
        return replace(self, by_seed=tuple({i: each[i] for i in kept} for each in self.by_seed))

    @property
    def seeds(self) -> list[int]:
        return [run.key["settings"]["seed"] for run in self.runs]

    def each_seed(self) -> list["Result"]:
        pairs = zip(self.runs, self.only(self.records).by_seed, strict=True)
        return [replace(self, runs=(run,), by_seed=(records,)) for run, records in pairs]

    def seed_spread(self, metric: str) -> float | None:
        """The deviation of the mean score from one seed to another."""
        means = [each.values(metric).mean() for each in self.each_seed()]
        return float(np.std(means, ddof=1)) if means[1:] else None

    @property
    def dataset(self) -> str:
        return str(self.run.key["dataset"]["name"])

    @property
    def digests(self) -> dict[str, str]:
        dataset = self.run.key["dataset"]
        return {"data": dataset["data_digest"], "splits": dataset["split_digest"]}

    @property
    def settings(self) -> Record:
        return dict(self.run.key["settings"])

    @property
    def description(self) -> Record:
        return self.run.description

    @property
    def epochx(self) -> str:
        multiples = np.ravel(self.settings["epochs"]) // self.run.key["dataset"]["base_epochs"]
        return ",".join(map(str, multiples))

    @property
    def total_splits(self) -> int:
        return int(self.run.key["dataset"]["splits"])

    @property
    def complete(self) -> bool:
        return len(self.records) == self.total_splits

    @property
    def diverged(self) -> list[int]:
        return [split for split, record in self.records.items() if record["diverged"]]

    @property
    def fits(self) -> int | None:
        """For each split and seed. None if the model may have searched inside its own fit."""
        counts = [record["fits"] for record in self.records.values()]
        return None if None in counts else max(counts)

    @property
    def budget(self) -> str:
        return str(self.fits or "unknown")

    @property
    def seconds(self) -> float | None:
        """For each split and seed, summed over the workers that shared it."""
        timings = [record.get("machine", {}) for each in self.by_seed for record in each.values()]
        if not all("seconds" in timing for timing in timings):
            return None
        return statistics.fmean(each["seconds"] * each.get("workers", 1) for each in timings)

    @property
    def has_random_splits(self) -> bool:
        return FAMILIES[self.run.split_family].is_random

    @property
    def chains(self) -> dict[str, float] | None:
        """Markov chains' R-hat and effective samples: medians over test rows, then over splits."""
        if self.diverged or not self.has("rhat"):
            return None
        return {name: self.median(name) for name in ("rhat", "ess")}

    @property
    def chains_disagree(self) -> bool:
        return bool(self.chains and self.chains["rhat"] > WORST_RHAT)

    def has(self, metric: str) -> bool:
        """Whether its predictions can give this metric."""
        return all(metric in each["scores"] or each["diverged"] for each in self.records.values())

    @property
    def departures(self) -> list[str]:
        """The settings that differ from the published protocol's."""
        return list(self.run.key["departures"])

    @property
    def edges(self) -> Counter[str]:
        return Counter(edge for record in self.records.values() for edge in record["edges"])

    def values(self, metric: str) -> np.ndarray:
        """One for each split. A diverged split's is NaN, and so is any mean that includes it."""
        scores = [record["scores"].get(metric, math.nan) for record in self.records.values()]
        return np.array(scores, float)

    def arrays(self, name: str) -> Iterator[np.ndarray]:
        """That array of each split that has it."""
        found = (run.arrays(split, name) for run in self.runs for split in self.records)
        return (array for each in found for array in each.values() if len(array))

    def estimate(self, metric: str) -> Estimate:
        mean, error = metrics.mean_and_error(self.values(metric))
        return Estimate(mean, error if self.has_random_splits else math.nan)

    def median(self, metric: str) -> float:
        return float(np.median(self.values(metric)))

    def worst(self, metric: str) -> float:
        values = self.values(metric)
        return float(values[metrics.METRICS[metric].cost(values).argmax()])

    @property
    def published_column(self) -> str | None:
        return None if "data" in self.departures else self.description["published"]

    def published(self, metric: str) -> Estimate | None:
        return published.figures().get((self.dataset, self.published_column or "", metric))

    def verdict(self, metric: str) -> str | None:
        theirs = self.published(metric)
        if (
            theirs is None
            or not self.has(metric)
            or self.departures
            or not self.complete
            or self.total_splits == 1
            or self.diverged
        ):
            return None
        return published.verdict(self.estimate(metric), theirs, metric)

    def paired_p(self, metric: str) -> float | None:
        is_kept = self.published_column == published.PER_SPLIT and metric in published.METRICS
        if not (is_kept and self.verdict(metric)):
            return None
        return published.paired_p(self.dataset, metric, self.values(metric), self.data_dir)

    @property
    def note(self) -> str | None:
        return self.description["note"]

    def split_rows(self) -> list[Record]:
        if self.runs[1:]:
            rows = ((each.seeds[0], row) for each in self.each_seed() for row in each.split_rows())
            return [row | {"seed": seed} for seed, row in rows]
        return [
            {
                "experiment": self.name,
                "dataset": self.dataset,
                "split": split,
                **_scores(record),
                **{f"chosen {k}" if k in _COLUMNS else k: v for k, v in record["chosen"].items()},
                "fits": record["fits"],
                "diverged": record["diverged"],
                **({"note": self.note} if self.note else {}),
            }
            for split, record in self.records.items()
        ]

    def to_json(self) -> Record:
        return {
            "dataset": self.dataset,
            "experiment": self.name,
            "epochs": self.settings.get("epochs"),
            **{metric: self.metric_json(metric) for metric in metrics.METRICS},
            "split_family": self.run.split_family,
            "seeds": self.seeds,
            "complete": self.complete,
            "diverged": self.diverged,
            "fits_per_split": self.fits,
            **(
                {"chains": chains | {"disagree": self.chains_disagree}}
                if (chains := self.chains)
                else {}
            ),
            "edges": dict(self.edges),
            "note": self.note,
            **{name: self.run.key[name] for name in ("departures", "settings", "engine", "device")},
            "folder": str(self.run.folder),
            "splits": [
                {
                    "split": split,
                    **_scores(record),
                    "chosen": record["chosen"],
                    "diverged": record["diverged"],
                    **({"track": record["track"]} if "track" in record else {}),
                }
                for split, record in self.records.items()
            ],
        }

    def metric_json(self, metric: str) -> Record:
        mean, se, _ = self.estimate(metric)
        found: Record = {"mean": mean, "se": se}
        if not self.has_random_splits:
            found |= {"median": self.median(metric), "worst": self.worst(metric)}
        if (spread := self.seed_spread(metric)) is not None:
            found["seed_sd"] = spread
        if theirs := self.published(metric):
            found |= {"published_mean": theirs.mean, "published_se": theirs.se}
            found |= {"verdict": self.verdict(metric), "paired_p": self.paired_p(metric)}
        return found


def _pooled(records: Sequence[Record]) -> Record:
    """The first seed's record, with what all seeds scored."""
    first, *others = records
    names = [name for name in first["scores"] if all(name in each["scores"] for each in others)]
    scores = {name: statistics.fmean(_score(each, name) for each in records) for name in names}
    if "ll" in scores:  # older runs stored no NLL
        scores["nll"] = -scores["ll"]
    return first | {"scores": scores, "diverged": any(each["diverged"] for each in records)}


def _score(record: Record, metric: str) -> float:
    """JSON has null for the log density of a target that a model rules out."""
    score = record["scores"][metric]
    return -math.inf if score is None else float(score)


def _scores(record: Record) -> Record:
    return dict.fromkeys(metrics.METRICS, math.nan) | {
        name: score for name, score in record["scores"].items() if name in _SHOWN
    }


Experiments = dict[str, dict[str, Result]]  # by name, then by dataset


def by_experiment(results: Sequence[Result]) -> Experiments:
    experiments: Experiments = defaultdict(dict)
    for result in results:
        experiments[result.name][result.dataset] = result
    return dict(experiments)


def by_dataset(results: Sequence[Result]) -> dict[str, list[Result]]:
    datasets = dict.fromkeys(result.dataset for result in results)
    return {name: [each for each in results if each.dataset == name] for name in datasets}


def by_family(results: Sequence[Result]) -> list[list[Result]]:
    families = dict.fromkeys(result.run.split_family for result in results)
    return [[each for each in results if each.run.split_family == name] for name in families]


def load_results(
    out: Path,
    names: Sequence[str] | None,
    datasets: Sequence[str] | None = None,
    data_dir: str | Path | None = None,
) -> list[Result]:
    """The named experiments' results (all, for None), each in the catalogue's order of datasets."""
    stored = store.experiments(out)
    datasets = () if datasets is None or "all" in datasets else datasets
    wanted = {*datasets, *(entry.name for entry in map(catalogue.find, datasets) if entry)}
    results = []
    for name in stored if names is None else dict.fromkeys(names):
        if name not in stored:
            known = ", ".join(stored) or "none"
            raise InputError(f"{out} has no experiment {name!r}; it has: {known}")
        runs = stored[name]
        order = dict.fromkeys([*catalogue.CATALOGUE, *sorted(runs)])
        chosen = [runs[each] for each in order if each in runs and (each in wanted or not wanted)]
        found, damage = _open(name, chosen, data_dir)
        if damage and not found and names is not None:
            raise damage[0]
        for error in damage:
            log.warning("Leaving out a run of %s: %s.", name, error)
        if not found and names is not None:
            which = f" of {', '.join(datasets)}" if datasets else ""
            raise InputError(f"{name} has no finished split{which}")
        results += found
    if not results:
        raise InputError(f"{out} has no finished split; run something first, or name another --out")
    return results


def _open(
    name: str, pools: Sequence[Sequence[Path]], data_dir: str | Path | None
) -> tuple[list[Result], list[InputError]]:
    """The results that have a finished split, and what is wrong with any damaged runs."""
    results, damage = [], []
    for folders in pools:
        try:
            runs = tuple(map(Run.open, folders))
            by_seed = tuple(run.splits() for run in runs)
            for run, records in zip(runs, by_seed, strict=True):
                for split in filterfalse(run.has_arrays, records):
                    raise InputError(
                        f"split {split} of {run.folder} is damaged; run its command again"
                    )
            results.append(Result(name, runs, by_seed, data_dir))
        except InputError as error:
            damage.append(error)
    return [result for result in results if result.records], damage
