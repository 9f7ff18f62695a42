"""Loading a user's object from `module:name` or `file.py:name`."""

import importlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import cloudpickle
import numpy as np

from uci_dropout._base import digests
from uci_dropout._usercode.digest import file_of, is_users, of_code
from uci_dropout._usercode.reads import Files, recording_reads
from uci_dropout.errors import InputError, one_line

_loaded_before: dict[Path, set[str]] = {}  # each file's folder, and the modules that came earlier


@dataclass(frozen=True)
class Origin:
    """What workers and stored runs need to know of a user's code."""

    digest: str
    folder: Path | None  # where its neighbours are
    is_file: bool  # it was named as file.py:name, so Python does not know that folder
    files_read: Files = field(default_factory=dict, compare=False)  # in this process

    @classmethod
    def of(cls, spec: Any, thing: Any, options: object) -> Self:
        """Of `thing`, which was just loaded from `spec`, or is `spec`."""
        file = _file_in(spec)
        folder = file.parent if file else None
        home = getattr(thing.func if isinstance(thing, partial) else thing, "__module__", "")
        if not file and is_users(home) and file_of(home).name:
            folder = file_of(home).resolve().parent
        return cls(of_code((thing, options)), folder, bool(file))

    @contextmanager
    def active(self) -> Iterator[None]:
        """Its imports find its own neighbours, and the files that it reads are noted."""
        if self.folder and self.is_file:
            _put_first(self.folder)
        with recording_reads(self.folder) as files:
            yield
        self.files_read.update(files)


def load_object(spec: str) -> Any:
    source, _, name = spec.rpartition(":")
    try:
        file = _file_in(spec)
        module = _run_file(file) if file else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {source}: {one_line(error)}") from error
    if not hasattr(module, name):
        raise InputError(f"{source} has no {name!r}")
    return getattr(module, name)


def _file_in(spec: Any) -> Path | None:
    source = spec.rpartition(":")[0] if isinstance(spec, str) else ""
    return Path(source).expanduser().resolve() if source.endswith(".py") else None


def _run_file(path: Path) -> ModuleType:
    """Run the file and its neighbours as they are now."""
    source = path.read_bytes()
    _put_first(path.parent)
    for name in _loaded_from(path.parent):
        del sys.modules[name]
    importlib.invalidate_caches()

    module = ModuleType(f"uci_dropout_plugin_{digests.of_bytes([path.name.encode()])}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    for name in _loaded_from(path.parent):  # a cluster cannot import these, so they travel
        cloudpickle.register_pickle_by_value(sys.modules[name])
    return module


def _put_first(folder: Path) -> None:
    """Other files' folders stay importable, but behind everything else."""
    _loaded_before.setdefault(folder, set(sys.modules))
    others = [other for other in _loaded_before if other != folder]
    for name in [name for other in others for name in _loaded_from(other)]:
        if PathFinder.find_spec(name.partition(".")[0], [str(folder)]):  # it has a namesake here
            sys.modules.pop(name, None)
    if sys.path[0] in map(str, others):
        sys.path.append(sys.path.pop(0))
    if sys.path[0] != str(folder):
        sys.path[:] = [str(folder), *(each for each in sys.path if each != str(folder))]


def _loaded_from(folder: Path) -> list[str]:
    """The modules that were found through `folder`."""
    files = {
        name: file_of(name)
        for name in sys.modules.keys() - _loaded_before[folder]
        if is_users(name)
    }
    return [
        name
        for name, file in files.items()
        if file.parent == folder or file.is_relative_to(folder / name.partition(".")[0])
    ]


def name_of(thing: Any) -> str:
    """A string names itself, but for a file's folder: my.py:X and ./my.py:X are the same."""
    if isinstance(thing, str):
        source, _, name = thing.rpartition(":")
        return f"{Path(source).name}:{name}" if source.endswith(".py") else thing
    inner = thing.func if isinstance(thing, partial) else thing
    return str(getattr(inner, "__name__", type(inner).__name__))


def short_name(thing: Any) -> str:
    """For an experiment: NAdam for torch.optim:NAdam, and mine.make for some/where/mine.py:make."""
    source, _, name = name_of(thing).rpartition(":")
    return f"{Path(source).stem}.{name}" if source.endswith(".py") else name


def plain(value: object) -> object:
    """An option's value as JSON can hold it."""
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, str | int | float | None):
        return value
    return name_of(value) if hasattr(value, "__name__") or " at 0x" in repr(value) else repr(value)


def named_arguments(function: Any) -> list[str]:
    """Those that it takes by name. Its **kwargs do not count: they would swallow a misspelt one."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (ValueError, TypeError):  # not callable, or a built-in with no signature
        return []
    by_name = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    return [each.name for each in parameters if each.kind in by_name]
