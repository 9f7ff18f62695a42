"""The commands `fit` and `predict`, and stored models."""

import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TESTS
from houses import houses, text, with_cell

from uci_dropout import load_model


@pytest.mark.parametrize("method", ["dropout", "ensemble"])
def test_fit_then_predict(command, method):
    Path("houses.csv").write_text(text(houses(300)), "utf-8")
    scores = command(
        "fit", "houses.csv", "--target", "price", "--model", "m.model", "--method", method, "--json"
    ).json
    assert scores["scores"].keys() == {method, "linear"}
    assert scores["scores"][method]["rmse"] < 1.5 * scores["scores"]["linear"]["rmse"] < 20_000

    new = houses(400).assign(note="=cmd()", code="007").iloc[:, ::-1]
    new.loc[3, "town"] = "Oslo"
    Path("new.csv").write_text(text(new.rename(columns=str.upper)), "utf-8")
    ran = command("predict", "m.model", "new.csv", "--output", "out.csv", "--keep", "note,code")
    out = pd.read_csv("out.csv", dtype={"CODE": str})
    assert "unseen in training ('Oslo')" in ran.err
    assert list(out) == ["NOTE", "CODE", "mean", "std", "lower", "upper", "prediction note"]
    assert out.iloc[0, :2].tolist() == ["'=cmd()", "007"]
    assert 0.8 < new.price.between(out.lower, out.upper).mean() < 0.97
    narrow = pd.read_csv(
        io.StringIO(command("predict", "m.model", "new.csv", "--coverage", 0.5).out)
    )
    assert narrow.note.dropna().to_dict() == {3: "town is a category that training did not see"}
    assert (narrow.lower > out.lower).all()


@pytest.mark.oldest
@pytest.mark.parametrize("name", ["dropout-1", "ensemble-1", "dropout-2"])
def test_stored_models_predict_as_they_did(command, name):
    expected = pd.read_csv(TESTS / f"fixtures/{name}.csv").iloc[:, :4]
    new = houses(len(expected))
    new.loc[3:3, "rooms"], new.loc[4:, "town"] = np.nan, "Oslo"
    Path("new.csv").write_text(text(new), "utf-8")
    ran = command("predict", TESTS / f"fixtures/{name}.model", "new.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(ran.out)).iloc[:, :4], expected, rtol=1e-4
    )
    loaded = load_model(TESTS / f"fixtures/{name}.model")
    np.testing.assert_allclose(loaded.predict(new), expected["mean"], rtol=1e-4)


def test_predict_keeps_a_row_of_missing_cells_and_negative_numbers(command):
    Path("new.csv").write_text("floor area,rooms,town,garden\nNA,NA,NA,NA\n,,,\n50,-3,None,True\n")
    ran = command("predict", TESTS / "fixtures/dropout-1.model", "new.csv", "--keep", "rooms")
    assert [line.split(",")[0] for line in ran.out.splitlines()] == ["rooms", "NA", "-3"]
    assert "Skipped 1 blank row " in ran.err


def test_mistakes_lose_nothing(refused):
    model = TESTS / "fixtures/dropout-1.model"
    Path("houses.csv").write_text(text(), "utf-8")
    Path("cut.model").write_bytes(model.read_bytes()[:900])
    Path("few.csv").write_text(text(houses().drop(columns="rooms")), "utf-8")
    Path("far.csv").write_text(with_cell("rooms", 1e30), "utf-8")
    assert "overwrite an input" in refused(
        "fit", "houses.csv", "--target", "price", "--model", "./houses.csv"
    )
    assert "overwrite an input" in refused("predict", model, "houses.csv", "--output", "houses.csv")
    assert "cannot write" in refused(
        "fit", "houses.csv", "--target", "price", "--model", "no/such.model"
    )
    assert "damaged" in refused("predict", "cut.model", "houses.csv")
    assert "not a model" in refused("predict", "houses.csv", "houses.csv")
    assert "no column 'rooms'" in refused("predict", model, "few.csv")
    assert "row 8, column 'rooms'" in refused("predict", model, "far.csv")
    assert "--target" in refused("--dir", "houses.csv")
    assert Path("houses.csv").read_text("utf-8") == text()


def test_the_tutorial():
    page = (TESTS.parent / "docs/tutorial.md").read_text("utf-8")
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page, re.DOTALL):
        for words in (
            [["-c", code]]
            if language == "python"
            else [shlex.split(line)[1:] for line in code.splitlines()]
        ):
            subprocess.run([sys.executable, *words], check=True, capture_output=True)
    assert Path("intervals.png").stat().st_size > 10_000
