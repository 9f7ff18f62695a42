"""Tables, comparisons and plots of stored runs."""

import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, make_folder
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread
from scipy import stats

from uci_dropout import benchmark
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.formats import escaping
from uci_dropout.formats import table as formats
from uci_dropout.formats.latex import as_latex
from uci_dropout.report import published
from uci_dropout.report.compare import holm
from uci_dropout.report.estimate import Estimate

HOSTILE = r"=1+1 [a]_b|c & 50% #{x} $y^2$ ~ \input{z} <b> é η ð 日本"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    shared = {"samples": 100, "out": out, "verbose": False, "epochx": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("UCI_DROPOUT_DATA", raising=False)
        benchmark("boston,concrete", name="a", **shared)
        benchmark("boston,concrete", name="b", lr=[0.003, 0.01], **shared)
        benchmark("boston", name=HOSTILE, search="paper", splits=range(3), **shared)
    return out


@pytest.fixture
def show(command, runs, monkeypatch):
    monkeypatch.delattr(FusedEngine, "train")  # reports never train
    return lambda *words: command(*words, "--out", runs)


@pytest.mark.parametrize(
    ("mean", "se", "text"),
    [
        (2.9036, 0.1768, "2.90 ± 0.18"),
        (0.0007431, 0.0000462, "0.000743 ± 0.000046"),
        (51234, 996, "51200 ± 1000"),
        (-1.25, 0, "-1.25"),
        (3.21e30, 1.1e29, "3.21e+30 ± 1.1e+29"),
    ],
)
def test_digits_follow_the_error(mean, se, text):
    assert str(Estimate(mean, se)) == text


def test_the_rule_of_agreement():
    theirs = published.figures()[
        "energy", "bayesopt", "rmse"
    ]  # 1.08 ± 0.03, so 0.105 is allowed here
    verdicts = [
        published.verdict(Estimate(mean, 0.04), theirs, "rmse")
        for mean in (0.974, 0.976, 1.184, 1.186)
    ]
    assert verdicts == ["better", "agrees", "agrees", "worse"]


def test_the_published_figures_are_the_references(reference):
    from uci_dropout.datasets.catalogue import CATALOGUE

    for (name, column, metric), figure in published.figures().items():
        if column == "grid" and metric in published.METRICS:
            file = published.reference_name(f"test_{published.REFERENCE_FILES[metric]}")
            theirs = np.loadtxt(reference / CATALOGUE[name].folder / "results" / file)
            assert theirs.mean() == pytest.approx(figure.mean, rel=1e-3)
            ours = theirs + np.random.default_rng(0).normal(0.01, 0.03, len(theirs))
            assert published.paired_p(name, metric, ours, reference) == pytest.approx(
                stats.ttest_rel(ours, theirs).pvalue
            )


def test_report_lists_and_then_gives_a_column_to_each(show):
    assert "3 of 20 (incomplete)" in show("report").out
    text = show("report", "a", "b", HOSTILE, "--metrics", "all").out
    assert text.splitlines()[0].split()[:3] == ["dataset", "a", "b"]
    assert "(incomplete: 3/20)" in text
    assert "calibration error" in text
    assert re.search(r"boston +13 +25 +1\n", text)


@pytest.mark.parametrize("format_", ["text", "markdown", "latex", "csv", "json"])
def test_every_format_says_that_paper_replays_recorded_settings(show, format_):
    for words in (("report", HOSTILE), ("compare", "a", HOSTILE)):
        assert "other splits test on" in " ".join(show(*words, "--format", format_).out.split())


def test_labels_stay_text(show):
    rows = list(csv.DictReader(io.StringIO(show("report", HOSTILE, "--format", "csv").out)))
    assert {row["experiment"] for row in rows} == {f"'{HOSTILE}"}
    assert float(rows[1]["mean"]) < 0
    lines = [
        line
        for line in show("report", "a", HOSTILE, "--format", "markdown").out.splitlines()
        if line.startswith("|")
    ]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {4}
    assert "<b>" not in lines[0]


@given(st.text())
def test_latex_is_plain_ascii_with_no_stray_special_character(label):
    escaped = escaping.latex(label)
    assert escaped.isascii()
    assert not re.search(r"[#%&_~^]", re.sub(r"\\.", "", escaped))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_any_label(show):
    everything = "".join(map(chr, range(1, 1000)))
    tables = [
        show("report", "a", HOSTILE, "--format", "latex").out,
        show("compare", "a", "b", "--format", "latex").out,
        as_latex(formats.Table(["[x"], {"*": [["[1]"], ["*"], ["±-1<>"]]}, everything)),
    ]
    assert "40 epochs at batch size 128" in tables[0]
    Path("paper.tex").write_text(
        "\n".join(
            [
                r"\documentclass{article}\usepackage{booktabs}\begin{document}",
                *tables,
                r"\end{document}",
            ]
        )
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:]


def test_compare_is_the_corrected_t_test_with_holm(show):
    a, b = (show("report", name, "--format", "json").json for name in "ab")
    found = show("compare", "a", "b", "--metrics", "ll", "--format", "json").json
    for row, first, second, ratio in zip(found, a, b, (51 / 455, 103 / 927), strict=True):
        differences = np.array(
            [y["ll"] - x["ll"] for x, y in zip(first["splits"], second["splits"], strict=True)]
        )
        t = stats.ttest_1samp(differences, 0).statistic / np.sqrt(1 + 20 * ratio)
        assert row["p"] == pytest.approx(2 * stats.t.sf(abs(t), 19))
        assert (row["low"], row["high"]) == pytest.approx(
            stats.t.interval(0.95, 19, differences.mean(), abs(differences.mean() / t))
        )
        assert (row["wins"], row["losses"]) == ((differences > 0).sum(), (differences < 0).sum())
    assert min(row["holm_p"] for row in found) == pytest.approx(2 * min(row["p"] for row in found))


def test_holm():
    np.testing.assert_allclose(
        holm([0.04, 0.01, np.nan, 0.03, 0.9]), [0.09, 0.04, np.nan, 0.09, 0.9]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [({"rows": 61}, "different data"), ({"n_splits": [2]}, "different splits")],
)
def test_compare_refuses_other_data_or_splits(command, refused, tmp_path, change, message):
    for name, files in (("a", {}), ("b", change)):
        command("--dir", make_folder(tmp_path / name / "mine", **files), "--name", name, *QUICK)
    assert message in refused("compare", "a", "b")


def test_the_references_eight_files(show, refused, runs):
    show("report", "a", "--dir", "boston", "--format", "reference", "--output", "theirs")
    files = {
        file.name.removesuffix("_1_xepochs_1_hidden_layers.txt"): file.read_text()
        for file in Path("theirs/bostonHousing/results").iterdir()
    }
    assert files.keys() == {"log", "test_tau"} | {
        f"{part}_{kind}" for part in ("test", "validation") for kind in ("ll", "rmse", "MC_rmse")
    }
    boston = show("report", "a", "--format", "json").json[0]
    assert list(map(float, files["test_MC_rmse"].split())) == [
        split["rmse"] for split in boston["splits"]
    ]
    assert (
        len(
            re.findall(
                r"^Dropout_Rate: [\d.]+ Tau: [\d.]+ :: -[\d.]+$",
                files["validation_ll"],
                re.MULTILINE,
            )
        )
        == 240
    )
    assert f"lls {boston['ll']['mean']:f} +- " in files["log"]
    assert "has not finished" in refused("report", HOSTILE, "--format", "reference", "--out", runs)


def test_plots(show):
    files = show("plot").out.split()
    assert [Path(file).stem for file in files] == [
        "published",
        "calibration",
        "predictions",
        "grid",
        "curves",
        "cost",
    ]
    assert all(imread(file).std() > 0.05 for file in files)


def test_table_runs_each_search_beside_the_published_columns_and_resumes(command):
    words = "table", "--dir", "boston", "--splits", "0,1", "--trials", "3", "--name", "mine", *QUICK
    first, again = command(*words), command(*words)
    assert re.split(r" {2,}", first.out.splitlines()[0])[1:] == [
        "mine-grid",
        "mine-paper",
        "mine-bayesopt",
        "published grid",
        "published BayesOpt",
    ]
    assert "2.83 ± 0.17" in first.out
    assert again.out == first.out
    assert again.err.count("reusing 2 splits") == 3


def test_unknown_names_are_explained(refused, runs):
    assert "it has: " in refused("report", "c", "--out", runs)
    assert "no finished split" in refused("report")
    assert "unknown metric" in refused("report", "a", "--metrics", "r2", "--out", runs)
