"""What is stored for a finished split."""

import numpy as np

from uci_dropout._usercode.loading import plain
from uci_dropout.distributions import metrics
from uci_dropout.protocol.plan import Plan
from uci_dropout.search.selection import SearchResult
from uci_dropout.search.space import Choice, Trial
from uci_dropout.store import Record

POINTS = 100  # of each loss curve


def split_record(
    plan: Plan, split: int, result: SearchResult, rows: metrics.Rows | None
) -> tuple[Record, dict[str, np.ndarray]]:
    train, test = plan.dataset.splits[split]
    record = {
        "split": split,
        "diverged": rows is None,
        "scores": metrics.scores(rows) if rows else {},
        "chosen": _plain(result.chosen),
        "edges": list(result.edges),
        "trials": list(map(_trial_record, result.trials)),
        "fits": result.fits,
        "train_rows": len(train),
        "test_rows": len(test),
    }
    epochs, losses = _thin(result.losses)
    thinned = [_thin(trial.losses) for trial in result.trials if len(trial.losses)]
    curves = np.reshape(thinned, (-1, 2, POINTS))
    arrays = {"row": test, **(rows or {}), "epoch": epochs, "loss": losses}
    return record, arrays | {"trial_epoch": curves[:, 0], "trial_loss": curves[:, 1]}


def _trial_record(trial: Trial) -> Record:
    finite = {name: score for name, score in trial.scores.items() if np.isfinite(score)}
    return {"choice": _plain(trial.choice), "diverged": not trial.scores, **finite}


def _plain(choice: Choice) -> Record:
    return {name: plain(value) for name, value in choice.items()}


def _thin(losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Epochs spaced on a log scale, so repeating at first, and the mean loss since the last."""
    if not len(losses):
        return losses, losses
    spaced = np.geomspace(1, len(losses), POINTS).round()
    ends, repeats = np.unique(spaced.astype(int), return_inverse=True)
    starts = np.r_[0, ends[:-1]]
    return spaced, (np.add.reduceat(losses, starts) / (ends - starts))[repeats]
