"""Calls on threads that stop once nobody waits for them."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from uci_dropout.engines.contract import Tick
from uci_dropout.errors import Stopped

Output = TypeVar("Output")


def on_threads(
    calls: Sequence[Callable[[Tick], Output]], count: int, tick: Tick
) -> Generator[Output, None, None]:
    """Each call's result, in order. Any call's failure is raised at once."""
    left = threading.Event()

    def checked(steps: float) -> None:
        if left.is_set():
            raise Stopped
        tick(steps)

    pool = ThreadPoolExecutor(count)
    try:
        futures = [pool.submit(call, checked) for call in calls]
        running: set[Future[Output]] = set(futures)
        for future in futures:
            while not future.done():
                # With a limit, since Windows delivers Ctrl-C only between waits.
                done, running = wait(running, 0.5, FIRST_COMPLETED)
                for each in done:
                    each.result()
            yield future.result()
    finally:
        left.set()
        pool.shutdown(wait=False, cancel_futures=True)
