"""What the methods that train the benchmark's network share: its shape and its loss."""

from dataclasses import dataclass, replace
from typing import Self

from uci_dropout._base.seeds import Seed
from uci_dropout.datasets import Dataset
from uci_dropout.engines.contract import Engine, FitSpec
from uci_dropout.engines.network import ACTIVATIONS, Network
from uci_dropout.errors import require_choice, require_whole
from uci_dropout.execution.jobs import Job, NetworkJob
from uci_dropout.methods.options import (
    NetworkOptions,
)
from uci_dropout.methods.trained import TrainedMethod
from uci_dropout.search.rows import Standardised


@dataclass(frozen=True, kw_only=True)
class NetworkMethod(NetworkOptions, TrainedMethod):
    def for_dataset(self, dataset: Dataset) -> Self:
        return replace(super().for_dataset(dataset), units=self.units or dataset.units)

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
            epochs=self.total_epochs,
            batch_size=self.batch_size,
            seed=seed,
            optimizer=self.chosen_optimizer,
        )
        return NetworkJob(fit, data.inputs, data.y_scaling, noise, passes)

    def dry_run(self, job: Job, engine: Engine) -> None:
        assert isinstance(job, NetworkJob)
        self.optimizers.dry_run(job.fit, engine)
