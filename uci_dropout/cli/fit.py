"""Fit a model with error bars to your own table, and save it."""

import argparse
from pathlib import Path
from typing import Any

from uci_dropout.cli import flags


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="CSV, TSV, whitespace, a spreadsheet or Parquet")
    add("--model", type=Path, required=True, metavar="FILE", help="where to save it")
    add("--method", choices=("ensemble", "dropout"), default="ensemble", help="(%(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="(0)")
    add("--jobs", default=-1, **flags.JOBS)
    add("--device", default="cpu", metavar="NAME", help="cpu (default) or cuda")
    add("--json", action="store_true", help="print the scores as JSON")
    flags.add_table(parser, target_required=True)


def execute(
    file: Path,
    model: Path,
    method: str,
    seed: int,
    jobs: int,
    device: str,
    json: bool,
    target: str,
    **reading: Any,
) -> None:
    from uci_dropout._base.files import require_output
    from uci_dropout.estimators import DropoutEnsembleRegressor, MCDropoutRegressor
    from uci_dropout.execution.progress import log
    from uci_dropout.execution.workers import worker_count
    from uci_dropout.own_data import model_file
    from uci_dropout.own_data.assessment import held_out_scores, render_scores
    from uci_dropout.store import to_json
    from uci_dropout.tables.examples import read_examples

    require_output(model, file)
    kind = DropoutEnsembleRegressor if method == "ensemble" else MCDropoutRegressor
    estimator = kind(random_state=seed, n_jobs=worker_count(jobs), device=device, verbose=True)
    x, y, columns = read_examples(file, target, **reading)
    log.info("Fitting with some rows held out, to score it.")
    scores = held_out_scores(method, estimator, x, y, seed)
    log.info("Fitting on all rows.")
    model_file.save(model_file.SavedModel(target, columns, estimator.fit(x, y).model_), model)
    print(to_json(scores) if json else render_scores(scores))
    log.info("Saved %s.", model)
