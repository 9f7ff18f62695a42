"""One network at the mode of its posterior: the baseline with no uncertainty in its weights.

On standardised targets the loss is

    mean squared error + weight_decay * sum(weights^2)

It predicts Normal(output, sigma^2), with the sigma under which the validation rows are most likely.
"""

from dataclasses import dataclass, replace

from uci_dropout._base.seeds import Seed
from uci_dropout.errors import require_not_negative
from uci_dropout.execution.jobs import Job
from uci_dropout.methods.network import NetworkMethod
from uci_dropout.methods.options import Several, option
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.rows import Subset


@dataclass(frozen=True, kw_only=True)
class Map(NetworkMethod):
    title = "a MAP network"
    paper = "MacKay 1992, A practical Bayesian framework for backpropagation networks"

    weight_decay: float = option(
        Several(1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1),
        require_not_negative,
        help="the weights' squared sum counts this much beside the mean squared error",
        takes="range",
    )

    @property
    def procedure(self) -> Procedure:
        return replace(super().procedure, fits_noise=True)

    def job(self, rows: Subset, seed: Seed) -> Job:
        return self.network_job(rows.standardised, seed, penalty=self.weight_decay)
