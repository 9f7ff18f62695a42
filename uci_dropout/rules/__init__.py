"""The built-in optimizers' update rules, each written once for every engine and torch class."""

from uci_dropout.rules.adam import ADAM, ADAMCB, ADAMS, ADAMUCB, ADAMW
from uci_dropout.rules.classic import ADAGRAD, RMSPROP, SGD
from uci_dropout.rules.rule import Rule

RULES = {
    "adam": ADAM,
    "adamw": ADAMW,
    "sgd": SGD,
    "rmsprop": RMSPROP,
    "adagrad": ADAGRAD,
    "adams": ADAMS,
    "adamucb": ADAMUCB,
    "adamcb": ADAMCB,
}

__all__ = ["RULES", "Rule"]
