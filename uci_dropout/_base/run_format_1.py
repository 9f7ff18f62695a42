"""The migration of stored runs from format 1, which had no description."""

from typing import Any

import numpy as np

_LAST_FIFTH = "the last fifth of each split's training rows"
_FOLDS = "folds of each split's training rows"
_RECORDED = {
    "fixed": "dropout, tau and length-scale as recorded in 2016",
    "note": "trains with the recorded settings of the 2016 Bayesian optimisation, "
    "which were tuned on rows that other splits test on",
}


def describe_format_1(key: dict[str, Any]) -> dict[str, Any]:
    settings = key["settings"]
    method, search = settings["method"], settings.get("search", "grid")
    description: dict[str, Any] = {
        "title": f"method {method}",
        "published": None,
        "note": None,
        "searched": [],
        "search": f"grid search on {_LAST_FIFTH}",
        "noise_fitted_on": None,
    }
    if method == "ensemble":
        description |= {"searched": ["regime"], "search": f"grid search on {_FOLDS}"}
        description["noise_fitted_on"] = _FOLDS if settings["calibrated"] else None
    elif method == "dropout":
        description["title"] = "MC dropout"
        description["published"] = "grid" if search == "grid" else "bayesopt"
        own = [name for name in ("dropout", "tau") if _was_searched(settings[name])]
        optimizers = [name for name, values in settings["optimizer_args"].items() if values[1:]]
        description["searched"] = own + optimizers
        if search == "bayesopt":
            trials = f"{settings['trials']} trials of Bayesian optimisation"
            description["search"] = f"{trials} on {_LAST_FIFTH}"
    return description | (_RECORDED if search == "paper" else {})


def _was_searched(values: list[float] | None) -> bool:
    return values is None or len(np.unique(values)) > 1
