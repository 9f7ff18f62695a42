"""Whole epochs of a one-layer network in one Triton program, its parameters held in registers.

Units run down each tile and the batch's rows across it, so the hidden layer feeds the gradient's
product in the layout that the first product left it in. Padding units and features have weights
and gradients of 0.

Products are "tf32x3": three tensor-core products that together keep float32's accuracy. Plain TF32,
Triton's default, would keep three digits.
"""

import triton
import triton.language as tl

from uci_dropout.engines.gpu.portable import to_triton
from uci_dropout.engines.torch import hashing

draw, is_kept, shuffled = map(to_triton, (hashing.draw, hashing.is_kept, hashing.shuffled))


@triton.jit(do_not_specialize=["rows", "length"])
def shuffle_kernel(
    keys: tl.tensor,
    positions: tl.tensor,
    order: tl.tensor,
    rows: tl.tensor,
    length: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    epoch = tl.program_id(0)
    i = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    chosen = shuffled(tl.load(keys + epoch), tl.load(positions + i, i < length, 0), rows)
    tl.store(order + epoch.to(tl.int64) * length + i, chosen, i < length)


@triton.jit
def _load(theta: tl.tensor, states: tl.tuple, at: tl.tensor, real: tl.tensor) -> tl.tuple:
    return tl.load(theta + at, real, 0.0), [tl.load(state + at, real, 0.0) for state in states]


@triton.jit
def _store(
    theta: tl.tensor,
    states: tl.tuple,
    at: tl.tensor,
    real: tl.tensor,
    value: tl.tensor,
    state: tl.tuple,
) -> None:
    tl.store(theta + at, value, real)
    for slot in tl.static_range(len(states)):
        tl.store(states[slot] + at, state[slot], real)


@triton.jit
def _apply(
    COEFFICIENTS: tl.constexpr,
    UPDATE: tl.constexpr,
    shared: tl.tuple,
    lr: tl.tensor,
    noise: tl.tensor,
    value: tl.tensor,
    gradient: tl.tensor,
    state: tl.tuple,
    real: tl.tensor,
) -> tl.tuple:
    memory, options, loss = shared
    memory, scalars = COEFFICIENTS(memory, options, lr, loss, tl.load(noise))
    value, state = UPDATE(
        value, gradient, state, [tl.cast(scalar, tl.float32) for scalar in scalars]
    )
    return [tl.cast(scalar, tl.float64) for scalar in memory], tl.where(real, value, 0.0), state


@triton.jit
def _chosen(
    order: tl.tensor,
    turn: tl.tensor,
    steps: tl.tensor,
    batch_size: tl.tensor,
    ROWS: tl.constexpr,
    CHUNKS: tl.constexpr,
) -> tl.tensor:
    """The row numbers of the chunk that comes at `turn`. Past either end, any valid ones."""
    row = tl.minimum(turn % CHUNKS * ROWS + tl.arange(0, ROWS), batch_size - 1)
    return tl.load(order + tl.minimum(turn // CHUNKS, steps - 1) * batch_size + row)


@triton.jit
def _fetch(
    table: tl.tensor, chosen: tl.tensor, features: tl.tensor, FEATURES: tl.constexpr
) -> tl.tuple:
    starts, feature = table + chosen.to(tl.int64) * (features + 1), tl.arange(0, FEATURES)[None, :]
    return tl.load(starts[:, None] + feature, feature < features, 0.0), tl.load(starts + features)


_COUNTS = ["first_step", "steps", "stride", "epochs", "rows", "batch_size", "features", "units"]


@triton.jit(do_not_specialize=_COUNTS)
def train_kernel(
    table: tl.tensor,
    sources: tl.tensor,
    order: tl.tensor,
    mask_keys: tl.tensor,
    thresholds: tl.tensor,
    scales: tl.tensor,
    penalties: tl.tensor,
    theta: tl.tensor,
    states: tl.tuple,
    memories: tl.tuple,
    settings: tl.tuple,
    rates: tl.tensor,
    factors: tl.tensor,
    noise: tl.tensor,
    losses: tl.tensor,
    first_step: tl.tensor,
    steps: tl.tensor,
    stride: tl.tensor,
    epochs: tl.tensor,
    rows: tl.tensor,
    batch_size: tl.tensor,
    features: tl.tensor,
    units: tl.tensor,
    COEFFICIENTS: tl.constexpr,
    UPDATE: tl.constexpr,
    ROWS: tl.constexpr,
    CHUNKS: tl.constexpr,
    FEATURES: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    """The arguments are a `Stack`'s and a `Stepper`'s tensors. `stride` is `order`'s steps."""
    net = tl.program_id(0).to(tl.int64)
    feature, unit = tl.arange(0, FEATURES), tl.arange(0, UNITS)
    table += tl.load(sources + net) * rows * (features + 1)
    order += net * stride * batch_size
    noise += net * steps * 4
    mask_key, penalty = tl.load(mask_keys + net), tl.load(penalties + net)
    threshold1, threshold2 = tl.load(thresholds + 2 * net), tl.load(thresholds + 2 * net + 1)
    scale1, scale2 = tl.load(scales + 2 * net), tl.load(scales + 2 * net + 1)
    lr1, lr2 = tl.load(rates + 4 * net), tl.load(rates + 4 * net + 2)
    options = [tl.load(setting + net) for setting in settings]
    memory = [tl.load(pointer + net) for pointer in memories]

    start = net * ((features + 2) * units + 1)
    at_w1, at_b1 = start + feature[None, :] * units + unit[:, None], start + features * units + unit
    at_w2, at_b2 = at_b1 + units, start + (features + 2) * units
    is_unit, always = unit < units, units > 0
    is_weight = is_unit[:, None] & (feature < features)[None, :]
    w1, w1_state = _load(theta, states, at_w1, is_weight)
    b1, b1_state = _load(theta, states, at_b1, is_unit)
    w2, w2_state = _load(theta, states, at_w2, is_unit)
    b2, b2_state = _load(theta, states, at_b2, always)

    # Each chunk is fetched one turn early, and its row numbers two, to hide the memory's latency.
    next_x, next_y = _fetch(
        table, _chosen(order, 0, steps, batch_size, ROWS, CHUNKS), features, FEATURES
    )
    chosen = _chosen(order, 1, steps, batch_size, ROWS, CHUNKS)
    batches, width = tl.cdiv(rows, batch_size), features + units
    epoch_loss = tl.cast(0.0, tl.float64)
    for done in range(steps):
        step = first_step + done
        factor, key, batch = tl.load(factors + step), draw(mask_key, step), step % batches
        count = tl.minimum(batch_size, rows - batch * batch_size)
        head, share = w2 * scale2, 2.0 / count

        by_input = tl.zeros((UNITS, FEATURES), tl.float32)
        by_unit = tl.zeros((UNITS, ROWS), tl.float32)
        errors, squared_errors = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS,), tl.float32)
        for chunk in range(CHUNKS):
            row, x, y = chunk * ROWS + tl.arange(0, ROWS), next_x, next_y
            next_x, next_y = _fetch(table, chosen, features, FEATURES)
            chosen = _chosen(order, done * CHUNKS + chunk + 2, steps, batch_size, ROWS, CHUNKS)

            x = tl.where(
                is_kept(key, row[:, None], feature[None, :], width, threshold1), x * scale1, 0.0
            )
            sums = tl.dot(w1, tl.trans(x), input_precision="tf32x3") + b1[:, None]
            alive = is_kept(key, row[None, :], features + unit[:, None], width, threshold2) & (
                sums > 0
            )
            hidden = tl.where(alive, sums, 0.0)
            error = tl.where(row < count, tl.sum(hidden * head[:, None], 0) + b2 - y, 0.0)
            gated = tl.where(alive, error[None, :], 0.0)
            by_input = tl.dot(gated, x, by_input, input_precision="tf32x3")
            by_unit += gated
            errors += error
            squared_errors += error * error

        w1_gradient = by_input * (share * head)[:, None] + 2 * penalty * w1
        by_bias = tl.sum(by_unit, 1)
        b1_gradient = by_bias * (share * head)
        # Where a ReLU is alive it is linear, so the sums above give this one too.
        by_hidden = tl.sum(by_input * w1, 1) + by_bias * b1
        w2_gradient = by_hidden * (share * scale2) + 2 * penalty * w2
        b2_gradient = tl.sum(errors) * share
        squares = tl.sum(tl.sum(w1 * w1, 1) + w2 * w2)
        loss = (tl.sum(squared_errors) / count + penalty * squares).to(tl.float64)

        shared, z = (memory, options, loss), noise + 4 * done
        _, w1, w1_state = _apply(
            COEFFICIENTS, UPDATE, shared, lr1 * factor, z, w1, w1_gradient, w1_state, is_weight
        )
        _, b1, b1_state = _apply(
            COEFFICIENTS, UPDATE, shared, lr1 * factor, z + 1, b1, b1_gradient, b1_state, is_unit
        )
        _, w2, w2_state = _apply(
            COEFFICIENTS, UPDATE, shared, lr2 * factor, z + 2, w2, w2_gradient, w2_state, is_unit
        )
        memory, b2, b2_state = _apply(
            COEFFICIENTS, UPDATE, shared, lr2 * factor, z + 3, b2, b2_gradient, b2_state, always
        )

        epoch_loss += loss * count
        if batch == batches - 1:
            tl.store(losses + net * epochs + step // batches, epoch_loss / rows)
            epoch_loss = tl.cast(0.0, tl.float64)

    _store(theta, states, at_w1, is_weight, w1, w1_state)
    _store(theta, states, at_b1, is_unit, b1, b1_state)
    _store(theta, states, at_w2, is_unit, w2, w2_state)
    _store(theta, states, at_b2, always, b2, b2_state)
    for slot in tl.static_range(len(memories)):
        tl.store(memories[slot] + net, memory[slot])
