"""Loading a user's object from `module:name` or `file.py:name`."""

import importlib
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from uci_dropout import fingerprint
from uci_dropout.errors import InputError, one_line


def load_object(spec: str) -> Any:
    source, _, name = spec.rpartition(":")
    try:
        module = (
            _run_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
        )
    except Exception as error:
        raise InputError(f"cannot load {source}: {one_line(error)}") from error
    if not hasattr(module, name):
        raise InputError(f"{source} has no {name!r}")
    return getattr(module, name)


def _run_file(path: Path) -> ModuleType:
    """Run the file as it is now, never from cached bytecode, with its neighbours importable."""
    path = path.expanduser().resolve()
    source = path.read_bytes()
    module = ModuleType(f"uci_dropout_plugin_{fingerprint.of_bytes([source])}")
    module.__file__ = str(path)
    before = set(sys.modules)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    # Workers cannot import these, so they travel with each task.
    for name in sys.modules.keys() - before:
        if fingerprint.is_users(name) and Path(
            getattr(sys.modules[name], "__file__", None) or ""
        ).is_relative_to(path.parent):
            cloudpickle.register_pickle_by_value(sys.modules[name])
    return module


def name_of(thing: Any) -> str:
    inner = thing.func if isinstance(thing, partial) else thing
    return str(getattr(inner, "__name__", type(inner).__name__))


def short_name(thing: Any) -> str:
    return thing.rpartition(":")[2] if isinstance(thing, str) else name_of(thing)
