"""Letting several threads' kernels share a GPU at the same time."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def own_stream(device: str, priority: int) -> Iterator[None]:
    """This thread's work goes to a queue of its own. A higher priority gets free cores first."""
    stream = torch.cuda.Stream(device, priority=-priority)
    with torch.cuda.stream(stream):
        yield
