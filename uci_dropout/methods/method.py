"""What a method is: a frozen record of its options, and how to fit one choice of them on some rows.

A field that holds `Several` values is an axis of the inner search. The search settles every axis
with `choose`, and asks the result for a `job`. So a method schedules nothing, and never sees a test
row.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from uci_dropout._base.seeds import Seed
from uci_dropout._usercode.loading import plain
from uci_dropout.datasets import Dataset
from uci_dropout.engines.contract import Engine, ignore
from uci_dropout.errors import InputError, require_choice
from uci_dropout.execution.jobs import CustomJob, Job, fit_specs
from uci_dropout.execution.workers import Needs
from uci_dropout.methods.options import SearchOptions, Several, checked_options, options_of
from uci_dropout.search.grid import Grid
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.rows import Subset, TrainingSet
from uci_dropout.search.space import Choice, Space, Strategy

DEFAULT_TRIALS = 12


@dataclass(frozen=True, kw_only=True)
class Method:
    title: ClassVar[str] = ""  # in a caption
    paper: ClassVar[str] = ""
    engine: ClassVar[str | None] = None  # the only one that can run it, if that is so
    published: ClassVar[str | None] = None  # its column of data/published.csv

    name: str = ""  # as --method has it

    @classmethod
    def configure(cls, name: str, given: Mapping[str, Any]) -> Self:
        return cls(name=name, **checked_options(cls, given, f"method {name}"))

    def for_dataset(self, dataset: Dataset) -> Self:
        """With the defaults that depend on the dataset filled in."""
        return self

    def job(self, rows: Subset, seed: Seed) -> Job:
        raise NotImplementedError

    @property
    def procedure(self) -> Procedure:
        return Procedure()

    def space(self, training: TrainingSet) -> Space:
        settings = {each.name: getattr(self, each.name) for each in fields(self)}
        axes = {name: each.values for name, each in settings.items() if isinstance(each, Several)}
        ranges = [name for name, each in options_of(self).items() if each.takes == "range"]
        return Space(axes, continuous=[name for name in ranges if name in axes])

    def choose(self, choice: Choice) -> Self:
        return replace(self, **choice)

    @property
    def needs(self) -> Needs:
        return Needs()

    def dry_run(self, job: Job, engine: Engine) -> None:
        """Compile what `job` needs, and let a user's code fail before any real work starts."""
        for fit in fit_specs([job]):
            engine.prepare(fit.briefly())
        if isinstance(job, CustomJob) and job.brief:
            from uci_dropout.engines.cpu.jit import compiling

            with compiling():
                job.brief(engine, ignore)

    def settings(self) -> dict[str, Any]:
        """Everything that affects the results, as JSON can hold it."""
        own = {name: getattr(self, name) for name in options_of(self)}
        return {"method": self.name} | {
            name: plain(value.values if isinstance(value, Several) else value)
            for name, value in own.items()
        }

    def description(self) -> dict[str, Any]:
        """What reports say of it. `published` names the figures that it stands beside."""
        title = self.title or f"method {self.name}"
        return {"title": title, "published": self.published, "note": None}

    @property
    def label(self) -> str:
        """The start of an experiment's default name."""
        return self.name

    def published_protocol(self) -> "Method | None":
        """Itself as it ran for those figures, if they are its own."""
        return None


@dataclass(frozen=True, kw_only=True)
class SearchedMethod(SearchOptions, Method):
    """A method whose user picks the search."""

    searches: ClassVar[tuple[str, ...]] = ("grid", "bayesopt")

    @property
    def procedure(self) -> Procedure:
        return Procedure(self.strategy)

    @property
    def strategy(self) -> Strategy:
        if require_choice("search", self.search, self.searches) == "bayesopt":
            from uci_dropout.search.bayesopt import BayesOpt

            return BayesOpt(self.trials or DEFAULT_TRIALS)
        if self.trials is not None:
            raise InputError("trials is a setting of the bayesopt search only")
        return Grid()

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        del settings["trials"]
        return settings | vars(self.strategy)
