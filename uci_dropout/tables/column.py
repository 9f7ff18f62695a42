"""What `fit` learns of a column, and a model keeps, so that new rows are read the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap

ENOUGH_EMPTY = 10  # cells, from which a column's emptiness can be learnt


@dataclass(frozen=True)
class Column:
    """A category makes a feature for each of its values. Any other column makes one."""

    name: str
    kind: str = "number"  # or date, time or category
    categories: tuple[str, ...] = ()
    is_group: bool = False  # its categories are known to be a sample of many more
    decimal: str | None = None  # the mark that its file used
    unit: str = ""  # such as $, % or sq ft
    date_order: str | None = None  # dmy, mdy or ymd

    @property
    def width(self) -> int:
        return len(self.categories) or 1


def spans(columns: Sequence[Column]) -> list[slice]:
    """Where each column's features lie."""
    return list(starmap(slice, pairwise(accumulate((each.width for each in columns), initial=0))))


def numbered_columns(count: int) -> tuple[Column, ...]:
    """For an array, which has no titles."""
    return tuple(Column(f"x{i}") for i in range(count))
