"""The catalogue, the splits, downloads from a loopback server, and users' folders."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, make_folder

from uci_dropout import InputError, load_dataset
from uci_dropout._base import digests
from uci_dropout.datasets.catalogue import CATALOGUE
from uci_dropout.datasets.folder import read_folder
from uci_dropout.datasets.splits import digest_splits, make_splits


def test_the_splits_never_change():
    splits = tuple(
        split for entry in CATALOGUE.values() for split in make_splits(entry.shape[0], entry.splits)
    )
    assert digest_splits(splits) == "95ef1f52987f5e68"


@pytest.mark.parametrize("entry", CATALOGUE.values(), ids=CATALOGUE)
def test_the_catalogue_equals_the_references_files(entry, reference):
    ours, theirs = load_dataset(entry.folder, reference), read_folder(reference / entry.folder)
    for name in ("x", "y", "splits", "taus", "dropouts", "units", "base_epochs"):
        np.testing.assert_equal(getattr(ours, name), getattr(theirs, name))
    assert (
        hashlib.sha256((reference / entry.folder / "data/data.txt").read_bytes()).hexdigest()
        == entry.sha256
    )
    assert load_dataset(reference / entry.folder).name == entry.name


def test_two_datasets_ship(command):
    assert load_dataset("bostonHousing").x.shape == (506, 13)
    assert load_dataset("Concrete").y[0] == 79.99
    lines = command("datasets").out.splitlines()
    assert sum(line.endswith("shipped") for line in lines) == 2
    assert sum(line.endswith("not fetched") for line in lines) == 8


@pytest.fixture
def mirror(served, monkeypatch):
    """A loopback server with a made-up yacht, which the catalogue then expects."""
    file = served / "yacht/data/data.txt"
    file.parent.mkdir(parents=True)
    table = np.random.default_rng(0).normal(size=(308, 7))
    np.savetxt(file, table)
    sums = {
        "sha256": hashlib.sha256(file.read_bytes()).hexdigest(),
        "data_digest": digests.of_arrays([table[:, :6], table[:, 6]]),
    }
    monkeypatch.setattr(
        "uci_dropout.datasets.catalogue._ENTRIES", (replace(CATALOGUE["yacht"], **sums),)
    )
    return file


def test_a_download_happens_once_and_a_damaged_one_is_replaced(mirror, command):
    assert "downloaded" in command("datasets", "--fetch", "yacht").out
    cached = Path("cache/yacht/data/data.txt")
    cached.write_text("1 2 3")
    first = load_dataset("yacht")
    mirror.unlink()
    np.testing.assert_array_equal(load_dataset("yacht").y, first.y)


@pytest.mark.parametrize("fault", ["tampered", "missing", "unreachable"])
def test_a_failed_download_says_what_to_fetch_and_where_to_put_it(
    mirror, refused, monkeypatch, fault
):
    mirror.write_text("1 2 3") if fault == "tampered" else mirror.unlink()
    if fault == "unreachable":
        monkeypatch.setenv("UCI_DROPOUT_URL", "http://127.0.0.1:9")
    line = refused("--dir", "yacht")
    assert "save http://127.0.0.1:" in line
    assert str(Path("cache/yacht/data/data.txt").resolve()) in line
    assert ("checksum" in line) == (fault == "tampered")
    assert not Path("cache/yacht/data/data.txt").exists()


def test_an_offline_copy_is_checked_by_value_and_stops_downloads(mirror, refused, monkeypatch):
    mirror.write_bytes(b"\xef\xbb\xbf" + mirror.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setenv("UCI_DROPOUT_DATA", "mirror")
    assert len(load_dataset("yacht").y) == 308
    mirror.write_text("\n".join(reversed(mirror.read_text("utf-8-sig").splitlines())))
    assert "differs from the reference" in refused("--dir", "yacht")
    Path("empty").mkdir()
    assert "the offline copy has no yacht" in refused("--dir", "yacht", "--data-dir", "empty")


def test_a_folders_index_and_settings_files_are_honoured(tmp_path, command):
    indices = {
        "index_train_0": np.arange(10, 50),
        "index_test_0": [3, 1],
        "index_features": [3, 1],
        "index_target": [0],
    }
    folder = make_folder(
        tmp_path / "mine", n_splits=[1], n_epochs=[7], n_hidden=[9], dropout_rates=[0.2], **indices
    )
    table, dataset = np.loadtxt(folder / "data/data.txt"), load_dataset(folder)
    np.testing.assert_array_equal(np.c_[dataset.x, dataset.y], table[:, [3, 1, 0]])
    assert dataset.splits[0].test.tolist() == [3, 1]
    found = command("--dir", folder, *QUICK, "--json").json
    assert (
        found["settings"].items()
        >= {"epochs": 7, "units": 9, "dropout": [0.2], "tau": [1, 4]}.items()
    )
    assert "published_mean" not in found["rmse"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"data": None}, "no data/data.txt"),
        ({"data": [[1, np.nan]] * 30}, "line 1: nan is not a finite"),
        ({"data": [[1, 2]] * 4}, "needs 5 training rows"),
        ({"index_target": [4]}, "from 0 to 3"),
        ({"index_features": [0, 3]}, "includes the target"),
        ({"index_train_0": range(50)}, "index_test_0.txt is missing"),
        ({"n_splits": [1], "index_train_0": range(50), "index_test_0": [49, 50]}, "row 49 in both"),
        (
            {"n_splits": [1], "index_train_0": range(50), "index_test_0": [-1]},
            "-1 is not a whole number",
        ),
        ({"tau_values": [0]}, "above 0"),
        ({"n_epochs": [2.5]}, "whole number"),
    ],
)
def test_a_broken_folder_is_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_dataset(make_folder(tmp_path / "mine", **files))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1 2\n3 4 5\n", "line 2: 3 values"),
        (b"a b\n1 2\n", "no header"),
        (b"1,5 2\n", "decimal points"),
        ("1 2".encode("utf-16"), "UTF-8"),
        (b"\n", "empty"),
    ],
)
def test_a_broken_data_file_is_named(tmp_path, content, message):
    (make_folder(tmp_path / "mine") / "data/data.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "mine")
