"""Which files a user's code reads, so that a stored run is not reused once one has changed."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from uci_dropout._base import source
from uci_dropout._usercode.digest import in_library

Files = dict[str, str | None]  # each path's digest; None if there is no such file

CODE_FOLDER = "<code>"  # stands for the folder of the user's code, which may be copied or moved
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/")
_CACHES = (".pyc", ".nbi", ".nbc")
_watchers: dict[int, list[tuple[str, int]]] = {}


@contextmanager
def recording_reads(folder: Path | None) -> Iterator[Files]:
    """The files that the block opened and did not write. They are there once it has ended."""
    _install_hook()
    files: Files = {}
    opened = _watchers[id(files)] = list[tuple[str, int]]()
    try:
        yield files
    finally:
        del _watchers[id(files)]
    written = {path for path, flags in opened if flags & (os.O_WRONLY | os.O_CREAT)}
    for path in map(Path, {path for path, _ in opened} - written):
        if _is_input(path):
            is_beside_code = folder and path.is_relative_to(folder)
            name = Path(CODE_FOLDER, path.relative_to(folder or "")) if is_beside_code else path
            files[name.as_posix()] = _digest(path)


def as_they_are_now(files: Files, folder: Path | None) -> Files:
    return {name: _digest(Path(name.replace(CODE_FOLDER, str(folder), 1))) for name in files}


@cache
def _install_hook() -> None:
    def note(event: str, arguments: tuple) -> None:
        if _watchers and event == "open" and not isinstance(arguments[0], int):
            for opened in list(_watchers.values()):
                opened.append((os.fsdecode(arguments[0]), arguments[2]))

    sys.addaudithook(note)


def _is_input(path: Path) -> bool:
    is_cache = path.suffix in _CACHES or "__pycache__" in path.parts
    return not (is_cache or str(path).startswith(_SYSTEM) or in_library(path) or path.is_dir())


def _digest(path: Path) -> str | None:
    try:
        if path.suffix == ".py":
            return source.of_text(path.read_bytes())
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except (OSError, SyntaxError):
        return None
