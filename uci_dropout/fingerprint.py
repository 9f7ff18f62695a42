"""Digests of code and data, which decide whether stored work may be reused."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import joblib
import numpy as np

PACKAGE = Path(__file__).parent
OUTSIDE_RESULTS = (
    "cli",
    "report",
    "api.py",
    "estimators.py",
    "model_file.py",
    "optim.py",
    "prediction.py",
    "progress.py",
    "__main__.py",
    "__init__.py",
)
LIBRARIES = (Path(sysconfig.get_path("stdlib")), PACKAGE)


def of_bytes(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.hexdigest()[:16]


def of_arrays(arrays: Iterable[np.ndarray]) -> str:
    """Depends on shapes and values alone, not on data types or memory layout."""
    return of_bytes(
        part
        for array in arrays
        for part in (str(array.shape).encode(), (array.astype("<f8") + 0.0).tobytes())  # no -0.0
    )


def of_files(paths: Iterable[Path]) -> str:
    return of_bytes(path.read_bytes().replace(b"\r\n", b"\n") for path in sorted(paths))


@cache
def of_source() -> str:
    """Of all of this package that can affect a result: not how it is asked for or shown."""
    files = (
        path
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] not in OUTSIDE_RESULTS
    )
    return of_files(files)


def of_code(thing: object) -> str:
    """Follows a class, function or object through all of the user's own code that it refers to.

    It reads live objects and not files, so it also works on what a notebook defines.
    """
    return of_bytes(part.encode() for part in _describe(thing, {}))


def _describe(thing: object, seen: dict[int, object]) -> Iterator[str]:
    if isinstance(thing, str | bytes | int | float | None):
        yield repr(thing)
    elif isinstance(thing, set | frozenset):
        yield from sorted(map(of_code, thing))
    elif isinstance(thing, list | tuple | Mapping):
        yield f"{len(thing)} items"
        for item in thing.items() if isinstance(thing, Mapping) else thing:
            yield from _describe(item, seen)
    elif id(thing) not in seen:
        seen[id(thing)] = thing  # holding it stops its id from being used again
        yield from _describe(_parts(thing), seen)


def _parts(thing: object) -> object:
    if isinstance(thing, ModuleType):
        file = getattr(thing, "__file__", None)
        package = sys.modules.get(thing.__name__.partition(".")[0])
        version = str(getattr(package, "__version__", ""))
        contents = {
            name: value
            for name, value in vars(thing).items()
            if file and is_users(thing.__name__) and not name.startswith("__")
        }
        return (
            thing.__name__,
            version,
            of_files([Path(file)] if file and Path(file).is_file() else []),
            contents,
        )
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_consts, thing.co_names
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, property):
        return thing.fget
    if hasattr(thing, "__wrapped__") and _is_installed(thing):
        return thing.__wrapped__
    if isinstance(thing, type | FunctionType) and _is_installed(thing):
        return thing.__qualname__, sys.modules[_home(thing)]
    if isinstance(thing, FunctionType):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        used = [thing.__globals__.get(name) for name in _names(thing.__code__)]
        return thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells, used
    if isinstance(thing, type):
        members = {
            name: member
            for name, member in vars(thing).items()
            if callable(member) or not name.startswith(("__", "_abc"))
        }
        return thing.__bases__, dict(sorted(members.items()))
    return type(thing), vars(thing) if getattr(thing, "__dict__", None) else _value(thing)


def _value(thing: object) -> str | None:
    try:
        return str(joblib.hash(thing))
    except Exception:  # an open file or a lock has no value that training could depend on
        return None


def _names(code: CodeType) -> list[str]:
    nested = [
        name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part)
    ]
    return [*code.co_names, *nested]


def _home(thing: object) -> str:
    """The module whose code this is. A decorator's wrapper claims another `__module__`."""
    if isinstance(thing, FunctionType):
        return str(thing.__globals__.get("__name__"))
    return (thing if isinstance(thing, type) else type(thing)).__module__


def _is_installed(thing: object) -> bool:
    return not is_users(_home(thing))


def is_users(module: str) -> bool:
    """Whether a module is neither Python's, nor this package's, nor installed."""
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    in_library = bool({"site-packages", "dist-packages"} & set(path.parts))
    is_library = in_library or any(map(path.is_relative_to, LIBRARIES))
    return module == "__main__" or not (is_library or module in sys.builtin_module_names)
