"""Untuned boosted trees with 90% intervals. Each stops early on a fifth of its training rows."""

import math

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor, early_stopping
from scipy.stats import norm
from sklearn.model_selection import train_test_split

Intervals = tuple[np.ndarray, np.ndarray, np.ndarray]  # means, lower ends, upper ends


def _with_calendar(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy()
    for name, dates in frame.select_dtypes("datetime").items():
        frame[name] = (dates - pd.Timestamp(0)).dt.days
        frame[f"{name}_weekday"], frame[f"{name}_day"] = dates.dt.weekday, dates.dt.dayofyear
    return frame


def _parts(x: pd.DataFrame, y: np.ndarray) -> list:
    return train_test_split(_with_calendar(x), y, test_size=0.2, random_state=1)


def catboost(x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> Intervals:
    """A Gaussian for each row."""
    fitted, held, fitted_y, held_y = _parts(x, y)
    model = CatBoostRegressor(
        loss_function="RMSEWithUncertainty",
        learning_rate=0.06,
        max_ctr_complexity=1,
        early_stopping_rounds=50,
        cat_features=list(x.select_dtypes("category")),
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )
    model.fit(fitted, fitted_y, eval_set=(held, held_y))
    means, variances = model.predict(_with_calendar(new)).T
    return means, *norm.interval(0.9, means, np.sqrt(variances))


def lightgbm(x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> Intervals:
    """Conformalised quantile regression."""
    fitted, held, fitted_y, held_y = _parts(x, y)
    shape = {"num_leaves": 15, "min_child_samples": 20 if len(fitted_y) > 400 else 5}
    models = [
        LGBMRegressor(n_estimators=600, learning_rate=0.05, n_jobs=1, verbose=-1, **shape, **loss)
        for loss in ({}, *({"objective": "quantile", "alpha": level} for level in (0.05, 0.95)))
    ]
    for model in models:
        stop = early_stopping(30, verbose=False)
        model.fit(fitted, fitted_y, eval_set=[(held, held_y)], callbacks=[stop])
    _, lower, upper = (model.predict(held) for model in models)
    excesses = np.sort(np.maximum(lower - held_y, held_y - upper))
    margin = excesses[min(math.ceil(0.9 * (len(held_y) + 1)), len(held_y)) - 1]
    means, lower, upper = (model.predict(_with_calendar(new)) for model in models)
    return means, lower - margin, upper + margin
