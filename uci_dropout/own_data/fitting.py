"""From a user's examples to a `TableModel`. Both estimators and `fit` come through here."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from uci_dropout._base.arrays import some_rows
from uci_dropout._base.seeds import Seed
from uci_dropout.distributions.adjusted import UNBOUNDED, Bounds
from uci_dropout.engines.choice import choose
from uci_dropout.engines.contract import Engine
from uci_dropout.errors import InputError
from uci_dropout.execution import progress
from uci_dropout.execution.jobs import fit_specs
from uci_dropout.execution.workers import Workers, cores
from uci_dropout.methods.method import Method
from uci_dropout.models.model import Model
from uci_dropout.own_data import shifts
from uci_dropout.own_data.imputation import Imputer
from uci_dropout.own_data.inputs import Inputs
from uci_dropout.own_data.model import TableModel, Widening
from uci_dropout.own_data.noise import (
    LONE_GAIN,
    Noise,
    attenuation,
    final_stretch,
    fit_emptiness,
    fit_noise,
    needed_stretches,
)
from uci_dropout.own_data.plateaus import fit_plateaus
from uci_dropout.own_data.predictions import Predictions
from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.selection import SearchResult, preview, refit, search
from uci_dropout.tables.examples import Examples

MOST_ROWS = 20_000  # that plateaus are fitted on


class Resources(NamedTuple):
    engine: str
    device: str
    jobs: int
    verbose: bool


class Fitted(NamedTuple):
    model: TableModel
    search: SearchResult
    engines: tuple[Engine, ...]


def fit_table(
    method: Method, examples: Examples, bounds: Any, seed: int, resources: Resources
) -> Fitted:
    limits = bounds_for(examples, bounds)
    inputs = Inputs.of(examples.x, examples.columns)
    training = TrainingSet(
        inputs.apply(examples.x), examples.y, (seed,), examples.groups_to_keep_whole, inputs.dates
    )
    to_validate = shifts.shifts_to_validate(inputs, examples.x, training.seed)
    workers, steps = _prepare(method, training, to_validate, resources)
    with progress.bar(steps, resources.verbose) as tick:
        workers = replace(workers, tick=tick)
        (result,) = search(method, [training], workers)
        if not isinstance(result.model, Model):
            raise InputError("training diverged; try a lower lr")
        imputer = Imputer.of(inputs, training.x)
        model = TableModel(
            inputs,
            result.model,
            imputer,
            target_range=(float(examples.y.min()), float(examples.y.max())),
            slopes=imputer.slopes(training.x, training.y),
        )
        noise, model = _calibrate(model, result, training, workers.engines[0])
        validation = _ShiftValidation(
            method, result, noise, model, examples, training.seed, workers
        )
        widenings = tuple(filter(None, map(validation.widening, to_validate)))
    return Fitted(replace(model, widenings=widenings, bounds=limits), result, workers.engines)


def bounds_for(examples: Examples, bounds: Any) -> Bounds:
    """By default, a target that never crosses zero is not predicted to."""
    low, high = float(examples.y.min()), float(examples.y.max())
    if bounds is None or (isinstance(bounds, str) and bounds == "none"):
        return UNBOUNDED
    if isinstance(bounds, str) and bounds == "auto":
        signed = 0.0 if low >= 0 else -math.inf, 0.0 if high <= 0 else math.inf
        return (low, high) if low == high else signed
    ends = list(bounds) if isinstance(bounds, Sequence | np.ndarray) else []
    if len(ends) == 2 and all(isinstance(end, Real | None) for end in ends):
        lower, upper = (
            float(a if a is not None else b) for a, b in zip(ends, UNBOUNDED, strict=True)
        )
        if (outside := (examples.y < lower) | (examples.y > upper)).any() and lower < upper:
            row, value = examples.rows[outside.argmax()], examples.y[outside.argmax()]
            raise InputError(f"row {row}: the target {value:g} is outside the bounds")
        if lower < upper:
            return lower, upper
    raise InputError(f"bounds must be auto, none, or a lower and a higher limit, not {bounds!r}")


def given_bounds(examples: Examples, bounds: Any) -> Bounds:
    """Only those that the user has set."""
    return UNBOUNDED if isinstance(bounds, str) else bounds_for(examples, bounds)


def _prepare(
    method: Method, training: TrainingSet, to_validate: Sequence[shifts.Shift], resources: Resources
) -> tuple[Workers, int]:
    """The workers, with their kernels compiled, and the steps to come if anyone is watching."""
    if resources.verbose or resources.device != "cpu":
        rounds = preview(method, training)
    else:  # only the kind of job matters
        few = TrainingSet(training.x[:20], training.y[:20], training.seed)
        rounds = [[method.choose(method.space(few).grid()[0].choice).job(few[:], few.seed)]]
    engines = choose(resources.engine, resources.device, list(map(fit_specs, rounds)), cores())
    method.dry_run(rounds[-1][0], engines[0])
    again = [rounds[-1][: shifts.MEMBERS] for shift in to_validate for _ in shift.folds]
    workers = Workers.of(engines, resources.jobs, method.needs, on_cluster=False)
    return workers, sum(job.steps for job in chain(*rounds, *again))


def _calibrate(
    model: TableModel, result: SearchResult, training: TrainingSet, engine: Engine
) -> tuple[Noise, TableModel]:
    if result.held_out is None:  # the user has fixed the noise
        return Noise(1.0, None), model
    rows, share, held_out = result.held_out
    x, y, means = training.x[rows], training.y[rows], held_out.mean()
    networks = model.networks
    assert isinstance(networks, Model)
    some = np.arange(len(training.y))[some_rows(len(training.y), MOST_ROWS)]
    seen = _means(networks, training.x, np.union1d(rows, some), engine)
    overfit = _overfit(seen[rows], y, means)
    overfit *= 1 if networks.members[1:] else LONE_GAIN
    plateaus = fit_plateaus(seen[some], training.y[some], float(np.mean((means - y) ** 2)))
    level, emptiness = 1.0, None
    if marks := int(model.inputs.often_empty.sum()):  # they are the last inputs
        level, emptiness = fit_emptiness(held_out, y, x[:, -marks:])
        y = means + (y - means) / (level * np.exp(x[:, -marks:] @ emptiness))
    noise = fit_noise(held_out, y, networks)
    needed, units = needed_stretches(noise.applied_to(held_out), y), int(training.units.max()) + 1
    return noise, replace(
        model,
        networks=noise.given_to(networks),
        stretch=level * final_stretch(needed, units, share, overfit),
        emptiness=emptiness,
        attenuation=attenuation(held_out, training.y[rows]),
        plateaus=plateaus,
    )


def _means(networks: Model, x: np.ndarray, rows: np.ndarray, engine: Engine) -> np.ndarray:
    """For each row of `x`: its prediction if it is among `rows`, and otherwise NaN."""
    means = np.full(len(x), np.nan)
    means[rows] = np.concatenate([block.mean() for block in networks.predict(x[rows], engine)])
    return means


def _overfit(seen: np.ndarray, y: np.ndarray, held_out_means: np.ndarray) -> float:
    fitted, held_out = np.abs(seen - y).mean(), np.abs(held_out_means - y).mean()
    return float(1 - (fitted / held_out) ** 2) if fitted < held_out else 0.0


class _ShiftValidation(NamedTuple):
    method: Method
    result: SearchResult
    noise: Noise
    model: TableModel  # of all rows
    examples: Examples
    seed: Seed
    workers: Workers

    def widening(self, shift: shifts.Shift) -> Widening | None:
        """None if every fold diverged."""
        x, y, columns = self.examples.x, self.examples.y, self.examples.columns
        inputs = [Inputs.of(x[rows], columns) for rows, _ in shift.folds]
        sets = [
            TrainingSet(
                each.apply(x[rows]), y[rows], (*self.seed, shift.column, i), dates=each.dates
            )
            for i, (each, (rows, _)) in enumerate(zip(inputs, shift.folds, strict=True))
        ]
        trained = refit(self.method, sets, self.result.winners[: shifts.MEMBERS], self.workers)
        folds = []
        for each, training, networks, (_, held) in zip(
            inputs, sets, trained, shift.folds, strict=True
        ):
            if networks:
                model = replace(
                    self.model,
                    inputs=each,
                    networks=self.noise.given_to(networks),
                    imputer=Imputer.of(each, training.x),
                    emptiness=None,  # a fold may have other columns that are often empty
                    slopes=None,  # these two have seen its held-out rows
                    plateaus=UNBOUNDED,
                )
                folds.append((Predictions(model, x[held], self.workers.engines, 1), y[held]))
        return shifts.widening(shift, folds) if folds else None
