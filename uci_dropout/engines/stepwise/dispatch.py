"""Hands a fit whose optimizer is not a rule to the code that drives that optimizer."""

from uci_dropout.engines.contract import Objective, Tick, TrainedWeights, Training
from uci_dropout.engines.stepwise.loop import Parameters


def train_externally(
    fit: Training, parameters: Parameters, objective: Objective, tick: Tick
) -> TrainedWeights:
    # Imported here, since a plug-in needs torch and nothing else on a CPU does.
    if fit.optimizer.is_swarm:
        from uci_dropout.engines.stepwise.swarm import train
    else:
        from uci_dropout.engines.stepwise.plugin import train
    return train(fit, parameters, objective, tick)
