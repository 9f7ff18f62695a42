"""Hands a fit whose optimizer is not a rule to the code that drives that optimizer."""

from uci_dropout.engines.fit import Fit, Objective, Tick, Trained


def train_externally(fit: Fit, objective: Objective, tick: Tick) -> Trained:
    # Imported here, since a plug-in needs torch and nothing else on a CPU does.
    if fit.optimizer.is_swarm:
        from uci_dropout.engines.swarming import train
    else:
        from uci_dropout.engines.plugin import train
    return train(fit, objective, tick)
