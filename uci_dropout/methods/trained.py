"""What the methods that the protocol trains in batches share: their epochs and optimizer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from uci_dropout.datasets import Dataset
from uci_dropout.engines.contract import Optimizer
from uci_dropout.execution.workers import Needs
from uci_dropout.methods.method import SearchedMethod
from uci_dropout.methods.options import TrainingOptions, values_of
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.optimizers import OptimizerSpace
from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.space import Choice, Space


@dataclass(frozen=True, kw_only=True)
class TrainedMethod(TrainingOptions, SearchedMethod):
    base_epochs: int = 1
    optimizers: OptimizerSpace = field(default_factory=OptimizerSpace)
    optimizer_choice: Choice = field(default_factory=dict)

    @classmethod
    def configure(cls, name: str, given: Mapping[str, Any]) -> Self:
        return super().configure(name, given).with_optimizers()

    def with_optimizers(self) -> Self:
        """Loaded and checked once, for all datasets and choices."""
        arguments = self.optimizer, self.optimizer_args, self.lr, self.layer_lr_scale
        return replace(self, optimizers=OptimizerSpace(*arguments))

    def for_dataset(self, dataset: Dataset) -> Self:
        return replace(self, base_epochs=dataset.base_epochs)

    def space(self, training: TrainingSet) -> Space:
        return replace(super().space(training), paired=self.optimizers.axes)

    def choose(self, choice: Choice) -> Self:
        own = {name: value for name, value in choice.items() if name not in self.optimizers.axes}
        return replace(super().choose(own), optimizer_choice=choice)

    @property
    def total_epochs(self) -> int:
        return self.base_epochs * self.epochx

    @property
    def chosen_optimizer(self) -> Optimizer:
        return self.optimizers.build(self.optimizer_choice, Schedule(self.schedule, self.warmup))

    @property
    def needs(self) -> Needs:
        return self.optimizers.needs

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | self.optimizers.describe()
        del settings["epochx"], settings["lr"]  # the rates are among the optimizer's arguments
        epochs = [self.base_epochs * each for each in values_of(self.epochx)]
        return settings | {"epochs": epochs if len(epochs) > 1 else epochs[0]}
