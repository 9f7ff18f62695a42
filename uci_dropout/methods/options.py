"""Options, each declared once: as a field of a method, with its default, check and help.

Flags, `--set`, names of experiments and stored settings all follow from those fields. This file
imports no numerical library, since `--help` reads it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Literal

from uci_dropout.errors import (
    InputError,
    as_list,
    require_fraction,
    require_whole,
)

Check = Callable[[str, Any], Any]  # from an option's name and one value, to that value made plain


@dataclass(frozen=True, init=False)
class Several:
    """Stands in a field until the inner search has chosen one of its values."""

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        object.__setattr__(self, "values", values)


@dataclass(frozen=True)
class Option:
    default: Any
    check: Check
    help: str
    # several: they join the search. range: the same, and bayesopt may go between them.
    # one: no search. as given: its check gets the whole value, a list included.
    takes: Literal["several", "range", "one", "as given"]
    flags: tuple[str, ...]  # beside the one that its name makes

    def checked(self, name: str, given: Any) -> Any:
        label = name.replace("_", "-")
        if self.takes == "as given":
            return self.check(label, given)
        values = [self.check(label, value) for value in as_list(given)]
        values = [value for i, value in enumerate(values) if value not in values[:i]]
        if not values:
            raise InputError(f"{label} needs at least one value")
        if self.takes == "range":
            return Several(*sorted(values))
        if len(values) > 1 and self.takes == "one":
            raise InputError(f"{label} takes one value; compare several as separate runs")
        return Several(*values) if len(values) > 1 else values[0]


def unchecked(name: str, value: Any) -> Any:
    """For a value that is checked where it is used."""
    return value


def option(
    default: Any,
    check: Check = unchecked,
    *,
    help: str,
    takes: Literal["several", "range", "one", "as given"] = "several",
    flags: tuple[str, ...] = (),
) -> Any:
    """A field that users may set. A default of None means that `help` says what it is."""
    return field(default=default, metadata={Option: Option(default, check, help, takes, flags)})


def whole(least: int, most: int) -> Check:
    return partial(require_whole, least=least, most=most)


def options_of(kind: Any) -> dict[str, Option]:
    return {each.name: each.metadata[Option] for each in fields(kind) if Option in each.metadata}


def checked_options(kind: Any, given: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """The given options as their fields hold them. None asks for the default."""
    known = options_of(kind)
    for name in given:
        if name not in known:
            refuse_option(name, owner, known)
    return {
        name: known[name].checked(name, value) for name, value in given.items() if value is not None
    }


def refuse_option(name: str, owner: str, known: Any) -> None:
    has = ", ".join(known) or "none"
    raise InputError(f"{name} is not an option of {owner}, which has {has}")


def axis(name: str, given: Any) -> list[Any]:
    """The values to try for an option of a user's own: a list is several, and a tuple is one."""
    is_list = isinstance(given, list | range) or getattr(given, "ndim", 0) == 1
    values = (given.tolist() if hasattr(given, "tolist") else list(given)) if is_list else [given]
    if not values:
        raise InputError(f"{name} needs at least one value")
    return [
        each.item() if type(each).__module__ == "numpy" and not each.ndim else each
        for each in values
    ]


def values_of(setting: Any) -> tuple[Any, ...]:
    return setting.values if isinstance(setting, Several) else (setting,)


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """the inner search"""

    search: str = option(
        "grid", unchecked, help="grid, bayesopt or, for dropout, paper", takes="one"
    )
    trials: int | None = option(
        None, whole(1, 1000), help="of the bayesopt search (12)", takes="one"
    )


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """training"""

    epochx: int = option(
        100, whole(1, 100_000), help="multiplies the dataset's base epochs", flags=("-e",)
    )
    batch_size: int = option(128, whole(1, 2**24), help="rows in each step")
    optimizer: Any = option(
        "adam",
        help="adam, adamw, sgd, rmsprop, adagrad, adams, adamucb, adamcb, swarm, module:Class or "
        "file.py:Class",
        takes="one",
    )
    lr: Any = option(None, help="learning rates (the optimizer's own)", takes="as given")
    optimizer_args: Mapping[str, Any] | None = option(
        None,
        help="KEY=A,B sets an option of the optimizer; brackets make one value: betas=[0.9,0.999]",
        takes="as given",
        flags=("--optimizer-arg",),
    )
    schedule: str = option("constant", help="constant, step, exponential, cosine or one-cycle")
    warmup: float = option(0.0, require_fraction, help="share of the steps in which the rate rises")
    layer_lr_scale: Any = option(None, help="a multiplier for each layer in turn", takes="as given")


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    """the network"""

    hidden: int = option(1, whole(1, 32), help="hidden layers", flags=("-nh",))
    units: int = option(None, whole(1, 4096), help="in each hidden layer (50; protein 100)")
    activation: str = option("relu", help="relu, silu or step")
