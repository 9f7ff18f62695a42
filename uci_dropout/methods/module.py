"""A user's plain torch module, which the protocol batches, trains, searches and samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch

from uci_dropout._base.seeds import Seed
from uci_dropout._usercode.loading import named_arguments
from uci_dropout.datasets import Dataset
from uci_dropout.engines.contract import Engine, Tick, ignore
from uci_dropout.engines.modules.passes import first_pass, running_module
from uci_dropout.engines.modules.training import ModuleSpec, train
from uci_dropout.errors import InputError
from uci_dropout.execution.jobs import FittedModel, Job, fitted_model
from uci_dropout.methods.options import option, options_of, refuse_option, whole
from uci_dropout.methods.own import OwnMethod
from uci_dropout.methods.trained import TrainedMethod
from uci_dropout.models.features import Scaling
from uci_dropout.models.module import ModuleModel
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.rows import Subset
from uci_dropout.search.space import combinations

WORK_PER_STEP = 1e7  # what the fused engine does in the time of a small module's step


@dataclass(frozen=True, kw_only=True)
class TorchModule(OwnMethod, TrainedMethod):
    engine = "torch"

    samples: int = option(1000, whole(1, 10**6), help="passes for each prediction")
    gives_means: bool = True  # and not a distribution, so that its noise must be fitted

    @classmethod
    def of(cls, name: str, spec: Any, source: Any, given: Mapping[str, Any]) -> Self:
        method = super().of(name, spec, source, given).with_optimizers()
        known = named_arguments(source)[1:]
        for key in method.parameters.keys() - known:
            refuse_option(key, f"method {name}", [*known, *options_of(cls)])
        return method

    def for_dataset(self, dataset: Dataset) -> Self:
        """Each of its shapes is built once here, which also shows what it predicts."""
        features, kinds = dataset.x.shape[1], set()
        for arguments in combinations(self.parameters):
            with self.origin.active(), running_module(self.name, (0,), "cpu"):
                module = self.source(features, **arguments)
                kinds.add(torch.is_tensor(first_pass(self.name, module, torch.randn(3, features))))
        if len(kinds) > 1:
            raise InputError(f"{self.name} must return means under all its options, or under none")
        return replace(super().for_dataset(dataset), gives_means=kinds.pop())

    @property
    def procedure(self) -> Procedure:
        return replace(super().procedure, fits_noise=self.gives_means)

    def job(self, rows: Subset, seed: Seed) -> Job:
        x, y, inputs, y_scaling = rows.standardised
        build, optimizer = partial(self.source, x.shape[1], **self.arguments), self.chosen_optimizer
        fit = ModuleSpec(
            x,
            y,
            self.name,
            build,
            epochs=self.total_epochs,
            batch_size=self.batch_size,
            seed=seed,
            optimizer=optimizer,
        )
        assert isinstance(inputs, Scaling)
        return ModuleJob(fit, inputs, y_scaling, self.samples)

    def dry_run(self, job: Job, engine: Engine) -> None:
        assert isinstance(job, ModuleJob)
        fit, rows = job.fit, slice(job.fit.batch_size)
        for options in combinations(self.optimizers.axes):
            optimizer = replace(fit.optimizer, options=options)
            brief = replace(fit, x=fit.x[rows], y=fit.y[rows], epochs=1, optimizer=optimizer)
            train(brief, engine.device, ignore)


@dataclass(frozen=True, eq=False)
class ModuleJob:
    fit: ModuleSpec
    inputs: Scaling
    y_scaling: Scaling
    passes: int

    @property
    def steps(self) -> int:
        return self.fit.steps

    @property
    def work(self) -> float:
        return self.steps * WORK_PER_STEP

    def run(self, engine: Engine, tick: Tick) -> FittedModel:
        fit, (trained, modules) = self.fit, train(self.fit, engine.device, tick)
        copies = iter(modules)

        def model(weights: np.ndarray) -> ModuleModel:
            scalings, thetas = (self.inputs, self.y_scaling), np.atleast_2d(weights)
            return ModuleModel(fit.name, next(copies), thetas, fit.seed, *scalings, self.passes)

        return fitted_model(trained, model)
