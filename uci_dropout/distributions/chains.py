"""Whether Markov chains agree, and how much they know: Vehtari et al. 2021, on normal scores."""

import numpy as np

CELLS_AT_ONCE = 2**21


def diagnose(draws: np.ndarray) -> dict[str, np.ndarray]:
    """From quantities x chains x draws: each quantity's split R-hat and effective sample size."""
    parts = np.array_split(draws, -(-draws.size // CELLS_AT_ONCE))
    rhat, ess = np.hstack([_diagnose(_normal_scores(_halved(part))) for part in parts])
    return {"rhat": rhat, "ess": ess}


def _halved(draws: np.ndarray) -> np.ndarray:
    """A chain that drifts then disagrees with itself."""
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri
    from scipy.stats import rankdata

    ranks = rankdata(draws.reshape(len(draws), -1), axis=1)
    return ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(draws.shape)


def _diagnose(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, chains, length = draws.shape
    spectrum = np.fft.rfft(draws - draws.mean(2, keepdims=True), 2 * length)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2)[..., :length].mean(1) / length
    within = np.maximum(covariances[:, :1] * length / (length - 1), 1e-12)  # chains can be stuck
    pooled = within * (length - 1) / length + draws.mean(2).var(1, ddof=1, keepdims=True)
    correlations = 1 - (within - covariances) / pooled
    correlations[:, 0] = 1
    # Geyer's rule: the sums of neighbouring pairs, while they are positive, made to fall.
    pairs = correlations[:, : length // 2 * 2].reshape(len(draws), -1, 2).sum(2)
    time = 2 * np.minimum.accumulate(pairs.clip(min=0), axis=1).sum(1) - 1
    total = chains * length
    return np.sqrt(pooled / within)[:, 0], total / np.maximum(time, 1 / np.log10(total))
