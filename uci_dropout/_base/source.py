"""Digests of the modules that a result depends on, without their comments and docstrings.

Dependence is read from the import statements, so there is no version number to remember.
"""

import ast
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from uci_dropout._base import digests
from uci_dropout._base.files import PACKAGE, replacing

# These change no number: they show, store or refuse, or give data that has a digest of its own.
UNCOUNTED = (
    *("errors", "store", "datasets", "tables", "report", "execution.progress", "protocol.machine"),
    *("_base.files", "_base.source", "_usercode.digest", "_usercode.reads"),
)
# An import of one of these inside a function is a choice. The run that makes it names the module.
OPTIONAL = (
    *("engines.cpu", "engines.gpu", "engines.torch"),
    *("engines.stepwise.plugin", "engines.stepwise.swarm", "search.bayesopt"),
)
_PREFIX = f"{PACKAGE.name}."
_CACHE = PACKAGE / "__pycache__" / "source.json"


class _Module(NamedTuple):
    digest: str
    imports: list[str]  # modules, and names within them


def of_modules(roots: Iterable[str]) -> dict[str, str]:
    """The digest of each of these modules, and of each that they import, directly or not."""
    modules, found = _modules(), {}
    waiting = [root.removeprefix(_PREFIX) for root in roots]
    while waiting:
        name = waiting.pop()
        name = name if name in modules else name.rpartition(".")[0]
        if name in modules and name not in found and not _is_within(name, UNCOUNTED):
            found[name] = modules[name].digest
            waiting += modules[name].imports
    return dict(sorted(found.items()))


def digest(*roots: str) -> str:
    return digests.of_bytes([json.dumps(of_modules(roots)).encode()])


@cache
def of_all_training() -> str:
    """For a result that may use any part of the package that trains."""
    parts = "methods", "estimators", "optim", "swarm.functions", "protocol.evaluation", *OPTIONAL
    return digest(*(name for name in _modules() if _is_within(name, parts)))


def without_prose(source: bytes) -> ast.Module:
    """The code alone: no comment, docstring or help text."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "help"]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [each for each in node.body if not _is_text(each)] or [ast.Pass()]
    return ast.fix_missing_locations(tree)


def of_text(source: bytes) -> str:
    return digests.of_bytes([ast.unparse(without_prose(source)).encode()])


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_within(name: str, parts: Iterable[str]) -> bool:
    return any(f"{name}.".startswith(f"{part}.") for part in parts)


@cache
def _modules() -> dict[str, _Module]:
    """Parsing the package takes a third of a second, so the outcome is kept beside its bytecode."""
    sources = {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path.read_bytes()
        for path in sorted(PACKAGE.rglob("*.py"))
    }
    version = digests.of_bytes([" ".join(sources).encode(), *sources.values()])
    with suppress(OSError, ValueError, KeyError):
        kept = json.loads(_CACHE.read_bytes())[version]
        return {name: _Module(*module) for name, module in kept.items()}
    modules = {
        name.removesuffix(".__init__"): _Module(of_text(source), list(_imports(source)))
        for name, source in sources.items()
    }
    with suppress(OSError):
        _CACHE.parent.mkdir(exist_ok=True)  # Python makes none under PYTHONDONTWRITEBYTECODE
        with replacing(_CACHE) as file:
            file.write(json.dumps({version: modules}).encode())
    return modules


def _imports(source: bytes) -> Iterator[str]:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            home = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (home + alias.name for alias in node.names):
                own = name.removeprefix(_PREFIX)
                if own != name and (node in tree.body or not _is_within(own, OPTIONAL)):
                    yield own
