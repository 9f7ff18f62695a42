"""Writes data/gap_tests.npz: the test rows of Foong et al.'s 83 gap splits.

Their ties follow NumPy's classic quicksort, which NumPy 2.4 still uses on objects. The tests check
the result against digests of the published files.
"""

import numpy as np

from uci_dropout._base import digests
from uci_dropout.datasets import load_datasets
from uci_dropout.datasets.splits import PUBLISHED_GAPS, middle_third

if __name__ == "__main__":
    masks = {
        digests.of_arrays([dataset.x]): np.packbits(
            [middle_third(column, column.astype(object).argsort()) for column in dataset.x.T], 1
        )
        for dataset in load_datasets("all")
    }
    np.savez_compressed(PUBLISHED_GAPS, **masks)
