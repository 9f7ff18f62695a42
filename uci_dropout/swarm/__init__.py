"""Swarm optimization: a cloud of particles that moves downhill together.

A *direction* says where each particle should go, and a *scheme* says how far. Both are written
once, for functions (`minimize`) and for networks (`--optimizer swarm`).
"""

from uci_dropout.swarm.functions import Status, minimize
from uci_dropout.swarm.plot import plot_path

__all__ = ["Status", "minimize", "plot_path"]
