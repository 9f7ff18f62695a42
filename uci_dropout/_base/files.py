"""Writing files so that a crash leaves the old one or the new one, and finding shipped ones."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from uci_dropout.errors import InputError

PACKAGE = Path(__file__).parents[1]
# A wheel carries data/ inside the package; a checkout has it alongside.
SHIPPED = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent / "data"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    path = path.resolve()  # through a link, to the file that it names
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            with suppress(FileNotFoundError):  # before anything private is in it
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_output(path: Path, *inputs: Path) -> None:
    """Fail now, and not after the work, if `path` cannot or should not be written."""
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"writing {path} would overwrite an input")
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not an ordinary file")
    require_writable(path.parent, str(path))


def require_writable(folder: Path, what: str, create: bool = False) -> None:
    try:
        if create:
            folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write {what}: {error.strerror}") from error
