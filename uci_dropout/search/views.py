"""The views of a training set that the tuned methods choose among."""

from functools import partial

import numpy as np

from uci_dropout.models.additive import AdditiveModel, GuidedView
from uci_dropout.models.view import View
from uci_dropout.search.rows import Standardised, Subset

GUIDED = {"guided": False, "guided and binned": True}  # whether it has ramps


def seen_as(view: str, rows: Subset) -> Standardised:
    """`view` is plain, whitened, or one of `GUIDED`.

    A guided view learns from targets, so it is made from these rows alone. The plain one has no
    calendar, which is only noise where nothing repeats.
    """
    whole = rows.whole
    if view in GUIDED:
        inputs, x = rows.once(view, partial(_guided, rows, GUIDED[view]))
        return Standardised(x, rows.pooled_y, inputs, whole.y_scaling)
    is_whitened = view == "whitened"
    make = partial(View.of, whole.x, whole.dates if is_whitened else (), is_whitened)
    return rows.seen_through(whole.once(view, make))


def _guided(rows: Subset, with_ramps: bool) -> tuple[GuidedView, np.ndarray]:
    x = rows.whole.x[rows.index]  # `rows.x` would keep this copy of the table for the whole search
    model = rows.once(AdditiveModel, partial(AdditiveModel.of, x, rows.y, rows.whole.dates))
    return model.view(x, with_ramps)
