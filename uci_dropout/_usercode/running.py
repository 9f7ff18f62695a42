"""Running a user's code: repeatably, and with its failures told in its own lines."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

from uci_dropout._base.seeds import Seed
from uci_dropout._usercode.digest import in_library
from uci_dropout._usercode.seeding import seeding_globals
from uci_dropout.errors import InputError, Stopped, UserCodeError, one_line

MOST_FRAMES = 8


@contextmanager
def running(name: str, seed: Seed) -> Iterator[None]:
    """On one core and with seeded global generators, so that results do not depend on --jobs."""
    with reporting_failures(name), threadpool_limits(1), seeding_globals(seed):
        yield


@contextmanager
def reporting_failures(name: str) -> Iterator[None]:
    try:
        yield
    except (UserCodeError, Stopped):
        raise
    except InputError as error:  # such as a prediction of the wrong shape
        raise UserCodeError(str(error)) from error
    except SystemExit as error:
        raise UserCodeError(f"{name} called sys.exit({error.code!r}){_own_lines(error)}") from error
    except Exception as error:
        raise UserCodeError(f"{name} failed: {one_line(error)}{_own_lines(error)}") from error


def _own_lines(error: BaseException) -> str:
    # Code that was sent to a worker has lost its file's name, but its globals still have it.
    frames = [
        traceback.FrameSummary(
            frame.f_globals.get("__file__") or frame.f_code.co_filename, line, frame.f_code.co_name
        )
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    own = [each for each in frames if not in_library(Path(each.filename))]
    return "".join(f"\n{text.rstrip()}" for text in traceback.format_list(own[-MOST_FRAMES:]))
