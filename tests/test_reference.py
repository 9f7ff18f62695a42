"""The Python reference indexes every public name, and each docstring lists its parameters."""

import inspect
import re
from importlib import import_module
from pkgutil import resolve_name

import pytest
from helpers import TESTS

INDEXED = re.findall(r"^\| `(uci_dropout[\w.]+)`", (TESTS.parent / "docs/api.md").read_text(), re.M)


@pytest.mark.parametrize("module", ["", ".optim", ".swarm", ".distributions"])
def test_every_exported_name_is_indexed(module):
    exported = import_module(f"uci_dropout{module}").__all__
    assert {f"uci_dropout{module}.{name}" for name in exported} <= set(INDEXED)


@pytest.mark.parametrize("name", INDEXED)
def test_each_lists_its_parameters(name):
    thing = resolve_name(name)
    text = inspect.getdoc(thing)
    assert text
    if not (isinstance(thing, type) and issubclass(thing, Exception | int)):
        listed = " ".join(re.findall(r"^(\w[\w, ]*) : ", text, re.M) + re.findall(r"`(\w+)`", text))
        assert set(inspect.signature(thing).parameters) <= set(re.findall(r"\w+", listed))
