"""Predictive distributions and the metrics that score them. Test labels meet nothing else."""

from uci_dropout.distributions.contract import Distribution, Unavailable
from uci_dropout.distributions.empirical import Draws, Quantiles
from uci_dropout.distributions.mixture import Mixture

__all__ = ["Distribution", "Draws", "Mixture", "Quantiles", "Unavailable"]
