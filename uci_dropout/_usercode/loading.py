"""Loading a user's object from `module:name` or `file.py:name`."""

import importlib
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from uci_dropout._base import digests
from uci_dropout._usercode.digest import file_of, is_users
from uci_dropout.errors import InputError, one_line

# The folder of the last file that was run, and the modules that were there before it.
_last_file: list[tuple[Path, set[str]]] = []


def load_object(spec: str) -> Any:
    source, _, name = spec.rpartition(":")
    is_file = source.endswith(".py")
    try:
        module = _run_file(Path(source)) if is_file else importlib.import_module(source)
    except Exception as error:
        raise InputError(f"cannot load {source}: {one_line(error)}") from error
    if not hasattr(module, name):
        raise InputError(f"{source} has no {name!r}")
    return getattr(module, name)


def _run_file(path: Path) -> ModuleType:
    """Run the file as it is now, with its own neighbours importable and no earlier file's."""
    path = path.expanduser().resolve()
    source = path.read_bytes()
    _forget_last_file()
    _last_file.append((path.parent, set(sys.modules)))
    sys.path.insert(0, str(path.parent))
    importlib.invalidate_caches()

    module = ModuleType(f"uci_dropout_plugin_{digests.of_bytes([source])}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    for name in _loaded_from(*_last_file[0]):  # a cluster cannot import these, so they travel
        cloudpickle.register_pickle_by_value(sys.modules[name])
    return module


def _forget_last_file() -> None:
    if _last_file:
        folder, before = _last_file.pop()
        for name in _loaded_from(folder, before):
            del sys.modules[name]
        if str(folder) in sys.path:
            sys.path.remove(str(folder))


def _loaded_from(folder: Path, before: set[str]) -> list[str]:
    """The new modules that were found through `folder`."""
    files = {name: file_of(name) for name in sys.modules.keys() - before}
    return [
        name
        for name, file in files.items()
        if is_users(name)
        and (file.parent == folder or file.is_relative_to(folder / name.partition(".")[0]))
    ]


def name_of(thing: Any) -> str:
    """A string names itself."""
    if isinstance(thing, str):
        return thing
    inner = thing.func if isinstance(thing, partial) else thing
    return str(getattr(inner, "__name__", type(inner).__name__))


def short_name(thing: Any) -> str:
    """For an experiment: NAdam for torch.optim:NAdam, and mine.make for some/where/mine.py:make."""
    source, _, name = name_of(thing).rpartition(":")
    return f"{Path(source).stem}.{name}" if source.endswith(".py") else name
