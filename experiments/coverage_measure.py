"""Both estimators' intervals on every table, kept in a JSON file. It resumes.

It uses only public names, so that it also runs on an earlier release:
    PYTHONPATH=other/checkout python experiments/coverage_measure.py FILE
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from coverage_tables import TABLES, Draw

from uci_dropout import DropoutEnsembleRegressor, MCDropoutRegressor

ESTIMATORS = (MCDropoutRegressor, DropoutEnsembleRegressor)
PERCENTS = (50, 90, 99)


def measure(kind: type, draw: Draw) -> dict[str, float]:
    x, y, fresh_x, fresh_y = draw
    began = time.process_time()
    model = kind().fit(x, y)
    found = {"seconds": time.process_time() - began, "rows": len(y), "tested": len(fresh_y)}
    for percent in PERCENTS:
        lower, upper = model.predict_interval(fresh_x, percent / 100)
        misses = np.maximum(lower - fresh_y, 0) + np.maximum(fresh_y - upper, 0)
        found[f"coverage{percent}"] = np.mean(misses == 0)
        found[f"score{percent}"] = np.mean(upper - lower + 200 / (100 - percent) * misses)
    return found | {"rmse": np.sqrt(np.mean((model.predict(fresh_x) - fresh_y) ** 2))}


def measure_all(file: Path) -> list[dict]:
    warnings.simplefilter("ignore")
    lines = json.loads(file.read_text()) if file.exists() else []
    for name in [name for name in TABLES if name not in {line["table"] for line in lines}]:
        for draw in TABLES[name]():
            for kind in ESTIMATORS:
                lines.append({"table": name, "estimator": kind.__name__, **measure(kind, draw)})
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(lines))
        print(name, file=sys.stderr)
    return lines


if __name__ == "__main__":
    measure_all(Path(sys.argv[1]))
