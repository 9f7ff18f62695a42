"""The eight result files of the reference code, which people's scripts parse."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from uci_dropout._base.files import replacing
from uci_dropout.datasets.catalogue import CATALOGUE
from uci_dropout.errors import InputError
from uci_dropout.report.published import REFERENCE_FILES, reference_name
from uci_dropout.report.result import Result, by_experiment

LOG_LABELS = {"one_pass_rmse": "errors", "rmse": "MC errors", "ll": "lls"}


def write_reference_files(results: Sequence[Result], output: Path) -> list[Path]:
    if len(names := by_experiment(results)) > 1:
        raise InputError(f"these files hold one experiment; name one of {', '.join(names)}")
    files = {output / path: text for result in results for path, text in _files(result).items()}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(text.encode())
    if note := results[0].note:
        logging.getLogger(__name__).info("%s %s.", results[0].name, note)
    return list(files)


def _files(result: Result) -> dict[Path, str]:
    """Each file's text, by its path within the reference's UCI_Datasets."""
    if not {"dropout", "tau", "hidden"} <= result.settings.keys():
        raise InputError(f"these files record a dropout rate and a tau, which {result.name} lacks")
    if {"epochx", "hidden"} & {*result.description["searched"]}:
        raise InputError(
            f"these files are named by one epochx and depth; {result.name} has several"
        )
    if result.runs[1:]:
        raise InputError(f"these files hold one seed, and {result.name} pools several")
    if not result.complete:
        unfinished = f"{result.name} has not finished {result.dataset}"
        raise InputError(f"{unfinished}, and these files cannot mark that")
    records = result.records.values()
    trials = [trial for record in records for trial in record["trials"]]
    lines: dict[str, Iterable[object]] = {
        "test_tau": [record["chosen"].get("tau", np.nan) for record in records],
        "log": [_log_line(label, result.values(metric)) for metric, label in LOG_LABELS.items()],
    }
    for metric, kind in REFERENCE_FILES.items():
        lines[f"test_{kind}"] = result.values(metric).tolist()
        lines[f"validation_{kind}"] = [
            f"Dropout_Rate: {trial['choice']['dropout']} Tau: {trial['choice']['tau']} :: "
            f"{trial.get(metric, np.nan)}"
            for trial in trials
        ]
    folder = CATALOGUE[result.dataset].folder if result.published_column else result.dataset
    name = partial(reference_name, epochx=result.epochx, hidden=result.settings["hidden"])
    return {
        Path(folder, "results", name(kind)): "".join(f"{line}\n" for line in content)
        for kind, content in lines.items()
    }


def _log_line(label: str, values: np.ndarray) -> str:
    median, low, high = np.percentile(values, [50, 25, 75])
    spread = f"{values.std():f} (stddev) +- {values.std() / np.sqrt(len(values)):f} (std error)"
    return f"{label} {values.mean():f} +- {spread}, median {median:f} 25p {low:f} 75p {high:f} "
