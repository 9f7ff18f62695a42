"""The leaderboard: what it runs, who is bold, the ranks, and its LaTeX and figures."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK
from scipy import stats

from uci_dropout import load_dataset
from uci_dropout.formats.latex import as_latex
from uci_dropout.formats.table import Bold, Table
from uci_dropout.methods.registry import METHODS
from uci_dropout.report.rank_panel import cliques
from uci_dropout.report.standings import Ranking

SOME = "--dir", "boston,concrete", "--splits", "0-5"
RIDGE = "from sklearn.linear_model import BayesianRidge\n"


def rows_of(markdown):
    lines = (line.strip("| ").split(" | ") for line in markdown.splitlines() if " | " in line)
    return {first: cells for first, *cells in lines if not first.startswith("**")}


def test_it_runs_what_is_missing_and_ranks_methods_with_stored_experiments(command):
    Path("mine.py").write_text(RIDGE)
    command(*SOME, *QUICK, "--name", "earlier")
    entrants = "map,pbp,mine.py:BayesianRidge,earlier"
    words = "leaderboard", *SOME, "--method", entrants, "-e", "1", "--jobs", "1", "--metrics", "nll"
    first = command(*words, "--format", "markdown", "--plots", "figures")
    assert re.search(r"132 fits to run\. That is about 1 minute on 1 core", first.err)
    assert "epochx is not an option of pbp" in first.err
    rows = rows_of(first.out)
    assert rows["method"] == ["boston", "concrete", "mean rank", "fits", "seconds"]
    assert "NLL ↓" in first.out

    again = command(*words, "--format", "json")
    assert "Everything is stored already" in again.err
    names = list(dict.fromkeys(each["experiment"] for each in again.json))
    nll = np.reshape([each["nll"]["mean"] for each in again.json], (4, 2))
    np.testing.assert_allclose(nll.ravel(), [-each["ll"]["mean"] for each in again.json])
    ranks = stats.rankdata(nll, axis=0).mean(1)
    assert [float(rows[name][2]) for name in names] == ranks.tolist()
    assert list(rows)[1:] == [names[i] for i in ranks.argsort(kind="stable")]
    assert (rows["map"][3], rows["pbp"][3]) == ("9", "1")

    stored = [name.replace("map", "map-epochx1") for name in names]
    for column, dataset in enumerate(("boston", "concrete")):
        best = stored[nll[:, column].argmin()]
        for name, other in zip(names, stored, strict=True):
            paired = (
                "compare",
                best,
                other,
                "--dir",
                dataset,
                "--metrics",
                "nll",
                "--format",
                "json",
            )
            assert rows[name][column].startswith("**") == (command(*paired).json[0]["p"] >= 0.05)
    assert 2 <= first.out.count("| **-") + len(re.findall(r"\| \*\*\d", first.out)) < 8
    for kind in ("ranks", "cost"):
        pdf = Path(f"figures/{kind}.pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf


def test_published_figures_stand_beside_their_own_method(command):
    words = "leaderboard", "--dir", "boston", "--method", "pbp,swag", "--format", "markdown"
    assert "published" not in command(*words, "-e", "1").out
    rows = rows_of(command(*words, "-e", "1", "--published", "--metrics", "ll").out)
    assert list(rows)[1:] == ["pbp", "published PBP", "swag"]
    assert rows["published PBP"][0] == "-2.57 ± 0.09"
    assert "agrees" in rows["pbp"][0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--method pbp,nobody", "unknown method or stored experiment 'nobody'"),
        ("--method pbp,hmc --epochx 1", "epochx is not an option of any method"),
        ("--method plain --splits 5", "plain has finished none of these splits"),
        ("--method plain --seed 7", "seed is for methods that run"),
        ("--method pbp,laplace --units 1000", "laplace keeps a full matrix"),
        ("--method plain --split-family gap", "other data or splits (standard ones)"),
    ],
)
def test_mistakes_are_refused_before_any_training(command, refused, words, message):
    command("--dir", "boston", "--splits", "0", *QUICK, "--name", "plain")
    assert message in refused("leaderboard", "--dir", "boston", *words.split())


def test_a_method_that_was_not_named_and_cannot_run_is_left_out(command, monkeypatch):
    monkeypatch.setattr("uci_dropout.methods.laplace.MOST_WEIGHTS", 10)
    two = {name: METHODS[name] for name in ("laplace", "map")}
    monkeypatch.setattr("uci_dropout.methods.registry.METHODS", two)
    ran = command("leaderboard", "-d", "boston", "--splits", "1,0", "-e", "1", "--format", "json")
    assert "Leaving out laplace" in ran.err
    assert [each["experiment"] for each in ran.json] == ["map"]


def test_a_method_that_a_ruinous_split_hides_from_the_test_is_not_bold(command):
    dataset = load_dataset("boston")
    tests = [(split, row) for split, (_, test) in enumerate(dataset.splits) for row in test]
    rows = pd.DataFrame(tests, columns=["split", "row"])
    for name, error in (("good", 1), ("ruined", np.where(rows.split == 0, 1000, 2))):
        rows.assign(mean=dataset.y[rows.row] + error, std=1).to_csv(f"{name}.csv", index=False)
        command("--dir", "boston", "--predictions", f"{name}.csv")
    assert command("compare", "good", "ruined", "--format", "json").json[0]["p"] > 0.05
    shown = command("report", "good", "ruined", "--metrics", "rmse", "--format", "markdown").out
    assert [cell.startswith("**") for cell in rows_of(shown)["boston"]] == [True, False]


def test_the_critical_difference_is_demsars():
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(1.0, 5), (14, 1)), axis=1)
    ranking = Ranking(list("abcd"), ranks)
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)  # his worked example
    statistic = 12 * 14 / 20 * ((ranks.mean(0) ** 2).sum() - 25)
    assert ranking.friedman_p == pytest.approx(stats.chi2.sf(statistic, 3))
    assert cliques((1.0, 1.5, 2.2, 2.4, 5.0), 1.25) == [(0, 2), (1, 3)]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_large_table_fits_its_pages_without_shrinking():
    rows = [[f"concrete-dropout{i}", *[Bold("-2.4021 ± 0.0042")] * 9, "1.5"] for i in range(11)]
    table = Table(
        ["method", *"abcdefghi", "rank"], {"LL ↑": rows, "RMSE ↓": rows}, "Scores.", label="a b"
    )
    text = as_latex(table)
    assert re.findall(r"\\label{(.*?)}", text) == ["tab:a-b", "tab:a-b-2"]
    assert text.count("0.0042") == 198
    preamble = r"\documentclass{article}\usepackage{booktabs}\textwidth=5.5in\textheight=9in"
    measured = text.replace(r"\makebox", r"\ifdim\wd0>\linewidth\errmessage{wide}\fi\makebox")
    Path("paper.tex").write_text(f"{preamble}\\begin{{document}}\n{measured}\n\\end{{document}}")
    words = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:]
    assert "Float too large" not in done.stdout
