"""Scoring one candidate's models on the rows that each held out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.distributions import metrics
from uci_dropout.distributions.mixture import stack_rows
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.execution.jobs import describe
from uci_dropout.search import calibration
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.space import Trial


def validate(
    trial: Trial,
    parts: Sequence[tuple[Any, np.ndarray]],
    y: np.ndarray,
    seed: Seed,
    procedure: Procedure,
    engine: Engine,
    tick: Tick,
) -> Trial:
    """`trial` with its scores, or still without any if it diverged."""
    if not all(model for model, _ in parts):
        return trial
    if procedure.members == 1 and not procedure.fits_noise:  # so the passes need not be kept
        rows = describe(parts, y, seed, engine, tick, brief=True)
        return replace(trial, scores=metrics.scores(rows), rows=rows) if rows else trial
    floor = parts[0][0].scale_floor
    with np.errstate(all="ignore"):
        mixture = stack_rows([block for model, x in parts for block in model.predict(x, engine)])
        noise = calibration.calibrate(mixture, y, floor) if procedure.fits_noise else 1.0
        mixture = calibration.rescaled(mixture, noise, floor)
        scores = {
            "ll": float(mixture.log_density(y).mean()),
            "rmse": metrics.rms(mixture.mean() - y),
        }
    if not np.isfinite(list(scores.values())).all():
        return trial
    return replace(trial, scores=scores, noise=noise, floor=floor, held_out=mixture)
