"""Deep ensembles: Lakshminarayanan et al., "Simple and scalable predictive uncertainty" (2017).

Each of M networks starts from its own weights, predicts a mean and a deviation, and is trained on

    -log Normal(y; mean(x), deviation(x)^2).

Together they predict the mixture (1/M) sum_m Normal(mean_m(x), deviation_m(x)^2).
"""

from dataclasses import dataclass, replace
from typing import Self

from uci_dropout._base.seeds import Seed
from uci_dropout.engines.contract import Optimizer
from uci_dropout.engines.likelihoods import MixtureDensity
from uci_dropout.errors import require_positive
from uci_dropout.execution.jobs import Job, NetworkJob
from uci_dropout.methods.baseline import TrainedBaseline
from uci_dropout.methods.options import Several, option, whole
from uci_dropout.rules import RULES
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.rows import Subset

GAUSSIAN = MixtureDensity(floor=1e-3, weigh_by_scale=False)  # of one component
OUTPUTS = 3  # its mean, its deviation, and a weight that is always 1


@dataclass(frozen=True, kw_only=True)
class DeepEnsemble(TrainedBaseline):
    title = "a deep ensemble"
    paper = "Lakshminarayanan et al. 2017, Simple and scalable predictive uncertainty estimation"
    published = "deep-ensemble"

    members: int = option(5, whole(1, 100), help="networks in the ensemble", takes="one")
    epochx: int = option(Several(1, 5), whole(1, 100_000), help="multiplies the base epochs")
    batch_size: int = option(100, whole(1, 2**24), help="rows in each step")
    lr: float = option(
        Several(0.01, 0.03),
        require_positive,
        help="Adam's rate, before its cosine decay",
        takes="range",
    )

    @property
    def procedure(self) -> Procedure:
        return replace(super().procedure, fits_noise=False, copies=self.members)

    def job(self, rows: Subset, seed: Seed) -> Job:
        data = rows.standardised
        optimizer = Optimizer(
            RULES["adam"], {"lr": self.lr, "betas": (0.9, 0.99)}, Schedule("cosine", 0.05)
        )
        fit = self.fit_spec(data, self.network(data, self.members, OUTPUTS), seed, optimizer)
        return NetworkJob(replace(fit, likelihood=GAUSSIAN), data.inputs, data.y_scaling)

    def published_protocol(self) -> Self:
        return type(self)(name=self.name)
