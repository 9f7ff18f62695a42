"""How a method's choices are made."""

from dataclasses import dataclass, field

from uci_dropout.search.grid import Grid
from uci_dropout.search.rows import LAST_FIFTH, Validation
from uci_dropout.search.space import Strategy


@dataclass(frozen=True)
class Procedure:
    strategy: Strategy = field(default_factory=Grid)
    validation: Validation = LAST_FIFTH
    members: int = 1  # several are picked among the candidates, and make an ensemble
    copies: int = 1  # of each choice, from different seeds, that are scored as one mixture
    fits_noise: bool = False  # each candidate's noise is scaled to fit the held-out rows
