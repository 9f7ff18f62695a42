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
    arrow: str = "↓"  # towards better scores


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _rmse(predictions: np.ndarray, y: np.ndarray) -> float:
    return rms(predictions - y)


def _average(values: np.ndarray, y: np.ndarray) -> float:
    return float(values.mean())


def _median(values: np.ndarray, y: np.ndarray) -> float:
    return float(np.median(values))


def _coverage(percent: int, quantiles: np.ndarray, y: np.ndarray) -> float:
    lower, upper = quantiles[:, INTERVALS[percent]].T
    return (
        float(((lower <= y) & (y <= upper)).mean()) if np.isfinite(upper - lower).all() else np.nan
    )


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
    "ll": Metric("log-likelihood", "log_density", _average, np.negative, "↑"),
    "nll": Metric("NLL", "log_density", lambda densities, y: -float(densities.mean())),
    "mae": Metric("MAE", "mean", lambda mean, y: float(np.abs(mean - y).mean())),
    "crps": Metric("CRPS", "crps", _average),
    **{
        f"coverage{p}": Metric(
            f"{p}% coverage",
            "quantiles",
            partial(_coverage, p),
            partial(_off_nominal, p),
            f"→ {p / 100}",
        )
        for p in INTERVALS
    },
    **{f"width{p}": Metric(f"{p}% width", "quantiles", partial(_width, p)) for p in INTERVALS},
    "calibration": Metric("calibration error", "cdf", _calibration_error),
}
TRACKED = ("rmse", "ll")  # during training
_STORED = METRICS | {
    "one_pass_rmse": Metric("one pass's RMSE", "one_pass", _rmse),  # for the reference's files
    "pinball": Metric("pinball loss", "pinball", _average),  # for a search with nothing better
    "rhat": Metric("R-hat", "rhat", _median),  # of Markov chains' predictions
    "ess": Metric("effective samples", "ess", _median),
}


def describe_rows(
    blocks: Iterable[Distribution],
    y: np.ndarray,
    random: np.random.Generator,
    *,
    brief: bool = False,
) -> Rows:
    """Each row's prediction against its target. `brief` keeps only what a search needs."""
    described = [_describe(*pair, random, brief) for pair in _with_targets(blocks, y)]
    shared = [name for name in described[0] if all(name in rows for rows in described)]
    return {name: np.concatenate([rows[name] for rows in described]) for name in shared}


def _describe(block: Distribution, y: np.ndarray, random: np.random.Generator, brief: bool) -> Rows:
    rows = {"target": y}

    def add(**computations: Callable[[], np.ndarray]) -> None:
        for name, compute in computations.items():
            with suppress(Unavailable):
                rows[name] = compute()

    add(mean=block.mean, log_density=partial(block.log_density, y), noise_std=block.noise_std)
    add(one_pass=partial(block.one_pass, random))
    if not brief or "log_density" not in rows:
        add(model_std=block.model_std, cdf=partial(block.cdf, y), crps=partial(block.crps, y))
        add(quantiles=partial(block.quantiles, LEVELS), pinball=partial(block.pinball, y))
    return rows


def are_finite(rows: Rows) -> bool:
    """It is no fault that a level has no quantile in any row, or that a target is ruled out."""
    if "log_density" in rows:
        rows = rows | {"log_density": np.maximum(rows["log_density"], 0)}
    if "quantiles" in rows:
        rows = rows | {"quantiles": rows["quantiles"][:, ~np.isnan(rows["quantiles"]).all(0)]}
    return all(np.isfinite(values).all() for values in rows.values())


def _with_targets(
    blocks: Iterable[Distribution], y: np.ndarray
) -> Iterator[tuple[Distribution, np.ndarray]]:
    first = 0
    for block in blocks:
        yield block, y[first : first + len(block)]
        first += len(block)


def scores(rows: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Every metric that these rows can give."""
    possible = {name: metric for name, metric in _STORED.items() if metric.needs in rows}
    found = {name: each.score(rows[each.needs], rows["target"]) for name, each in possible.items()}
    return {name: score for name, score in found.items() if not np.isnan(score)}


def calibration_curve(cdf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels 1% to 99%, and the share of targets at or below each level's quantile."""
    nominal = np.arange(1, 100) / 100
    return nominal, np.searchsorted(np.sort(cdf), nominal, side="right") / len(cdf)


def mean_and_error(values: Iterable[float]) -> tuple[float, float]:
    """Across splits, with the reference's standard error: population deviation / sqrt(splits).

    One split has none.
    """
    array = np.array(list(values), float)
    with np.errstate(invalid="ignore"):
        error = array.std() / np.sqrt(len(array)) if len(array) > 1 else np.nan
        return float(array.mean()), float(error)
