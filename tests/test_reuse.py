"""What a stored run is keyed by: the code and the files that its numbers depend on."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import QUICK, TESTS

from uci_dropout._base import source
from uci_dropout._base.files import PACKAGE, SHIPPED
from uci_dropout._usercode.digest import of_code

CONSTANT = """
class Constant:
    def fit(self, x, y):
        self.mean = {}

    def predict(self, x, return_std):
        return 0 * x[:, 0] + self.mean, 9.0
"""
ONE = ("--dir", "boston", "--splits", "0", "--jobs", 1, "--json")
KEYS = """
import json
from uci_dropout.api import plan_runs
from uci_dropout.engines.cpu.jit import _VERSION
variants = {
    "ridge": {"method": "sklearn.linear_model:BayesianRidge"}, "grid": {}, "map": {"method": "map"},
    "bayesopt": {"search": "bayesopt"}, "swarm": {"optimizer": "swarm"},
}
plans, _ = plan_runs("boston", None, *variants.values())
print(json.dumps({"kernel": _VERSION} | dict(zip(variants, (p.run.folder.name for p in plans)))))
"""


def test_only_a_real_edit_to_code_that_a_run_uses_changes_its_key():
    shutil.copytree(PACKAGE, "uci_dropout", ignore=shutil.ignore_patterns("*.nb?"))
    shutil.copytree(SHIPPED, "data")

    def keys():
        return json.loads(subprocess.check_output([sys.executable, "-c", KEYS]))

    before = keys()

    def changed_by(text, *files):
        nonlocal before
        for file in files:
            with Path("uci_dropout", file).open("a") as source:
                source.write(text)
        earlier, before = before, keys()
        return {name for name in before if before[name] != earlier[name]}

    every_file = [file.relative_to("uci_dropout") for file in Path("uci_dropout").rglob("*.py")]
    assert not changed_by('# a comment\n"""And a docstring."""\n', *every_file)
    unused = (
        "swarm/plot.py",
        "tables/dates.py",
        "report/tables.py",
        "methods/ensemble.py",
        "cli/run.py",
    )
    assert not changed_by("EDITED = 1\n", *unused, "engines/gpu/training.py", "datasets/folder.py")
    assert changed_by("EDITED = 1\n", "methods/map.py", "swarm/schemes.py") == {"map", "swarm"}
    assert changed_by("EDITED = 1\n", "engines/cpu/layers.py") == before.keys() - {"ridge"}
    assert changed_by("EDITED = 1\n", "engines/network.py") >= before.keys() - {"ridge"}
    assert changed_by("EDITED = 1\n", "distributions/metrics.py") == before.keys() - {"kernel"}


def test_a_users_comments_docstrings_and_path_change_no_key(command):
    Path("my.py").write_text(CONSTANT.format(20))
    first = command(*ONE, "--method", "my.py:Constant").json["folder"]
    documented = CONSTANT.format("20  # about right").replace("y):\n", 'y):\n        """Fit."""\n')
    Path("my.py").write_text(f'"""Mine."""\n# A comment.\n{documented}')
    for spec in ("./my.py:Constant", f"{Path('my.py').resolve()}:Constant"):
        assert command(*ONE, "--method", spec).json["folder"] == first
    Path("my.py").write_text(CONSTANT.format(21))
    assert (
        "becomes my.Constant~1, since it differs in settings (method_code)"
        in command(*ONE, "--method", "my.py:Constant").err
    )


def test_equal_tensors_have_one_digest():
    def digest(value):
        return of_code(
            {"prior": torch.full((3,), value), "layer": torch.nn.Parameter(torch.ones(2))}
        )

    assert digest(1.0) == digest(1.0) != digest(2.0)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_a_model_reads_is_part_of_its_key(command, jobs):
    Path("my.py").write_text(CONSTANT.format('float(open("cfg.json").read())'))
    words = *ONE, "--method", "my.py:Constant", "--jobs", jobs
    found = []
    for mean in ("20", "20", "120", "20", "120"):
        Path("cfg.json").write_text(mean)
        ran = command(*words)
        found.append((ran.json["rmse"]["mean"] > 50, "reusing" in ran.err, "files (" in ran.err))
    assert [each[:2] for each in found] == [
        (False, False),
        (False, True),
        (True, False),
        (False, True),
        (True, True),
    ]
    assert found[2][2]


def test_a_file_that_is_read_once_and_cached_counts_too(command):
    Path("conf.py").write_text("MEAN = float(open('cfg.json').read())")
    Path("my.py").write_text(
        CONSTANT.format("self.given")
        + "    def __init__(self):\n        import conf\n        self.given = conf.MEAN\n"
    )
    errors = []
    for mean in ("20", "120"):
        Path("cfg.json").write_text(mean)
        errors.append(command(*ONE, "--method", "my.py:Constant").json["rmse"]["mean"])
    assert errors[0] < 50 < errors[1]


def test_a_copy_of_a_model_reads_the_file_beside_itself(command):
    errors = []
    for folder, mean in (("a", "20"), ("b", "120")):
        Path(folder).mkdir()
        Path(folder, "cfg.json").write_text(mean)
        Path(folder, "my.py").write_text(
            "import os\nHERE = lambda: os.path.dirname(HERE.__code__.co_filename)\n"
            + CONSTANT.format('float(open(HERE() + "/cfg.json").read())')
        )
        errors.append(command(*ONE, "--method", f"{folder}/my.py:Constant").json["rmse"]["mean"])
    assert errors[0] < 50 < errors[1]


@pytest.mark.parametrize("damaged", ["run.json", "split-000.json", "split-000.npz", "name-*.json"])
def test_a_damaged_file_blocks_only_its_own_run_and_a_rerun_mends_it(command, damaged):
    words = "--dir", "boston,concrete", "--splits", "0", *QUICK
    command(*words, "--name", "a")
    command(*words, "--name", "b", "--seed", 1)
    whole = command("report", "a", "--format", "json").json
    next(Path(whole[0]["folder"]).glob(damaged)).write_text("{")
    assert len(command("report", "b", "--format", "json").json) == 2
    ran = command("report", "a", "--format", "json")
    assert [each["dataset"] for each in ran.json] == ["concrete"]
    assert "is damaged" in ran.err
    assert len(command("report", "--format", "json").json) == 3
    command(*words, "--name", "a")
    assert command("report", "a", "--format", "json").json == whole


def test_loading_a_second_file_leaves_the_first_ones_imports_working(command):
    lazy = "import torch\ndef make({}):\n    import {}\n    return torch.{}\n"
    optimizer = lazy.format("parameters", "helper", "optim.SGD(parameters, helper.LR)")
    module = lazy.format("features", "shapes", "nn.Linear(features, shapes.OUT)")
    for file, text in {
        "a/opt.py": optimizer,
        "a/helper.py": "LR = 0.05",
        "b/net.py": module,
        "b/shapes.py": "OUT = 1",
    }.items():
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(text)
    found = command(*ONE, "-e", 1, "--optimizer", "a/opt.py:make", "--method", "b/net.py:make").json
    assert found["rmse"]["mean"] < 5


def test_torch_is_seeded_when_it_is_first_imported_inside_fit():
    Path("my.py").write_text(CONSTANT.format('__import__("torch").randn(1).item()'))
    words = (
        sys.executable,
        "-m",
        "uci_dropout",
        *map(str, ONE),
        "--method",
        "my.py:Constant",
        "--fresh",
    )
    first, both = (
        json.loads(subprocess.check_output([*words, "--splits", splits], env=os.environ))["splits"]
        for splits in ("1", "0,1")
    )
    assert first[0] == both[1]


@pytest.mark.parametrize("number", [1, 2])
def test_each_format_opens_whole(command, number):
    old = ("--out", TESTS / "fixtures" / f"runs-{number}")
    (found,) = command("report", "first", *old, "--format", "json").json
    assert [round(split["rmse"], 2) for split in found["splits"]] == [2.93, 2.85]
    assert "; dropout by grid search" in " ".join(
        command("compare", "first", "first", *old).out.split()
    )
    assert len(command("plot", "first", *old).out.split()) == 5


def test_the_source_is_parsed_once_where_python_writes_no_bytecode(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_CACHE", tmp_path / "__pycache__" / "source.json")
    parsed = source._modules.__wrapped__()
    monkeypatch.delattr(source, "of_text")
    assert source._modules.__wrapped__() == parsed
