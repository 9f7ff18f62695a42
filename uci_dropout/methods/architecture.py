"""The shape of an MC-dropout model, checked."""

from dataclasses import dataclass

from uci_dropout.engines.network import ACTIVATIONS, Network
from uci_dropout.errors import require_choice, require_not_negative, require_whole


@dataclass
class Architecture:
    """The network, its prior and its sampling: what no search changes."""

    hidden: int
    units: int
    activation: str
    batch_size: int
    lengthscale: float
    samples: int

    def __post_init__(self) -> None:
        self.hidden = require_whole("hidden", self.hidden, 1, 32)
        self.units = require_whole("units", self.units, 1, 4096)
        self.batch_size = require_whole("batch size", self.batch_size, 1, 2**24)
        self.samples = require_whole("samples", self.samples, 1, 10**6)
        self.lengthscale = require_not_negative("lengthscale", self.lengthscale)
        require_choice("activation", self.activation, ACTIVATIONS)
        all_units = self.hidden * self.units
        require_whole("hidden x units x samples", all_units * self.samples, 1, 2 * 10**8)
        require_whole("hidden x units x units", all_units * self.units, 1, 5 * 10**7)

    def network(self, features: int, input_dropout: float, hidden_dropout: float) -> Network:
        sizes = features, *[self.units] * self.hidden, 1
        return Network(sizes, input_dropout, hidden_dropout, self.activation)

    def penalty(self, dropout: float, rows: int, tau: float) -> float:
        return self.lengthscale**2 * (1 - dropout) / (2 * rows * tau)
