"""Words for the rows that are unlike the training rows, where nothing can be promised."""

from collections.abc import Iterator

import numpy as np

from uci_dropout.own_data.inputs import Inputs

REASONS = {  # by the names in `Novelty`
    "empty": "{} is empty",
    "unseen": "{} is a category that training did not see",
    "later": "{} is after the training dates",
    "outside": "{} is outside the training range",
}
ROWS_AT_ONCE = 2**16


def novelties(inputs: Inputs, x: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each note, with the positions of some rows that it is true of."""
    for first in range(0, len(x), ROWS_AT_ONCE):
        block = x[first : first + ROWS_AT_ONCE]
        if len(rows := inputs.novel_rows(block)):
            for kind, cells in inputs.novelty(block[rows])._asdict().items():
                for i in np.flatnonzero(cells.any(0)):
                    note = REASONS[kind].format(inputs.columns[i].name)
                    yield note, first + rows[cells[:, i]]
