"""The linearised Laplace approximation: MacKay 1992, as Foong et al. 2019 use it.

With noise sigma, every weight and bias has the prior Normal(0, sigma^2 / prior). Training finds
the mode w. With J the Jacobian of the training rows' outputs there, and j that of a new row, the
full Gauss-Newton matrix gives

    Normal(output(w), sigma^2 (1 + j^T (J^T J + prior I)^-1 j))

Neither w nor that matrix depends on sigma, so it is fitted afterwards, on the validation rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.engines.contract import Optimizer, TrainedWeights
from uci_dropout.engines.network import Network
from uci_dropout.errors import InputError, require_positive
from uci_dropout.execution.jobs import Job
from uci_dropout.execution.workers import Needs
from uci_dropout.methods.baseline import TrainedBaseline, posterior_job
from uci_dropout.methods.options import Several, option
from uci_dropout.models.gaussian import GaussianModel
from uci_dropout.models.jacobian import jacobians
from uci_dropout.rules import RULES
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.rows import Standardised, Subset

MOST_WEIGHTS = 4000  # the matrix is then 128 MB, and each candidate of each split has one


@dataclass(frozen=True, eq=False)
class Linearised(GaussianModel):
    root: np.ndarray  # the lower Cholesky factor of J^T J + prior I

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from scipy.linalg import solve_triangular

        means, leverages = [], []
        for outputs, jacobian in jacobians(self.network, self.weights, x):
            whitened = solve_triangular(self.root, jacobian.T, lower=True, check_finite=False)
            means.append(outputs)
            leverages.append(np.einsum("wr,wr->r", whitened, whitened))
        return np.concatenate(means), self.noise**2 * np.concatenate(leverages)


def linearise(
    data: Standardised, network: Network, weights: np.ndarray, prior: float
) -> Linearised | None:
    """None if rounding has swamped the prior, as after training that nearly diverged."""
    curvature = prior * np.eye(network.size)
    for _, jacobian in jacobians(network, weights, data.x):
        curvature += jacobian.T @ jacobian
    try:
        root = np.linalg.cholesky(curvature)
    except np.linalg.LinAlgError:
        return None
    return Linearised(data.inputs, data.y_scaling, network, weights, 1.0, root)


@dataclass(frozen=True, kw_only=True)
class Laplace(TrainedBaseline):
    title = "the linearised Laplace approximation"
    paper = "Foong et al. 2019, 'In-between' uncertainty in Bayesian neural networks"

    prior: float = option(
        Several(0.003, 0.03, 0.3, 1.0, 3.0, 10.0, 30.0),
        require_positive,
        help="each weight's precision, as a multiple of the noise's",
        takes="range",
    )
    lr: float = option(0.01, require_positive, help="Adam's rate, before its cosine decay")

    @property
    def needs(self) -> Needs:
        return Needs(uses_blas=True)

    def job(self, rows: Subset, seed: Seed) -> Job:
        data = rows.standardised
        network = self.network(data)
        if network.size > MOST_WEIGHTS:
            raise InputError(
                f"laplace keeps a full matrix over the weights, so it takes at most "
                f"{MOST_WEIGHTS:,} of them; this network has {network.size:,}"
            )
        options = {"lr": self.lr, "weight_decay": 2 * self.prior / len(data.x)}
        optimizer = Optimizer(RULES["adam"], options, Schedule("cosine"))
        fit = self.fit_spec(data, network, seed, optimizer)
        return posterior_job(fit, data, partial(self._posterior, data, network))

    def _posterior(
        self, data: Standardised, network: Network, trained: TrainedWeights
    ) -> Linearised | None:
        return linearise(data, network, trained.weights, self.prior)
