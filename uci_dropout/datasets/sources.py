"""Where a catalogued dataset's file is: in an offline copy, in the package, or downloaded."""

import logging
import os
from pathlib import Path

import platformdirs

from uci_dropout._base.files import SHIPPED
from uci_dropout.datasets.catalogue import Entry
from uci_dropout.errors import InputError

log = logging.getLogger(__name__)

REFERENCE_URL = (
    "https://raw.githubusercontent.com/yaringal/DropoutUncertaintyExps/"
    "6eb4497628d12b0f300f4b4f6bdc386bebad565c/UCI_Datasets"
)


def offline_copy(data_dir: str | Path | None) -> Path | None:
    named = data_dir or os.environ.get("UCI_DROPOUT_DATA")
    if not named:
        return None
    folder = Path(named).expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder}, named by --data-dir or UCI_DROPOUT_DATA, is not a folder")
    return folder


def locate(entry: Entry, data_dir: str | Path | None) -> tuple[str, Path] | None:
    """Which kind of copy is at hand, and its file. None if it would need a download."""
    offline = offline_copy(data_dir)
    places = {
        "offline copy": offline and offline / _relative(entry),
        "shipped": SHIPPED / f"{entry.name}.csv",
        "downloaded": cached_path(entry),
    }
    return next(((kind, path) for kind, path in places.items() if path and path.is_file()), None)


def fetch(entry: Entry, data_dir: str | Path | None) -> Path:
    found = locate(entry, data_dir)
    if found and found[0] != "downloaded":
        return found[1]
    url = f"{os.environ.get('UCI_DROPOUT_URL', REFERENCE_URL).rstrip('/')}/{_relative(entry)}"
    if not found and (offline := offline_copy(data_dir)):
        raise InputError(
            f"the offline copy has no {entry.name}: save {url} as {offline / _relative(entry)}"
        )
    return _download(entry, url, announce=not found)


def _download(entry: Entry, url: str, announce: bool) -> Path:
    """pooch checks a file that is already there, and fetches it again if it is damaged."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    target = cached_path(entry)
    if announce:
        log.info("Downloading %s from %s", entry.name, url)
    try:
        return Path(pooch.retrieve(url, f"sha256:{entry.sha256}", target.name, target.parent))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
        raise InputError(
            f"could not download {entry.name} ({cause}): save {url} as {target}, "
            "or name a copy of the reference's UCI_Datasets folder with --data-dir"
        ) from error


def _relative(entry: Entry) -> str:
    return f"{entry.folder}/data/{entry.file}"


def cached_path(entry: Entry) -> Path:
    cache = os.environ.get("UCI_DROPOUT_CACHE") or platformdirs.user_cache_dir("uci_dropout")
    return Path(cache) / _relative(entry)
