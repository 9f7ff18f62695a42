"""Frames in the estimators, and the model file that they share with the commands."""

import io

import numpy as np
import pandas as pd
import pytest

from uci_dropout import InputError, MCDropoutRegressor, load_model


def sales(rows=150, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.normal(size=rows),
            "town": random.choice(["Oslo", "Lyon", None], rows),
            "grade": pd.Categorical(random.choice([1, 2, 30], rows)),
            "new": pd.array(random.choice([True, False, None], rows), "boolean"),
            "rooms": pd.array(random.choice([1, 2, 3, None], rows), "Int64"),
            "sold": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 10**7, rows), "s"),
        }
    )
    y = (
        frame["size"]
        + 3 * (frame.grade == 2)
        + (frame.town == "Oslo")
        + 0.1 * random.normal(size=rows)
    )
    return frame, y.rename("price")


@pytest.fixture(scope="module")
def fitted():
    return MCDropoutRegressor().fit(*sales())


def test_a_frame_and_its_csv_give_one_model_that_either_side_can_use(command, fitted):
    (frame, y), (new, truth) = sales(), sales(50, 1)
    frame.assign(price=y).to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    command(
        "fit",
        "train.csv",
        "--target",
        "price",
        "--categorical",
        "grade",
        "--method",
        "dropout",
        "--model",
        "command.model",
    )
    fitted.save("python.model")
    expected = np.c_[fitted.predict(new), *fitted.predict_interval(new)]
    assert np.abs(expected[:, 0] - truth).mean() < 0.3
    for file in ("command.model", "python.model"):
        rows = pd.read_csv(io.StringIO(command("predict", file, "new.csv").out))
        np.testing.assert_allclose(rows[["mean", "lower", "upper"]], expected, atol=1e-12)
        np.testing.assert_array_equal(load_model(file).predict(new.iloc[:, ::-1]), expected[:, 0])


def test_polars_is_read_as_pandas_is(fitted):
    polars = pytest.importorskip("polars")
    frame, y = sales()
    theirs = polars.from_pandas(frame.assign(grade=frame.grade.astype(str).astype("category")))
    found = MCDropoutRegressor().fit(theirs, polars.from_pandas(y)).predict(theirs)
    np.testing.assert_array_equal(found, fitted.predict(frame))


@pytest.mark.oldest
def test_a_date_means_the_same_in_any_unit_or_zone(fitted):
    new, _ = sales(5, 1)
    same = (
        new.sold.astype("M8[s]"),
        new.sold.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        new.sold.astype(str),
    )
    for sold in same:
        np.testing.assert_array_equal(fitted.predict(new.assign(sold=sold)), fitted.predict(new))
    np.testing.assert_allclose(
        fitted.predict(new.assign(sold=pd.NaT)), fitted.predict(new), atol=0.5
    )


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_target_names_its_row(missing):
    frame, y = sales()
    with pytest.raises(InputError, match="row 7"):
        MCDropoutRegressor().fit(frame, pd.Series([*y[:7], missing, *y[8:]], dtype=object))


def test_a_model_of_an_array_keeps_its_parameters_and_takes_arrays():
    x = np.random.default_rng(0).normal(size=(40, 3))
    model = MCDropoutRegressor(epochs=5, units=7, bounds=(-9, None)).fit(x, x[:, 0])
    model.save("m")
    loaded = load_model("m")
    np.testing.assert_array_equal(loaded.predict(x), model.predict(x))
    assert (loaded.units, loaded.tau_) == (7, model.tau_)
    with pytest.raises(ValueError, match="3 features"):
        loaded.predict(x[:, :2])


def test_a_tick_or_nothing_is_a_feature_and_a_category_may_follow_the_dates():
    frame, y = sales(90)
    frame = frame.assign(
        tick=np.resize(["x", None], 90), phase=np.where(frame.sold > frame.sold.median(), "b", "a")
    )
    model = MCDropoutRegressor().fit(
        frame[["size", "sold", "tick", "phase"]], y + 20 * frame.tick.notna()
    )
    ticked, blank = (model.predict(frame[model.titles_].assign(tick=each)) for each in ("x", None))
    assert np.mean(ticked - blank) == pytest.approx(20, abs=2)
