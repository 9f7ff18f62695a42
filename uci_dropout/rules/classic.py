"""SGD, RMSprop and Adagrad, with the options and defaults of torch's classes."""

from uci_dropout.portable import Value, maximum, sqrt
from uci_dropout.rules.rule import Rule, Scalars, Updated, Values


def sgd(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    (steps,) = memory
    momentum, dampening, decay, nesterov = options
    intake = 1 - dampening * (steps > 0) * (momentum > 0)  # torch never dampens the first step
    lookahead = 1 + nesterov * (momentum - 1)
    return (steps + 1,), (decay, momentum, intake, lr * nesterov, lr * lookahead)


def sgd_update(theta: Value, gradient: Value, state: Values, coefficients: Values) -> Updated:
    decay, momentum, intake, gradient_step, velocity_step = coefficients
    g = gradient + decay * theta
    velocity = momentum * state[0] + intake * g
    return theta - gradient_step * g - velocity_step * velocity, (velocity,)


def rmsprop(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    alpha, eps, decay, momentum, centered = options
    return memory, (lr, alpha, 1 - alpha, eps, decay, momentum, centered)


def rmsprop_update(theta: Value, gradient: Value, state: Values, coefficients: Values) -> Updated:
    square, mean, velocity = state
    lr, alpha, rest, eps, decay, momentum, centered = coefficients
    g = gradient + decay * theta
    square = alpha * square + rest * g * g
    mean = alpha * mean + rest * g
    variance = maximum(square - centered * mean * mean, 0.0)
    velocity = momentum * velocity + g / (sqrt(variance) + eps)
    return theta - lr * velocity, (square, mean, velocity)


def adagrad(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    (steps,) = memory
    lr_decay, decay, initial, eps = options
    return (steps + 1,), (lr / (1 + steps * lr_decay), decay, initial, eps)


def adagrad_update(theta: Value, gradient: Value, state: Values, coefficients: Values) -> Updated:
    step, decay, initial, eps = coefficients
    g = gradient + decay * theta
    squares = state[0] + g * g
    return theta - step * g / (sqrt(initial + squares) + eps), (squares,)


SGD = Rule(
    sgd,
    sgd_update,
    {"lr": 1e-3, "momentum": 0.0, "dampening": 0.0, "weight_decay": 0.0, "nesterov": False},
)
RMSPROP = Rule(
    rmsprop,
    rmsprop_update,
    {
        "lr": 1e-2,
        "alpha": 0.99,
        "eps": 1e-8,
        "weight_decay": 0.0,
        "momentum": 0.0,
        "centered": False,
    },
    state=3,
    fractions=("alpha",),
)
ADAGRAD = Rule(
    adagrad,
    adagrad_update,
    {
        "lr": 1e-2,
        "lr_decay": 0.0,
        "weight_decay": 0.0,
        "initial_accumulator_value": 0.0,
        "eps": 1e-10,
    },
)
