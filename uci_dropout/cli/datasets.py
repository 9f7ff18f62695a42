"""List the datasets and where each is, or fetch them for use offline."""

import argparse

from uci_dropout.cli import flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fetch", nargs="?", const="all", metavar="A,B", help="download and check these (the nine)"
    )
    flags.add_data_dir(parser)


def execute(fetch: str | None, data_dir: str | None) -> None:
    from uci_dropout.datasets import load_datasets
    from uci_dropout.datasets.catalogue import entries
    from uci_dropout.datasets.sources import locate
    from uci_dropout.formats.table import Table, as_text

    if fetch is not None:
        load_datasets(fetch, data_dir)
    rows = []
    for entry in entries():
        found = locate(entry, data_dir)
        counts = map(str, (*entry.shape, entry.splits))
        rows.append([entry.name, entry.folder, *counts, found[0] if found else "not fetched"])
    header = ["name", "reference folder", "rows", "features", "splits", "copy"]
    print(as_text(Table(header, {"": rows})))
