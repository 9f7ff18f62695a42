"""What a user can set, and the method that those settings mean for a dataset."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from uci_dropout._usercode.loading import short_name
from uci_dropout.datasets import Dataset, catalogue
from uci_dropout.errors import (
    InputError,
    require_choice,
    require_fraction,
    require_numbers,
    require_positive,
    require_whole,
)
from uci_dropout.methods.architecture import Architecture
from uci_dropout.methods.dropout import Dropout, Search
from uci_dropout.methods.ensemble import Ensemble
from uci_dropout.methods.estimator import OwnMethod
from uci_dropout.methods.method import Method
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.bayesopt import DROPOUT_RANGE, BayesOpt
from uci_dropout.search.grid import Grid
from uci_dropout.search.optimizers import OptimizerSpace
from uci_dropout.search.selection import Selected

SEARCHES = ("grid", "paper", "bayesopt")
METHODS = ("dropout", "ensemble", "module:name", "file.py:name")
Numbers = float | Sequence[float] | None


@dataclass(frozen=True, eq=False)
class Settings:
    """Everything that affects the results. None means the dataset's or the optimizer's own."""

    search: str = "grid"
    method: Any = "dropout"
    predictions: str | Path | None = None
    optimizer: Any = "adam"
    epochx: int = 100
    hidden: int = 1
    units: int | None = None
    activation: str = "relu"
    batch_size: int = 128
    samples: int = 10_000
    dropout: Numbers = None
    tau: Numbers = None
    lengthscale: float | None = None
    trials: int | None = None
    lr: Numbers = None
    optimizer_args: Mapping[str, Any] | None = None
    schedule: str = "constant"
    warmup: float = 0.0
    layer_lr_scale: Sequence[float] | None = None
    seed: int = 0

    def method_for(self, dataset: Dataset) -> Method:
        if self.predictions is None and self.method == "dropout":
            return self._dropout(dataset)
        own = "predictions" if self.predictions else "method"
        for name in self._changes().keys() - {"seed", own}:
            kind = "predictions from a file" if self.predictions else f"method {self._method_name}"
            raise InputError(f"{name.replace('_', '-')} is not a setting of {kind}")
        if self.predictions is not None:
            from uci_dropout.methods.predictions import Submitted  # needs pandas

            return Submitted(Path(self.predictions), dataset)
        if isinstance(self.method, Ensemble):  # another recipe, for an ablation
            return Selected(self.method)
        if isinstance(self.method, str) and ":" not in self.method:
            require_choice("method", self.method, METHODS)
            return Selected(Ensemble())
        return OwnMethod(self.method)

    def _dropout(self, dataset: Dataset) -> Dropout:
        require_choice("search", self.search, SEARCHES)
        lengthscale = _recorded(dataset).lengthscale if self.search == "paper" else 0.01
        architecture = Architecture(
            hidden=self.hidden,
            units=dataset.units if self.units is None else self.units,
            activation=self.activation,
            batch_size=self.batch_size,
            lengthscale=lengthscale if self.lengthscale is None else self.lengthscale,
            samples=self.samples,
        )
        self._optimizers.require_network(architecture.hidden + 1, self.activation)
        epochs = dataset.base_epochs * require_whole("epochx", self.epochx, 1, 100_000)
        search, unit_free_prior = self._search_for(dataset), dataset.taus is None
        return Dropout(search, self._optimizers, architecture, epochs, unit_free_prior)

    @property
    def _method_name(self) -> str:
        return Path(self.predictions).stem if self.predictions else short_name(self.method)

    def default_name(self) -> str:
        """The search, then whatever differs from the defaults: grid-adams-epochx10."""
        parts = [self.search if self._method_name == "dropout" else self._method_name]
        for name, value in self._changes().items():
            if name == "optimizer":
                parts.append(short_name(value))
            elif name not in ("search", "method", "predictions"):
                parts.append(f"{'' if name in ('schedule', 'optimizer_args') else name}{value}")
        return "-".join(re.sub(r"[^\w.-]+", "_", re.sub(r"[][(){}':]", "", part)) for part in parts)

    def _changes(self) -> dict[str, Any]:
        changes = {}
        for field in fields(self):
            value = getattr(self, field.name)
            is_plain = isinstance(value, str | int | float | None)  # an array has no plain ==
            if not (is_plain and value in (None, field.default)):
                changes[field.name] = value
        return changes

    @cached_property
    def _optimizers(self) -> OptimizerSpace:
        schedule = Schedule(self.schedule, self.warmup)
        return OptimizerSpace(
            self.optimizer, self.optimizer_args, self.lr, schedule, self.layer_lr_scale
        )

    def _search_for(self, dataset: Dataset) -> Search:
        dropouts = require_numbers("dropout", self.dropout, require_fraction)
        taus = require_numbers("tau", self.tau, require_positive)
        if self.search == "bayesopt":
            if dropouts and dropouts[0] == 0 < dropouts[-1]:
                raise InputError("bayesopt searches log dropout, so its range cannot start at 0")
            trials = 12 if self.trials is None else require_whole("trials", self.trials, 1, 1000)
            dropout_range = (dropouts[0], dropouts[-1]) if dropouts else DROPOUT_RANGE
            tau_range = (taus[0], taus[-1]) if taus else None
            return BayesOpt(dropout_range, tau_range, self._optimizers, trials)
        if self.trials is not None:
            raise InputError("trials is a setting of the bayesopt search only")
        if self.search == "grid":
            return Grid(dropouts or dataset.dropouts, taus or dataset.taus, self._optimizers)
        if dropouts or taus:
            raise InputError("the paper search replays a recorded dropout and tau; use grid")
        recorded = _recorded(dataset)
        return Grid((recorded.dropout,), (recorded.tau,), self._optimizers, "paper")


def _recorded(dataset: Dataset) -> catalogue.Recorded:
    entry = catalogue.identify(dataset)
    if entry is None:
        raise InputError(
            "the paper search has recorded settings for the nine datasets, not for "
            f"{dataset.name}; choose grid or bayesopt with --search"
        )
    return entry.recorded
