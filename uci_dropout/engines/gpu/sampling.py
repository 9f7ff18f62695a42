"""Dropout passes of a one-layer network, a tile of rows x passes in each Triton program."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["rows", "passes", "features", "units"])
def sample_kernel(
    x: tl.tensor,
    w1: tl.tensor,
    b1: tl.tensor,
    b2: tl.tensor,
    input_masks: tl.tensor,
    heads: tl.tensor,
    samples: tl.tensor,
    rows: tl.tensor,
    passes: tl.tensor,
    features: tl.tensor,
    units: tl.tensor,
    ROWS: tl.constexpr,
    PASSES: tl.constexpr,
    FEATURES: tl.constexpr,
) -> None:
    """`input_masks` is passes x features, and `heads` the masked output weights, units x passes."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    pass_ = tl.program_id(1) * PASSES + tl.arange(0, PASSES)[None, :]
    feature = tl.arange(0, FEATURES)
    across, down = feature[None, :], feature[:, None]
    inputs = tl.load(x + row * features + across, (row < rows) & (across < features), 0.0)
    masks = tl.load(
        input_masks + pass_ * features + down, (pass_ < passes) & (down < features), 0.0
    )
    total = tl.zeros((ROWS, PASSES), tl.float32) + tl.load(b2)
    for unit in range(units):
        weights = tl.load(w1 + across * units + unit, across < features, 0.0)
        sums = tl.dot(inputs * weights, masks, input_precision="tf32x3") + tl.load(b1 + unit)
        total += tl.maximum(sums, 0.0) * tl.load(heads + unit * passes + pass_, pass_ < passes, 0.0)
    tl.store(samples + row * passes + pass_, total, (row < rows) & (pass_ < passes))
