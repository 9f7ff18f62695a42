"""A frozen record that keeps what is derived from it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Derived = TypeVar("Derived")


@dataclass(frozen=True, eq=False)
class Remembering:
    _made: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, key: Hashable, make: Callable[[], Derived]) -> Derived:
        """Every caller gets the very same object, which is how engines see that rows are shared."""
        if key not in self._made:
            self._made[key] = make()
        made: Derived = self._made[key]
        return made
