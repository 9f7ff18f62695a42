"""Gap splits, and Year's one split from a loopback server."""

import hashlib
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, make_folder
from hypothesis import given
from hypothesis import strategies as st

from uci_dropout import Dataset, InputError, benchmark, load_dataset
from uci_dropout.datasets import catalogue

PUBLISHED = {  # digests of Foong et al.'s test rows
    "boston": "eeb71ec99e1e45de",
    "concrete": "95919c921b510ea9",
    "energy": "680656bebaae2389",
    "kin8nm": "2a21501ca5f0a4bc",
    "naval": "5f18845bb377485d",
    "power": "65cb76c31c120807",
    "protein": "bdb48b643479ccfe",
    "wine": "9cef4b5d16cfe34e",
    "yacht": "41768620b2fa6895",
}


@pytest.mark.oldest
@pytest.mark.parametrize("name", PUBLISHED)
def test_the_nine_get_the_published_gaps(name, request):
    copy = None if name in ("boston", "concrete") else request.getfixturevalue("reference")
    dataset = load_dataset(name, copy, split_family="gap")
    rows = b"".join(split.test.astype("<i4").tobytes() for split in dataset.splits)
    assert hashlib.sha256(rows).hexdigest()[:16] == PUBLISHED[name]
    again = load_dataset(load_dataset(name, copy), split_family="gap")
    assert (again.name, again.split_digest) == (name, dataset.split_digest)


@given(st.integers(12, 200), st.integers(2, 50), st.integers(0, 99))
def test_a_gap_is_the_middle_third_of_the_known_cells(rows, values, seed):
    random = np.random.default_rng(seed)
    x = random.integers(values, size=(rows, 2)).astype(float)
    x[: seed % 4, 1] = np.nan
    dataset = Dataset("mine", x, random.normal(size=rows), split_family="gap")
    for column, (train, test) in zip(x.T, dataset.splits, strict=True):
        known = np.sort(column[~np.isnan(column)])
        middle, half = len(known) // 2, round(len(known) / 6)
        np.testing.assert_array_equal(np.sort(column[test]), known[middle - half : middle + half])
        assert sorted([*train, *test]) == list(range(rows))


def test_validation_rows_come_from_both_sides_of_the_gap():
    x = np.arange(600.0)[:, None]
    ((train, _),) = Dataset("sorted", x, x[:, 0], split_family="gap").splits
    assert np.mean(train[-80:] < 300) == pytest.approx(0.5, abs=0.15)


def test_a_table_gets_its_gaps_from_its_numeric_columns():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(60, 3)), columns=["a", "b", "y"])
    table.insert(0, "town", random.choice(["Ely", "Rye", "Wem"], 60))
    table.to_csv("mine.csv", index=False)
    splits = load_dataset("mine.csv", target="y", split_family="gap").splits
    assert [set(test) for _, test in splits] == [set(table[name].argsort()[20:40]) for name in "ab"]
    with pytest.raises(InputError, match="need a column of numbers"):
        load_dataset("mine.csv", target="y", ignore=["a", "b"], split_family="gap")
    with pytest.raises(InputError, match="features decide how many"):
        Dataset("mine", table[["a"]], table.y, 5, split_family="gap")


def test_gap_runs_are_named_stored_and_shown_apart(command, refused, tmp_path):
    words = "--dir", make_folder(tmp_path / "mine"), *QUICK
    gap = *words, "--split-family", "gap"
    command(*words, "--name", "plain")
    assert "plain has standard splits" in refused(*gap, "--name", "plain")
    found = command(*gap, "--json").json
    lls = [split["ll"] for split in found["splits"]]
    assert found["experiment"].endswith("-gap")
    assert (found["ll"]["median"], found["ll"]["worst"]) == (np.median(lls), min(lls))
    assert found["rmse"]["worst"] == max(split["rmse"] for split in found["splits"])
    assert "worst split" in command(*gap, "--lr", "0.01", "--name", "faster").out

    text = command("report", "plain", "faster").out
    assert text.count("RMSE ↓") == 2
    assert "mean (median, worst split)" in text
    pair = found["experiment"], "faster"
    (row,) = command("compare", *pair, "--metrics", "ll", "--format", "json").json
    assert (row["p"], row["wins"] + row["losses"]) == (None, 3)
    assert "Holm" not in command("compare", *pair).out
    assert "different splits" in refused("compare", "plain", "faster")


def test_no_published_figure_stands_beside_gap_splits():
    frame = benchmark("boston", split_family="gap", search="paper", epochx=1, samples=20)
    assert len(frame) == 13
    assert "published_mean" not in frame.attrs["summary"]["boston"]["ll"]


@pytest.fixture
def year(served, monkeypatch):
    """A small file of Year's form, zipped on a loopback server, as the catalogue then expects."""
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 90)).round(5)
    table = np.c_[(1998 + 9 * x[:, 0]).round(), x]
    text = "".join(f"{row[0]:.0f},{','.join(map(str, row[1:]))}\n" for row in table).encode()
    archive = served / "yearpredictionmsd.zip"
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("YearPredictionMSD.txt", text)
    small = {"shape": (300, 90), "official_training_rows": 270}
    entry = replace(catalogue.YEAR, sha256=hashlib.sha256(text).hexdigest(), **small)
    monkeypatch.setattr(catalogue, "YEAR", entry)
    return archive, table


def test_year_downloads_once_and_has_one_split_with_no_error(year, command):
    archive, table = year
    words = "--dir", "year", "--search", "paper", "--epochx", "10", "--samples", "50"
    ran = command(*words)
    assert "100%" in ran.err
    assert "1 split, 1 fit" in ran.out
    assert "8.849" in ran.out
    assert "-3.588" in ran.out
    assert "±" not in ran.out + command("report", "paper-epochx10-samples50").out
    archive.unlink()
    found = command(*words, "--json").json
    assert (found["ll"]["se"], found["ll"]["verdict"]) == (None, None)
    recorded = [
        found["settings"][name] for name in ("units", "epochs", "lengthscale", "unit_free_prior")
    ]
    assert recorded == [100, 400, 1e-4, False]
    dataset = load_dataset("YearPredictionMSD")
    np.testing.assert_array_equal(np.c_[dataset.y, dataset.x], table)
    np.testing.assert_equal(dataset.splits, [(np.arange(270), np.arange(270, 300))])


@pytest.mark.parametrize("fault", ["tampered", "cut", "missing"])
def test_a_bad_download_of_year_leaves_nothing(year, fault):
    archive, _ = year
    if fault == "tampered":
        with zipfile.ZipFile(archive, "w") as zipped:
            zipped.writestr("YearPredictionMSD.txt", "2001,1,2\n")
    elif fault == "cut":
        archive.write_bytes(archive.read_bytes()[:1000])
    else:
        archive.unlink()
    with pytest.raises(InputError, match="could not download year"):
        load_dataset("year")
    assert not [path for path in Path("cache").rglob("*") if path.is_file()]
