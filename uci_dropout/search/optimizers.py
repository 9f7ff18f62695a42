"""From what a user calls an optimizer, with lists of options, to the optimizers to try."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from uci_dropout._usercode.loading import Origin, load_object, name_of, plain
from uci_dropout._usercode.running import reporting_failures
from uci_dropout.engines.contract import SWARM, Engine, FitSpec, Optimizer
from uci_dropout.errors import (
    InputError,
    as_list,
    require_choice,
    require_not_negative,
    require_positive,
)
from uci_dropout.execution.workers import Needs
from uci_dropout.rules import RULES, Rule
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.space import combinations

log = logging.getLogger(__name__)

BUILT_IN = {**RULES, SWARM: SWARM}


class OptimizerSpace:
    """One algorithm under each combination of its options. A list holds values to search."""

    def __init__(
        self,
        optimizer: Any = "adam",
        options: Mapping[str, Any] | None = None,
        lr: Any = None,
        layer_lr_scale: Any = None,
    ) -> None:
        self.name = name_of(optimizer)
        self.algorithm = _find(optimizer)
        self.scales = None if layer_lr_scale is None else _scales(layer_lr_scale)
        self.axes = _axes(self.algorithm, options or {}, lr)
        if isinstance(self.algorithm, Rule):
            for combination in combinations(self.axes):
                self.algorithm.check(combination)
        if self.algorithm == SWARM and self.scales is not None:
            raise InputError("the swarm has one step for all layers, so no layer-lr-scale")
        own = () if self._is_builtin else (Origin.of(optimizer, self.algorithm, self.axes),)
        self.needs = Needs(holds_gil=not isinstance(self.algorithm, Rule), users_code=own)

    def build(self, choice: Mapping[str, Any], schedule: Schedule) -> Optimizer:
        options = {name: choice[name] for name in self.axes}
        return Optimizer(self.algorithm, options, schedule, self.scales)

    def require_network(self, layers: int, activation: str) -> None:
        if self.scales is not None and len(self.scales) != layers:
            raise InputError(f"layer-lr-scale needs {layers} values, the last for the output layer")
        if self.algorithm == SWARM:
            from uci_dropout.engines.stepwise.swarm import Swarm

            for options in combinations(self.axes):
                Swarm.of(options, has_gradient=activation != "step")

    def dry_run(self, fit: FitSpec, engine: Engine) -> None:
        """Compile for `fit`, and take a step under each combination of a user's own optimizer."""
        brief = fit.briefly()
        if fit.network.activation == "step" and self.algorithm != SWARM:
            log.warning("Step units have no gradient, so %s trains only the last layer.", self.name)
        if self._is_builtin:
            engine.prepare(brief)
            return
        for options in combinations(self.axes):
            with reporting_failures(f"optimizer {self.name}"):
                engine.prepare(replace(brief, optimizer=replace(fit.optimizer, options=options)))

    @property
    def _is_builtin(self) -> bool:
        return any(self.algorithm is each for each in BUILT_IN.values())

    def describe(self) -> dict[str, Any]:
        return {
            "optimizer": self.name,
            "optimizer_code": next((each.digest for each in self.needs.users_code), None),
            "optimizer_args": {name: plain(values) for name, values in self.axes.items()},
            "layer_lr_scale": self.scales,
        }


def _scales(values: Any) -> tuple[float, ...]:
    return tuple(require_not_negative("each layer-lr-scale", each) for each in as_list(values))


def _axes(algorithm: Any, options: Mapping[str, Any], lr: Any) -> dict[str, list[Any]]:
    """The values to try for each option, the learning rate among them."""
    if not isinstance(options, Mapping):
        raise InputError("give the optimizer's options one by one, as --optimizer-arg KEY=A,B")
    axes = {name: each if isinstance(each, list) else [each] for name, each in options.items()}
    if lr is not None:
        if "lr" in axes:
            raise InputError("the learning rate is given twice: by lr and as an optimizer option")
        axes["lr"] = as_list(lr)
    if "lr" in axes:
        axes["lr"] = [require_positive("lr", value) for value in axes["lr"]]
    elif isinstance(algorithm, Rule):
        axes["lr"] = [algorithm.defaults["lr"]]
    for name, values in axes.items():
        if not values:
            raise InputError(f"optimizer option {name} has no values")
    return dict(sorted(axes.items()))


def _find(optimizer: Any) -> Any:
    if isinstance(optimizer, str):
        if ":" not in optimizer:
            require_choice("optimizer", optimizer, [*BUILT_IN, "module:Class", "file.py:Class"])
            return BUILT_IN[optimizer]
        optimizer = load_object(optimizer)
    if not (isinstance(optimizer, Rule) or callable(optimizer)):
        kind = f"a {type(optimizer).__name__} object"
        raise InputError(f"the optimizer must be a name, a class, a factory or a Rule, not {kind}")
    return optimizer
