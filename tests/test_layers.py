"""Imports point down the list in docs/design.md, and never up."""

import ast

from uci_dropout._base.digests import PACKAGE

LAYERS = [
    "__main__ cli api",
    "own_data",
    "report",
    "protocol",
    "estimators rowwise",
    "methods optimizers",
    "parallel jobs progress",
    "model features",
    "engines",
    "optim swarm",
    "datasets store",
    "rules schedules network predictive gaussians metrics",
    "imports code_digest digests files portable seeds errors",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def imported(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("uci_dropout"):
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_imports_point_down():
    files = set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}
    for file in files:
        depth = DEPTH[file.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        upward = [name for name in imported(file) if name != "__version__" and DEPTH[name] < depth]
        assert not upward, file
