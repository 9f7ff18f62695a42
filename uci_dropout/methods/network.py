"""What the methods that train the benchmark's network share: its shape, epochs and optimizer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from uci_dropout._base.seeds import Seed
from uci_dropout.datasets import Dataset
from uci_dropout.engines.contract import Engine, FitSpec
from uci_dropout.engines.network import ACTIVATIONS, Network
from uci_dropout.errors import InputError, require_choice, require_whole
from uci_dropout.execution.jobs import Job, NetworkJob
from uci_dropout.execution.workers import Needs
from uci_dropout.methods.method import SearchedMethod
from uci_dropout.methods.options import (
    NetworkOptions,
    Several,
    TrainingOptions,
    options_of,
    values_of,
)
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.optimizers import OptimizerSpace
from uci_dropout.search.rows import Standardised, TrainingSet
from uci_dropout.search.space import Choice, Space


@dataclass(frozen=True, kw_only=True)
class NetworkMethod(NetworkOptions, TrainingOptions, SearchedMethod):
    base_epochs: int = 1
    optimizers: OptimizerSpace = field(default_factory=OptimizerSpace)
    optimizer_choice: Choice = field(default_factory=dict)

    @classmethod
    def configure(cls, name: str, given: Mapping[str, Any]) -> Self:
        method = super().configure(name, given)
        arguments = method.optimizer, method.optimizer_args, method.lr, method.layer_lr_scale
        optimizers = OptimizerSpace(*arguments)
        for clash in optimizers.axes.keys() & options_of(cls).keys() - {"lr"}:
            if isinstance(getattr(method, clash), Several | None):
                raise InputError(f"method {name} has its own {clash}; leave out the optimizer's")
        return replace(method, optimizers=optimizers)

    def for_dataset(self, dataset: Dataset) -> Self:
        return replace(self, units=self.units or dataset.units, base_epochs=dataset.base_epochs)

    def space(self, training: TrainingSet) -> Space:
        return replace(super().space(training), paired=self.optimizers.axes)

    def choose(self, choice: Choice) -> Self:
        own = {name: value for name, value in choice.items() if name not in self.optimizers.axes}
        return replace(self, optimizer_choice=choice, **own)

    def network_job(
        self,
        data: Standardised,
        seed: Seed,
        *,
        penalty: float,
        dropouts: tuple[float, float] = (0.0, 0.0),  # of the features, and of hidden units
        noise: float = 1.0,
        passes: int = 1,
    ) -> NetworkJob:
        all_units = self.hidden * self.units
        require_whole("hidden x units x samples", all_units * passes, 1, 2 * 10**8)
        require_whole("hidden x units x units", all_units * self.units, 1, 5 * 10**7)
        require_choice("activation", self.activation, ACTIVATIONS)
        self.optimizers.require_network(self.hidden + 1, self.activation)
        sizes = data.x.shape[1], *[self.units] * self.hidden, 1
        fit = FitSpec(
            data.x,
            data.y,
            Network(sizes, *dropouts, self.activation),
            penalty,
            self.base_epochs * self.epochx,
            self.batch_size,
            seed,
            self.optimizers.build(self.optimizer_choice, Schedule(self.schedule, self.warmup)),
        )
        return NetworkJob(fit, data.inputs, data.y_scaling, noise, passes)

    @property
    def needs(self) -> Needs:
        return self.optimizers.needs

    def dry_run(self, job: Job, engine: Engine) -> None:
        assert isinstance(job, NetworkJob)
        self.optimizers.dry_run(job.fit, engine)

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | self.optimizers.describe()
        del settings["epochx"], settings["lr"]  # the rates are among the optimizer's arguments
        epochs = [self.base_epochs * each for each in values_of(self.epochx)]
        return settings | {"epochs": epochs if len(epochs) > 1 else epochs[0]}
