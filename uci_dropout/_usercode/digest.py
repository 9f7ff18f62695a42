"""A digest of a user's class, function or object, and of all their own code that it refers to.

It reads live objects, so it also works on what a notebook defines. An installed library counts by
its version and the file that defines the name. Comments and docstrings do not count.
"""

import dis
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, partial
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib

from uci_dropout._base import source
from uci_dropout._base.digests import of_bytes
from uci_dropout._base.files import PACKAGE

LIBRARIES = (Path(sysconfig.get_path("stdlib")), PACKAGE)
SMALL_PACKAGE = 100  # files
_PORTABLE = (f"{PACKAGE.name}.rules", f"{PACKAGE.name}.portable")  # these use no engine


def of_code(thing: object) -> str:
    return of_bytes(part.encode() for part in _describe(thing, {}))


def file_of(module: str) -> Path:
    """Of a loaded module; an empty path if it has none."""
    return Path(getattr(sys.modules.get(module), "__file__", None) or "")


def is_users(module: str) -> bool:
    """Whether a loaded module is neither Python's, nor this package's, nor installed."""
    is_others = in_library(file_of(module)) or module in sys.builtin_module_names
    return module == "__main__" or not is_others


def in_library(path: Path) -> bool:
    is_installed = "site-packages" in path.parts or "dist-packages" in path.parts
    return is_installed or any(map(path.is_relative_to, LIBRARIES))


def _describe(thing: object, seen: dict[int, tuple[int, object]]) -> Iterator[str]:
    if isinstance(thing, str | bytes | int | float | None):
        yield repr(thing)
    elif isinstance(thing, set | frozenset):
        yield from sorted(map(of_code, thing))
    elif isinstance(thing, list | tuple | Mapping):
        yield f"{len(thing)} items"
        for item in thing.items() if isinstance(thing, Mapping) else thing:
            yield from _describe(item, seen)
    elif id(thing) in seen:
        yield f"as number {seen[id(thing)][0]}"
    else:
        seen[id(thing)] = len(seen), thing  # holding it stops its id from being used again
        yield from _describe(_parts(thing), seen)


def _parts(thing: Any) -> object:
    if isinstance(thing, ModuleType):
        package = sys.modules.get(thing.__name__.partition(".")[0])
        own = hasattr(thing, "__file__") and is_users(thing.__name__)
        contents = _public(vars(thing)) if own else None
        version = str(getattr(package, "__version__", ""))
        return thing.__name__, version, _file_digest(thing.__name__), contents
    if isinstance(thing, CodeType):
        steps = [step for step in dis.get_instructions(thing) if step.opname != "NOP"]
        imported = [_users_sources(step.argval) for step in steps if step.opname == "IMPORT_NAME"]
        # By value, since a docstring would take a place among the constants.
        return [(step.opname, step.argval) for step in steps], imported
    if (torch := sys.modules.get("torch")) and torch.is_tensor(thing):
        values = thing.detach().cpu().to_dense()  # its pickle would hold a memory address
        exact = values.double() if values.is_floating_point() else values
        return str(thing.dtype), thing.requires_grad, exact.numpy()
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, property):
        return thing.fget, thing.fset
    if not is_users(home := _home(thing)):
        if hasattr(thing, "__wrapped__"):
            return thing.__wrapped__
        if isinstance(thing, type | FunctionType):
            return thing.__qualname__, sys.modules[home]
    if isinstance(thing, FunctionType):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        used = [thing.__globals__.get(name) for name in _globals_named(thing.__code__)]
        defaults = thing.__defaults__, thing.__kwdefaults__
        return thing.__code__, defaults, cells, used, _public(vars(thing)), _file_digest(home)
    if isinstance(thing, type):
        return thing.__bases__, _public(vars(thing)), _file_digest(home)
    return type(thing), vars(thing) if getattr(thing, "__dict__", None) else _value(thing)


def _public(members: Mapping[str, object]) -> dict[str, object]:
    """Without the bookkeeping that Python adds, some of which changes as a program runs."""
    return {
        name: members[name]
        for name in sorted(members)
        if not name.startswith(("__", "_abc")) or isinstance(members[name], FunctionType)
    }


def _file_digest(module: str) -> str | None:
    """Not of a script: changing how it prints its results should not train them again."""
    path = file_of(module)
    if module == "__main__" or not path.is_file():
        return None
    if path.is_relative_to(PACKAGE):
        return source.digest(module) if module.startswith(_PORTABLE) else source.of_all_training()
    if is_users(module) and path.suffix == ".py":
        return source.of_text(path.read_bytes())
    # A small installed package may be the user's own, edited with no new version number.
    top = file_of(module.partition(".")[0])
    files = list(islice(top.parent.rglob("*.py"), SMALL_PACKAGE)) if top.stem == "__init__" else []
    files = sorted(files) if len(files) < SMALL_PACKAGE else []
    return of_bytes(file.read_bytes() for file in (path, *files))


def _users_sources(module: str) -> list[CodeType] | str:
    """The code that an import inside a function would run, if it is the user's own."""
    if module.partition(".")[0] == PACKAGE.name:
        return source.of_all_training()
    spec = PathFinder.find_spec(module.partition(".")[0]) if module else None
    if spec is None:
        return []
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    places = [place for place in folders or [Path(spec.origin or "")] if not in_library(place)]
    files = sorted(file for place in places for file in place.rglob("*.py")) if folders else places
    return [_compiled(file.read_bytes()) for file in files if file.suffix == ".py"]


@cache
def _compiled(text: bytes) -> CodeType:
    """One object for each text, so that files which import each other count as seen."""
    try:
        return compile(source.without_prose(text), "", "exec")
    except SyntaxError:  # a file that cannot run cannot affect a result
        return compile("", "", "exec")


def _value(thing: object) -> str | None:
    try:
        return str(joblib.hash(thing))
    except Exception:  # an open file or a lock has no value that training could depend on
        return None


def names_used(function: object) -> list[str]:
    """The globals and attributes that a user's function mentions. A library's has none."""
    if isinstance(function, FunctionType) and not in_library(Path(function.__code__.co_filename)):
        return _names(function.__code__)
    return []


def _names(code: CodeType) -> list[str]:
    nested = (part for part in code.co_consts if isinstance(part, CodeType))
    return [*code.co_names, *(name for part in nested for name in _names(part))]


def _globals_named(code: CodeType) -> list[str]:
    """Not its attributes: `y.mean()` has nothing to do with a notebook's own `mean`."""
    steps = dis.get_instructions(code)
    own = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    nested = (part for part in code.co_consts if isinstance(part, CodeType))
    return [*own, *(name for part in nested for name in _globals_named(part))]


def _home(thing: object) -> str:
    """The module whose code this is. A decorator's wrapper claims another `__module__`."""
    if isinstance(thing, FunctionType):
        return str(thing.__globals__.get("__name__"))
    return (thing if isinstance(thing, type) else type(thing)).__module__
