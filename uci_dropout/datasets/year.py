"""YearPredictionMSD's file, which comes from the UCI repository and not from the reference."""

import logging
import os
import tempfile
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from uci_dropout.datasets.catalogue import Entry
from uci_dropout.datasets.sources import cached_path, locate
from uci_dropout.errors import InputError

log = logging.getLogger(__name__)

UCI_URL, ARCHIVE = "https://archive.ics.uci.edu/static/public/203", "yearpredictionmsd.zip"


def read_year(entry: Entry, data_dir: str | Path | None) -> tuple[np.ndarray, np.ndarray]:
    """The features and the target. The archive has come in two forms, so its text is checked."""
    import pooch

    kind, path = locate(entry, data_dir) or (None, cached_path(entry))
    if not kind or pooch.file_hash(path) != entry.sha256:
        if kind == "offline copy":
            raise InputError(f"{path} differs from the UCI repository's {entry.file}")
        _download(entry, path)
    table = np.loadtxt(path, delimiter=",")
    return table[:, 1:], table[:, 0]


def _download(entry: Entry, target: Path) -> None:
    import pooch

    url = f"{os.environ.get('UCI_DROPOUT_URL', UCI_URL).rstrip('/')}/{ARCHIVE}"
    log.info("Downloading %s from %s", entry.name, url)
    advice = f"unzip {entry.file} from {url} to {target}"
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        archive = Path(folder, ARCHIVE)
        try:
            pooch.HTTPDownloader(progressbar=True)(url, archive, None)
            with ZipFile(archive) as zipped:
                text = Path(zipped.extract(entry.file, folder))
        except (OSError, BadZipFile, KeyError, zlib.error) as error:
            cause = type(error).__name__
            raise InputError(f"could not download {entry.name} ({cause}): {advice}") from error
        if pooch.file_hash(text) != entry.sha256:
            raise InputError(f"could not download {entry.name} (its checksum is wrong): {advice}")
        text.replace(target)
