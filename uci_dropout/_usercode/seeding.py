"""Making a user's code repeatable when it draws from a global generator."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, words


@contextmanager
def seeding_globals(seed: Seed) -> Iterator[None]:
    """Seed Python, NumPy and torch, put torch on one core, and leave no trace."""
    word = int(words(seed, Stream.NOISE, 1)[0]) >> 32
    with ExitStack() as stack:

        def seed_torch(torch: ModuleType) -> None:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            stack.enter_context(torch.random.fork_rng(devices=[]))
            torch.set_num_threads(1)
            torch.default_generator.manual_seed(word)

        if torch := sys.modules.get("torch"):
            seed_torch(torch)
        else:  # importing it just in case would take seconds
            sys.meta_path.insert(0, finder := _AfterImport("torch", seed_torch))
            stack.callback(sys.meta_path.remove, finder)
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(word)
        np.random.seed(word)  # noqa: NPY002
        yield


class _AfterImport:
    """A finder that calls `action` on one module, as soon as it has been imported."""

    def __init__(self, name: str, action: Callable[[ModuleType], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self._name else None
        if spec and (loader := spec.loader):
            execute = loader.exec_module

            def execute_then_act(module: ModuleType) -> None:
                execute(module)
                self._action(module)

            vars(loader)["exec_module"] = execute_then_act
        return spec
