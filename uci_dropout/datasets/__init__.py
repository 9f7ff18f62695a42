"""The nine datasets and users' own, with their splits."""

from uci_dropout.datasets.dataset import Dataset
from uci_dropout.datasets.loading import load_dataset, load_datasets
from uci_dropout.datasets.splits import Split

__all__ = ["Dataset", "Split", "load_dataset", "load_datasets"]
