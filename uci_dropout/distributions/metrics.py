"""What is kept of each test row's prediction, and the metrics that follow from it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from uci_dropout.distributions.contract import Distribution, Unavailable

LEVELS = (0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975)
INTERVALS = {50: (2, 4), 90: (1, 5), 95: (0, 6)}  # coverage in percent: its ends within LEVELS

Rows = dict[str, np.ndarray]


@dataclass(frozen=True)
class Metric:
    label: str
    needs: str  # the array of `describe_rows` that it follows from
    score: Callable[[np.ndarray, np.ndarray], float]  # of that array and the targets
    cost: Callable[[np.ndarray], np.ndarray] = np.positive  # of scores: lower is better


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _rmse(predictions: np.ndarray, y: np.ndarray) -> float:
    return rms(predictions - y)


def _average(values: np.ndarray, y: np.ndarray) -> float:
    return float(values.mean())


def _coverage(percent: int, quantiles: np.ndarray, y: np.ndarray) -> float:
    lower, upper = quantiles[:, INTERVALS[percent]].T
    return float(((lower <= y) & (y <= upper)).mean())


def _width(percent: int, quantiles: np.ndarray, y: np.ndarray) -> float:
    lower, upper = quantiles[:, INTERVALS[percent]].T
    return float((upper - lower).mean())


def _off_nominal(percent: int, coverages: np.ndarray) -> np.ndarray:
    return np.abs(coverages - percent / 100)


def _calibration_error(cdf: np.ndarray, y: np.ndarray) -> float:
    nominal, observed = calibration_curve(cdf)
    return float(np.abs(observed - nominal).mean())


METRICS = {
    "rmse": Metric("RMSE", "mean", _rmse),
    "ll": Metric("log-likelihood", "log_density", _average, np.negative),
    "mae": Metric("MAE", "mean", lambda mean, y: float(np.abs(mean - y).mean())),
    "crps": Metric("CRPS", "crps", _average),
    **{
        f"coverage{p}": Metric(
            f"{p}% coverage", "quantiles", partial(_coverage, p), partial(_off_nominal, p)
        )
        for p in INTERVALS
    },
    **{f"width{p}": Metric(f"{p}% width", "quantiles", partial(_width, p)) for p in INTERVALS},
    "calibration": Metric("calibration error", "cdf", _calibration_error),
}
# Only the reference's result files show this one.
_STORED = METRICS | {"one_pass_rmse": Metric("one pass's RMSE", "one_pass", _rmse)}


def describe_rows(
    blocks: Iterable[Distribution],
    y: np.ndarray,
    random: np.random.Generator,
    *,
    brief: bool = False,
) -> Rows:
    """Each row's prediction against its target. `brief` keeps only what a search needs."""
    described = [_describe(*pair, random, brief) for pair in _with_targets(blocks, y)]
    return {name: np.concatenate([rows[name] for rows in described]) for name in described[0]}


def _describe(block: Distribution, y: np.ndarray, random: np.random.Generator, brief: bool) -> Rows:
    wanted: dict[str, Callable[[], np.ndarray]] = {
        "mean": block.mean,
        "log_density": partial(block.log_density, y),
        "one_pass": partial(block.one_pass, random),
    }
    if not brief:
        wanted |= {
            "model_std": block.model_std,
            "noise_std": block.noise_std,
            "cdf": partial(block.cdf, y),
            "crps": partial(block.crps, y),
            "quantiles": partial(block.quantiles, LEVELS),
        }
    rows = {"target": y}
    for name, compute in wanted.items():
        with suppress(Unavailable):
            rows[name] = compute()
    return rows


def _with_targets(
    blocks: Iterable[Distribution], y: np.ndarray
) -> Iterator[tuple[Distribution, np.ndarray]]:
    first = 0
    for block in blocks:
        yield block, y[first : first + len(block)]
        first += len(block)


def scores(rows: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Every metric that these rows can give."""
    return {
        name: metric.score(rows[metric.needs], rows["target"])
        for name, metric in _STORED.items()
        if metric.needs in rows
    }


def calibration_curve(cdf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels 1% to 99%, and the share of targets at or below each level's quantile."""
    nominal = np.arange(1, 100) / 100
    return nominal, np.searchsorted(np.sort(cdf), nominal, side="right") / len(cdf)


def mean_and_error(values: Iterable[float]) -> tuple[float, float]:
    """Across splits, with the reference's standard error: population deviation / sqrt(splits)."""
    array = np.array(list(values), float)
    return float(array.mean()), float(array.std() / np.sqrt(len(array)))
