"""MC dropout: Gal & Ghahramani, "Dropout as a Bayesian approximation" (2016).

Dropout at rate p precedes every layer, in training and in prediction. On N rows the loss is

    mean squared error + l^2 (1 - p) / (2 N tau) * sum(weights^2)

and T passes predict the mixture (1/T) sum_t Normal(pass t, 1/tau). docs/protocol.md has the rest.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from uci_dropout._base.seeds import Seed
from uci_dropout.datasets import Dataset, catalogue
from uci_dropout.errors import InputError, require_fraction, require_not_negative, require_positive
from uci_dropout.execution.jobs import Job
from uci_dropout.methods.network import NetworkMethod
from uci_dropout.methods.options import Several, option, whole
from uci_dropout.search.rows import Subset, TrainingSet
from uci_dropout.search.space import Pilot, Space

LENGTHSCALE = 0.01
PAPER_EPOCHX = 10  # of the 2016 paper's own table; the later tables train ten times as long
BAYESOPT_DROPOUTS = Several(0.001, 0.3)
BAYESOPT_TAUS = (0.5, 1e5)  # times 1 / variance: noise from 1.4 to 0.003 of the target's deviation
# Times 1 / a pilot's squared error. Dropout explains part of that error, so the best tau is higher.
PILOT_TAUS = (0.7, 1.4, 2.8)
RECORDED_NOTE = (
    "trains with the recorded settings of the 2016 Bayesian optimisation, "
    "which were tuned on rows that other splits test on"
)


@dataclass(frozen=True, kw_only=True)
class Dropout(NetworkMethod):
    title = "MC dropout"
    paper = "Gal & Ghahramani 2016, Dropout as a Bayesian approximation"
    searches = ("grid", "paper", "bayesopt")

    samples: int = option(10_000, whole(1, 10**6), help="dropout passes for each prediction")
    dropout: Any = option(
        None, require_fraction, help="rates (0.005, 0.01, 0.05, 0.1)", takes="range"
    )
    tau: Any = option(
        None, require_positive, help="noise precisions (the dataset's three)", takes="range"
    )
    lengthscale: Any = option(None, require_not_negative, help="the prior's, in the penalty (0.01)")
    # The reference's penalty takes tau in the target's units, and would crush a network that
    # predicts dollars. With this set it takes the standardised target's tau.
    unit_free_prior: bool = False
    published_epochx: int = NetworkMethod.epochx  # of the figures that it stands beside

    def job(self, rows: Subset, seed: Seed) -> Job:
        data, p = rows.standardised, self.dropout
        spread = float(data.y_scaling.spread)
        prior_tau = self.tau * spread**2 if self.unit_free_prior else self.tau
        return self.network_job(
            data,
            seed,
            penalty=prior_penalty(self.lengthscale, p, len(data.x), prior_tau),
            dropouts=(p, p),
            noise=self.tau**-0.5 / spread,
            passes=self.samples,
        )

    def for_dataset(self, dataset: Dataset) -> Self:
        defaults: dict[str, Any] = {"dropout": BAYESOPT_DROPOUTS, "lengthscale": LENGTHSCALE}
        if self.search == "grid":
            defaults["dropout"] = Several(*dataset.dropouts)
            defaults["tau"] = dataset.taus and Several(*dataset.taus)
        elif self.search == "paper":
            if self.dropout or self.tau:
                raise InputError("the paper search replays a recorded dropout and tau; use grid")
            dropout, lengthscale, tau = _recorded(dataset)
            defaults = {
                "dropout": Several(dropout),
                "tau": Several(tau),
                "lengthscale": lengthscale,
            }
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        unset["unit_free_prior"] = dataset.taus is None and self.search != "paper"
        if self.epochx == PAPER_EPOCHX or dataset.name == catalogue.YEAR.name:
            unset["published_epochx"] = PAPER_EPOCHX
        return replace(super().for_dataset(dataset), **unset)

    def space(self, training: TrainingSet) -> Space:
        """Without given taus, they follow from the training rows."""
        if self.tau:
            return super().space(training)
        spread = float(training.y_scaling.spread)
        if self.search == "bayesopt":
            taus = Several(*(factor / spread**2 for factor in BAYESOPT_TAUS))
            return replace(self, tau=taus).space(training)
        space = replace(self, tau=Several(*[spread**-2] * len(PILOT_TAUS))).space(training)
        return replace(space, pilot=Pilot("tau", partial(_taus_after_pilot, spread)))

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"unit_free_prior": self.unit_free_prior}

    def description(self) -> dict[str, Any]:
        description = super().description()
        description["published"] = "grid" if self.search == "grid" else "bayesopt"
        if self.published_epochx == PAPER_EPOCHX:
            description["published"] = "400 epochs"
        if self.search == "paper":
            description["note"] = RECORDED_NOTE
            description["fixed"] = "dropout, tau and length-scale as recorded in 2016"
        return description

    @property
    def label(self) -> str:
        return self.search

    def published_protocol(self) -> Self:
        return type(self)(name=self.name, search=self.search, epochx=self.published_epochx)


def prior_penalty(lengthscale: float, dropout: float, rows: int, tau: float) -> float:
    return lengthscale**2 * (1 - dropout) / (2 * rows * tau)


def _taus_after_pilot(spread: float, rmse: float | None) -> list[float]:
    error = spread if rmse is None else max(rmse, 1e-4 * spread)
    return [factor / error**2 for factor in PILOT_TAUS]


def _recorded(dataset: Dataset) -> catalogue.Recorded:
    entry = catalogue.identify(dataset)
    if entry is None:
        raise InputError(
            "the paper search has recorded settings for the nine datasets and year, not for "
            f"{dataset.name}; choose grid or bayesopt with --search"
        )
    return entry.recorded
