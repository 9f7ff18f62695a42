"""Messages and the progress bar, on standard error."""

import io
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout

from tqdm import tqdm

log = logging.getLogger("uci_dropout")

SECONDS_BETWEEN_LINES = 10


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), file=sys.stderr)


@contextmanager
def messages(shown: bool = True) -> Iterator[None]:
    handler, level, propagate = _AboveTheBar(), log.level, log.propagate
    if shown:
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


@contextmanager
def bar(total: float, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """A terminal gets a bar, and a log file or a notebook a line every ten seconds."""
    lock, is_live = threading.Lock(), sys.stderr.isatty()
    with tqdm(
        total=total,
        disable=not (shown and total),
        file=sys.stderr if is_live else io.StringIO(),
        leave=False,
        miniters=0,
        mininterval=0.2 if is_live else SECONDS_BETWEEN_LINES,
        smoothing=0.02,
        bar_format="{percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left",
    ) as progress:

        def advance(work: float) -> None:
            with lock:
                if progress.update(min(work, total - progress.n)) and not is_live:
                    print(progress, file=sys.stderr)

        yield advance


@contextmanager
def results_output() -> Iterator[Callable[[str], None]]:
    """How to print a result. In the block, all else that is printed goes to standard error.

    That holds for users' code, its C libraries and its worker processes, so --json stays JSON.
    """
    sys.stdout.flush()
    with ExitStack() as stack:
        results = sys.stdout
        if results is sys.__stdout__:
            results = stack.enter_context(os.fdopen(os.dup(1), "w", encoding="utf-8"))
            stack.callback(os.dup2, results.fileno(), 1)
            os.dup2(2, 1)
        stack.enter_context(redirect_stdout(sys.stderr))

        def show(text: str) -> None:
            with tqdm.external_write_mode(sys.stderr):
                print(text, file=results, flush=True)

        yield show
