"""Connecting to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from uci_dropout.errors import InputError

CONNECT_SECONDS = 5
WAIT_FOR_WORKERS_SECONDS = 60


@contextmanager
def connect(address: str) -> Iterator[int]:
    """Connect to a Dask scheduler, and give the number of its workers' threads."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install this package's [cluster] extra") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT_FOR_WORKERS_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no workers") from None
        yield sum(client.nthreads().values())
