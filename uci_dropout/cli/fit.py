"""Fit a model with error bars to your own table, and save it."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from uci_dropout.cli import flags, values


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="CSV, TSV, whitespace, a spreadsheet or Parquet")
    add("--model", type=Path, required=True, metavar="FILE", help="where to save it")
    add("--method", choices=("ensemble", "dropout"), default="ensemble", help="(%(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="(0)")
    add("--jobs", default=-1, **flags.JOBS)
    add("--device", default="cpu", metavar="NAME", help="cpu (default) or cuda")
    add("--json", action="store_true", help="print the scores as JSON")
    add("--group", metavar="COLUMN", help="names the rows that belong together, such as a person's")
    limits = "of the target, such as 0,100 or ,1; or none (auto: it keeps its sign)"
    add("--bounds", type=values.bounds, default="auto", metavar="LOW,HIGH", help=limits)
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
    bounds: Any,
    **reading: Any,
) -> None:
    from uci_dropout._base.files import require_output
    from uci_dropout.errors import require_seed
    from uci_dropout.estimators import DropoutEnsembleRegressor, MCDropoutRegressor
    from uci_dropout.execution.progress import log
    from uci_dropout.execution.workers import worker_count
    from uci_dropout.own_data.assessment import held_out_scores, render_scores, shift_scores
    from uci_dropout.own_data.fitting import bounds_for, given_bounds
    from uci_dropout.own_data.screening import screen
    from uci_dropout.store import to_json
    from uci_dropout.tables.examples import read_examples

    require_output(model, file)
    kind = DropoutEnsembleRegressor if method == "ensemble" else MCDropoutRegressor
    estimator = kind(bounds=bounds, random_state=require_seed(seed), device=device, verbose=True)
    estimator.set_params(n_jobs=worker_count(jobs))
    examples = read_examples(file, target, **reading)
    examples, strays = screen(examples, given_bounds(examples, bounds))
    for message in strays:
        log.warning("%s", message)
    limits = bounds_for(examples, bounds)
    log.info("Fitting with some rows held out, to score it.")
    scores = held_out_scores(method, partial(estimator.fit_examples, bounds=limits), examples, seed)
    log.info("Fitting on all rows.")
    estimator.adopt(estimator.fit_examples(examples, limits), target).save(model)
    scores["shifts"] = shift_scores(estimator.model_)
    print(to_json(scores) if json else render_scores(scores))
    log.info("Saved %s.", model)
