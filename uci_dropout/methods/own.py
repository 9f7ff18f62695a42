"""What users' estimators and torch modules share: their code, and options that only they know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from uci_dropout._usercode.loading import Origin, named_arguments, plain, short_name
from uci_dropout.errors import InputError
from uci_dropout.execution.workers import Needs
from uci_dropout.methods.method import SearchedMethod
from uci_dropout.methods.options import axis, checked_options, options_of
from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.space import Choice, Space


@dataclass(frozen=True, kw_only=True)
class OwnMethod(SearchedMethod):
    source: Any  # the user's object, class or factory
    origin: Origin
    parameters: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # the values of each
    arguments: Choice = field(default_factory=dict)  # one value of each, once chosen

    @classmethod
    def of(cls, name: str, spec: Any, source: Any, given: Mapping[str, Any]) -> Self:
        """`source` was loaded from `spec`. An option that the protocol lacks is the user's own."""
        ours = {key: value for key, value in given.items() if key in options_of(cls)}
        for key in ours.keys() & named_arguments(source):
            raise InputError(f"{key} is an option of both the protocol and {name}; rename yours")
        parameters = {key: axis(key, value) for key, value in given.items() if key not in ours}
        origin, checked = Origin.of(spec, source, parameters), checked_options(cls, ours, name)
        return cls(name=name, source=source, origin=origin, parameters=parameters, **checked)

    def space(self, training: TrainingSet) -> Space:
        space = super().space(training)
        ranges = [name for name, values in self.parameters.items() if _is_range(values)]
        space = replace(space, axes={**self.parameters, **space.axes}, continuous=ranges)
        if not space.searched and (self.search != "grid" or self.trials):
            raise InputError(f"method {self.name} has nothing to search; give --set KEY=A,B")
        return space

    def choose(self, choice: Choice) -> Self:
        ours = {key: value for key, value in choice.items() if key not in self.parameters}
        return replace(
            super().choose(ours), arguments={key: choice[key] for key in self.parameters}
        )

    @property
    def needs(self) -> Needs:
        return Needs(holds_gil=True, users_code=(*super().needs.users_code, self.origin))

    def settings(self) -> dict[str, Any]:
        parameters = {key: plain(values) for key, values in self.parameters.items()}
        return super().settings() | {"parameters": parameters, "method_code": self.origin.digest}

    @property
    def label(self) -> str:
        return short_name(self.name)


def _is_range(values: Sequence[Any]) -> bool:
    """Positive numbers, not all whole: a Bayesian search may then go between them."""
    are_numbers = all(type(value) in (int, float) and value > 0 for value in values)
    return are_numbers and any(isinstance(value, float) for value in values)
