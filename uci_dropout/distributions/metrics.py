"""What is kept of each test row's prediction, and the metrics that follow from it."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from uci_dropout.distributions.mixture import Mixture

LEVELS = (0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975)
INTERVALS = {50: (2, 4), 90: (1, 5), 95: (0, 6)}  # coverage in percent: its ends within LEVELS

LABELS = {
    "rmse": "RMSE",
    "ll": "log-likelihood",
    "mae": "MAE",
    "crps": "CRPS",
    **{f"coverage{percent}": f"{percent}% coverage" for percent in INTERVALS},
    **{f"width{percent}": f"{percent}% width" for percent in INTERVALS},
    "calibration": "calibration error",
}

Rows = dict[str, np.ndarray]


def describe_rows(
    blocks: Iterable[Mixture], y: np.ndarray, random: np.random.Generator, *, brief: bool = False
) -> Rows:
    """Each row's prediction against its target. `brief` keeps only what a search needs."""
    described = []
    for mixture, target in _with_targets(blocks, y):
        # A pass of its own for each row, as the reference's "standard" prediction has.
        passes = random.integers(mixture.means.shape[1], size=len(target))
        rows = {
            "target": target,
            "mean": mixture.mean(),
            "log_density": mixture.log_density(target),
            "one_pass": mixture.component_means(passes),
        }
        if not brief:
            rows["model_std"], rows["noise_std"] = mixture.model_std(), mixture.noise_std()
            rows["cdf"], rows["crps"] = mixture.cdf(target), mixture.crps(target)
            rows["quantiles"] = mixture.quantiles(LEVELS)
        described.append(rows)
    return {name: np.concatenate([rows[name] for rows in described]) for name in described[0]}


def _with_targets(blocks: Iterable[Mixture], y: np.ndarray) -> Iterator[tuple[Mixture, np.ndarray]]:
    first = 0
    for mixture in blocks:
        yield mixture, y[first : first + len(mixture)]
        first += len(mixture)


def brief_scores(rows: Mapping[str, np.ndarray]) -> dict[str, float]:
    return {
        "rmse": rms(rows["mean"] - rows["target"]),
        "ll": float(rows["log_density"].mean()),
        "one_pass_rmse": rms(rows["one_pass"] - rows["target"]),
    }


def scores(rows: Mapping[str, np.ndarray]) -> dict[str, float]:
    y = rows["target"]
    found = brief_scores(rows)
    found["mae"] = float(np.abs(rows["mean"] - y).mean())
    found["crps"] = float(rows["crps"].mean())
    for percent, ends in INTERVALS.items():
        lower, upper = rows["quantiles"][:, ends].T
        found[f"coverage{percent}"] = float(((lower <= y) & (y <= upper)).mean())
        found[f"width{percent}"] = float((upper - lower).mean())
    nominal, observed = calibration_curve(rows["cdf"])
    found["calibration"] = float(np.abs(observed - nominal).mean())
    return found


def calibration_curve(cdf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels 1% to 99%, and the share of targets at or below each level's quantile."""
    nominal = np.arange(1, 100) / 100
    return nominal, np.searchsorted(np.sort(cdf), nominal, side="right") / len(cdf)


def mean_and_error(values: Iterable[float]) -> tuple[float, float]:
    """Across splits, with the reference's standard error: population deviation / sqrt(splits)."""
    array = np.array(list(values), float)
    return float(array.mean()), float(array.std() / np.sqrt(len(array)))


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
