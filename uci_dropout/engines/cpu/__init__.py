"""The fused CPU engine: the whole training loop in numba, vectorised across the batch."""
