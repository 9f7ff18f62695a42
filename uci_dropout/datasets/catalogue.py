"""Facts about the nine datasets and Year, as Gal & Ghahramani's reference code uses them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from uci_dropout.datasets.dataset import Dataset
from uci_dropout.datasets.splits import STANDARD, Split, make_splits


class Recorded(NamedTuple):
    """The settings that the Bayesian optimisation of 2016 ended with."""

    dropout: float
    lengthscale: float
    tau: float


@dataclass(frozen=True)
class Entry:
    name: str
    folder: str
    shape: tuple[int, int]  # rows, features; the target is the next column
    taus: tuple[float, ...] | None
    recorded: Recorded
    data_digest: str | None  # of the values, however a file spells them
    sha256: str  # of the file
    units: int = 50
    base_epochs: int = 40
    splits: int = 20
    file: str = "data.txt"
    official_training_rows: int | None = None  # the first ones, if that is its one split

    def dataset(self, x: np.ndarray, y: np.ndarray, split_family: str = STANDARD) -> Dataset:
        splits = self._standard_splits() if split_family == STANDARD else None
        settings: dict[str, Any] = {"units": self.units, "base_epochs": self.base_epochs}
        return Dataset(self.name, x, y, splits, self.taus, **settings, split_family=split_family)

    def _standard_splits(self) -> tuple[Split, ...]:
        if self.official_training_rows:
            return (Split(*np.split(np.arange(self.shape[0]), [self.official_training_rows])),)
        return make_splits(self.shape[0], self.splits)

    def has_the_rows_of(self, dataset: Dataset) -> bool:
        if self.data_digest:
            return self.data_digest == dataset.data_digest
        return (self.name, self.shape) == (dataset.name, dataset.x.shape)


_ENTRIES = (
    Entry(
        name="boston",
        folder="bostonHousing",
        shape=(506, 13),
        taus=(0.1, 0.15, 0.2),
        recorded=Recorded(dropout=0.05, lengthscale=0.01, tau=0.1597),
        data_digest="8bfb9ae4f3a253de",
        sha256="baadf72995725d76efe787b664e1f083388c79ba21ef9a7990d87f774184735a",
    ),
    Entry(
        name="concrete",
        folder="concrete",
        shape=(1030, 8),
        taus=(0.025, 0.05, 0.075),
        recorded=Recorded(dropout=0.01, lengthscale=0.01, tau=0.05573),
        data_digest="f7dd6ef2101b6c31",
        sha256="43d290fd2c2a399ad7e62c45cab5337ba94ece69ebdcf5875aa668cb886243de",
    ),
    Entry(
        name="energy",
        folder="energy",
        shape=(768, 8),
        taus=(0.25, 0.5, 0.75),
        recorded=Recorded(dropout=0.05, lengthscale=0.01, tau=0.4271),
        data_digest="6251329e2e925abc",
        sha256="7f8bf024cea437267d56be99b7af7bb3faebec8a7bccfbb20d06d52d9372a950",
    ),
    Entry(
        name="kin8nm",
        folder="kin8nm",
        shape=(8192, 8),
        taus=(150.0, 200.0, 250.0),
        recorded=Recorded(dropout=0.05, lengthscale=0.01, tau=192.5),
        data_digest="81b13dd0dc8f4307",
        sha256="a694ce0c7a21390f2bd2a205c36f2482cd974637a207038696716e22f3bbe810",
    ),
    Entry(
        name="naval",
        folder="naval-propulsion-plant",
        shape=(11934, 16),
        taus=(30000.0, 40000.0, 50000.0),
        recorded=Recorded(dropout=0.05, lengthscale=1.0, tau=42174.0),
        data_digest="a70a34dcb7605dd7",
        sha256="de0ea69da1efaab8b9655ffed828547d10dd68c1fb8c6e0163e6a988def393a6",
    ),
    Entry(
        name="power",
        folder="power-plant",
        shape=(9568, 4),
        taus=(0.05, 0.1, 0.15),
        recorded=Recorded(dropout=0.005, lengthscale=0.01, tau=0.08711),
        data_digest="9b681e49ede6eef3",
        sha256="daebd20c408dfc5c4979604f240e891be162c3a5d00d662380aa669044a1fb31",
    ),
    Entry(
        name="protein",
        folder="protein-tertiary-structure",
        shape=(45730, 9),
        taus=(0.025, 0.05, 0.075),
        recorded=Recorded(dropout=0.005, lengthscale=0.01, tau=0.06444),
        data_digest="35c3a4c94761c07f",
        sha256="d35f332707e8a73f21e021039250a1e7b26e14f7dd826a0337ffa8e8e48b9727",
        units=100,
        base_epochs=20,
        splits=5,
    ),
    Entry(
        name="wine",
        folder="wine-quality-red",
        shape=(1599, 11),
        taus=(2.5, 3.0, 3.5),
        recorded=Recorded(dropout=0.05, lengthscale=0.01, tau=2.958),
        data_digest="707ae79534eba22a",
        sha256="3ba41eaf4ab562088cf47b5c9dca2b4de2a330c3ee38a7920b4527a09574d5c1",
    ),
    Entry(
        name="yacht",
        folder="yacht",
        shape=(308, 6),
        taus=(0.25, 0.5, 0.75),
        recorded=Recorded(dropout=0.01, lengthscale=0.1, tau=0.5419),
        data_digest="144fed6dc729d40a",
        sha256="00dfecc0fc01ddd4c90b558a3ac11b246df8ebcfea130724223475a9a67f0ea1",
    ),
)
CATALOGUE = {entry.name: entry for entry in _ENTRIES}
YEAR = Entry(
    name="year",
    folder="YearPredictionMSD",
    shape=(515_345, 90),
    taus=None,
    recorded=Recorded(dropout=0.05, lengthscale=1e-4, tau=0.0128363911266),
    data_digest=None,  # only its file's is known
    sha256="4b6f8e50235b359e01689ae7fb33ad0f89677e9a15f25f3d6259327a6bb927bb",
    units=100,
    splits=1,
    file="YearPredictionMSD.txt",
    official_training_rows=463_715,
)


def entries() -> tuple[Entry, ...]:
    return (*_ENTRIES, YEAR)


def find(name: str) -> Entry | None:
    """By short name or by the reference's folder name, in any letter case."""
    found = (entry for entry in entries() if name.lower() in (entry.name, entry.folder.lower()))
    return next(found, None)


def identify(dataset: Dataset) -> Entry | None:
    """The entry whose very rows and splits `dataset` has, whatever it is called."""
    for entry in entries():
        if entry.has_the_rows_of(dataset):
            theirs = entry.dataset(dataset.x, dataset.y, dataset.split_family)
            return entry if theirs.split_digest == dataset.split_digest else None
    return None
