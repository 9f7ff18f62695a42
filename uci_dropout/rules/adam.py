"""Adam, and the variants that weight its gradient by the history of the loss.

All five share one update, in Keras's form (eps is added to the root of the raw v):

    g = weight * (gradient + decay * theta)
    m = b1 m + (1 - b1) g,    v = b2 v + (1 - b2) g^2
    theta = shrink * theta - lr * sqrt(1 - b2^t) / (1 - b1^t) * m / (sqrt(v) + eps)

AdamS, AdamUCB and AdamCB (arXiv:1905.13200) differ only in `weight`. Where their paper and their
authors' code differ, this follows the code.
"""

from uci_dropout.portable import Function, Value, absolute, maximum, sqrt
from uci_dropout.rules.rule import Rule, Scalars, Updated, Values


def update(theta: Value, gradient: Value, state: Values, coefficients: Values) -> Updated:
    m, v, peak = state
    step, eps, beta1, rest1, beta2, rest2, weight, decay, shrink, amsgrad = coefficients
    g = weight * (gradient + decay * theta)
    m = beta1 * m + rest1 * g
    v = beta2 * v + rest2 * g * g
    peak = maximum(amsgrad * peak, v)
    return shrink * theta - step * m / (sqrt(peak) + eps), (m, v, peak)


def weighted(
    memory: Values, options: Values, lr: Value, weight: Value, eps_on_corrected_v: Value
) -> Scalars:
    beta1, beta2, eps, weight_decay, decoupled, amsgrad = options[:6]
    # A running average of ones is 1 - beta^t.
    mass1 = beta1 * memory[0] + (1 - beta1)
    mass2 = beta2 * memory[1] + (1 - beta2)
    step = lr * sqrt(mass2) / mass1
    eps = eps * (1 + eps_on_corrected_v * (sqrt(mass2) - 1))
    decay = weight_decay * (1 - decoupled)
    shrink = 1 - lr * weight_decay * decoupled
    coefficients = (step, eps, beta1, 1 - beta1, beta2, 1 - beta2, weight, decay, shrink, amsgrad)
    return (mass1, mass2), coefficients


def adam(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    return weighted(memory, options, lr, 1.0, 0.0)


def adamw(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    return weighted(memory, options, lr, 1.0, 1.0)


def earlier_losses(memory: Values) -> tuple[Value, Value]:
    """Their mean and deviation, both 0 at the first step."""
    mass, _, losses, squares = memory
    mass = mass + (mass == 0)
    mean = losses / mass
    return mean, sqrt(absolute(squares / mass - mean * mean))


def loss_weighted(
    memory: Values, options: Values, lr: Value, loss: Value, weight: Value
) -> Scalars:
    masses, coefficients = weighted(memory, options, lr, weight, 0.0)
    beta1 = options[0]
    losses = beta1 * memory[2] + (1 - beta1) * loss
    squares = beta1 * memory[3] + (1 - beta1) * loss * loss
    return (masses[0], masses[1], losses, squares), coefficients


def adams(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    eta = options[6]
    mean, deviation = earlier_losses(memory)
    return loss_weighted(memory, options, lr, loss, deviation + eta * noise * (loss - mean))


def adamucb(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    return adams(memory, options, lr, loss, 1.0)


def adamcb(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    eta = options[6]
    mean, deviation = earlier_losses(memory)
    weight = deviation * absolute(mean) - (eta * absolute(mean) - deviation) * (loss - mean)
    # That is 0 at the first step, where the authors' code takes AdamUCB's weight.
    first_weight = eta * loss * (memory[0] == 0)
    return loss_weighted(memory, options, lr, loss, weight + first_weight)


def _rule(coefficients: Function, memory: int, **changes: float) -> Rule:
    defaults = {
        "lr": 1e-3,
        "betas": (0.9, 0.999),
        "eps": 1e-8,
        "weight_decay": 0.0,
        "decoupled_weight_decay": False,
        "amsgrad": False,
    }
    return Rule(coefficients, update, defaults | changes, memory, state=3, fractions=("betas",))


ADAM = _rule(adam, 2, eps=1e-7)
ADAMW = _rule(adamw, 2, weight_decay=1e-2, decoupled_weight_decay=True)
ADAMS = _rule(adams, 4, eta=1e-4)
ADAMUCB = _rule(adamucb, 4, eta=1e-2)
ADAMCB = _rule(adamcb, 4, eta=5e-5)
