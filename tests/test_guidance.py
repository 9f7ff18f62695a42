"""The additive model that guides the estimators' networks, their calendar, and the race."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uci_dropout import DropoutEnsembleRegressor, MCDropoutRegressor, load_model
from uci_dropout.models.additive import AdditiveModel, GuidedView, _ridge
from uci_dropout.models.calendar import days_of_the_year, with_calendar
from uci_dropout.models.view import View, softened
from uci_dropout.search.race import Race
from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.space import Space, Trial

BOTH = pytest.mark.parametrize("kind", [MCDropoutRegressor, DropoutEnsembleRegressor])


@given(st.floats(-1e12, 1e12))
def test_softening_is_arcsinh(z):
    assert softened(np.array([z]))[0] == pytest.approx(3 * np.arcsinh(z / 3), rel=1e-6, abs=1e-6)


@given(st.integers(1, 200), st.integers(1, 9), st.booleans(), st.integers(0, 6), st.integers(0, 99))
def test_a_view_gives_softened_columns_and_directions_and_then_ramps(
    rows, columns, whitened, bins, seed
):
    random = np.random.default_rng(seed)
    view = View.of(random.normal(size=(50, columns)), whitened=whitened, bins=bins)
    x = random.standard_cauchy((columns, rows)).T
    x[random.random(x.shape) < 0.1] = np.nan
    z, (owners, low, high) = view.scaling.standardise(x), view.bins.T
    linear = 3 * np.arcsinh(np.hstack([z, z @ view.whitening]) / 3)
    ramps = np.clip((z[:, owners.astype(int)] - low) / (high - low), 0, 1) - 0.5
    np.testing.assert_allclose(view.apply(x), np.hstack([linear, ramps]), rtol=1e-5, atol=1e-6)


def test_a_view_whose_sizes_disagree_is_refused():
    x = np.random.default_rng(0).normal(size=(60, 3))
    guided, _ = AdditiveModel.of(x, x.sum(1), ()).view(x, with_ramps=True)
    damaged = (
        replace(guided.basis, bins=guided.basis.bins + np.array([3, 0, 0])),
        replace(guided, kept=guided.kept + 1000),
        replace(guided, projection=guided.projection[:, 1:]),
    )
    for view, rows in (*((each, x) for each in damaged), (guided, x[:, :2])):
        with pytest.raises(ValueError, match="sizes disagree"):
            view.apply(rows)


@given(st.datetimes(pd.Timestamp("1700-01-01"), pd.Timestamp("2200-01-01")))
def test_the_calendar_knows_weekdays_and_days_of_the_year(moment):
    days = np.array(
        [[(pd.Timestamp(moment).normalize() - pd.Timestamp(0).as_unit("us")).days + 0.4]]
    )
    assert (with_calendar(days, (0,))[0, 1:8].argmax() + 3) % 7 == moment.weekday()
    assert days_of_the_year(days).item() == 31 * (moment.month - 1) + moment.day


@pytest.mark.parametrize("shape", [(80, 6), (30, 100)])
def test_a_training_rows_guide_has_not_seen_its_target(shape):
    random = np.random.default_rng(0)
    design = random.normal(size=shape).astype("f")
    design -= design.mean(0)
    y = design[:, :3].sum(1) + random.normal(size=len(design))
    ridge, moved = _ridge(design, y), _ridge(design, y + 0.3 * (np.arange(len(y)) == 0))
    assert abs(moved.left_out[0] - ridge.left_out[0]) < 0.02
    fitted = design @ ridge.coefficients
    assert np.corrcoef(fitted, y)[0, 1] > np.corrcoef(ridge.left_out, y)[0, 1] > 0.1


def test_a_guided_view_keeps_the_columns_that_matter_and_sees_each_row_alone():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 150))
    y = 2 * x[:, 77] + 2 * np.abs(x[:, 140]) + 0.3 * random.normal(size=400)
    view, seen = AdditiveModel.of(x, y, ()).view(x, with_ramps=False)
    assert {77, 140} <= set(view.kept)
    assert seen.shape == (400, 37)
    np.testing.assert_array_equal(view.apply(x[5:6])[0], view.apply(x)[5])


def test_the_guide_of_a_long_table_sees_every_phase_of_its_rows(monkeypatch):
    monkeypatch.setattr("uci_dropout.models.additive.MOST_ROWS", 300)
    stores, random = np.resize(np.arange(10), 600), np.random.default_rng(0)
    x, y = np.eye(10)[stores], random.normal(size=10)[stores] + 0.1 * random.normal(size=600)
    view, _ = AdditiveModel.of(x, y, ()).view(x, with_ramps=False)
    assert np.corrcoef(view.apply(x)[:, -1], y)[0, 1] > 0.98


def test_what_was_chosen_can_be_given_back():
    x = np.random.default_rng(0).normal(size=(80, 3))
    chosen = MCDropoutRegressor().fit(x, x.sum(1)).chosen_
    again = MCDropoutRegressor(**chosen).fit(x, x.sum(1))
    assert len(again.loss_curve_) == chosen["epochs"]
    assert isinstance(again.model_.networks.members[0].inputs, GuidedView) == (
        chosen["view"] == "guided"
    )


def test_the_guide_learns_what_each_day_of_the_year_adds():
    days, random = pd.date_range("2001-01-01", "2008-12-31"), np.random.default_rng(0)
    x = (days - pd.Timestamp(0)).days.to_numpy(float)[:, None]
    effects = random.normal(size=(13, 32))[days.month, days.day]
    y, is_new = effects + 0.5 * random.normal(size=len(x)), days.year == 2004
    view, _ = AdditiveModel.of(x[~is_new], y[~is_new], (0,)).view(x[~is_new], with_ramps=False)
    assert np.corrcoef(view.apply(x[is_new])[:, -1], effects[is_new])[0, 1] > 0.95


@BOTH
def test_weekdays_and_seasons_are_learnt_from_a_date_and_saved(kind):
    random, days = np.random.default_rng(0), pd.Series(pd.date_range("2001-01-01", "2008-12-31"))
    truth = 100 - 20 * (days.dt.weekday > 4) + 5 * np.sin(days.dt.dayofyear / 58)
    is_new = random.random(len(days)) < 0.5
    frame, y = days.to_frame("day"), truth + random.normal(size=len(days))
    model = kind().fit(frame[~is_new], y[~is_new])
    errors = model.predict(frame[is_new]) - truth[is_new]
    assert errors.std() < 1
    model.save("days.model")
    np.testing.assert_array_equal(load_model("days.model").predict(frame), model.predict(frame))


@BOTH
def test_intervals_allow_for_a_trend_that_goes_on_or_levels_off(kind):
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (300, 2))
    model = kind().fit(x, 10 * x[:, 0] + 0.3 * random.normal(size=300))
    lower, upper = model.predict_interval(np.array([[0.5, 0.5], [2, 0.5], [0.5, 2]]))
    assert lower[1] < 10 < 20 < upper[1]
    assert upper[0] - lower[0] < 1.4
    assert upper[2] - lower[2] < 4  # that column has no trend


def test_a_race_climbs_only_while_that_pays():
    merits = {"early": [0, 0.5, 0.4, 9], "late": [-2, -0.5, 0.7, 0.9], "poor": [-3, -2.9, 9, 9]}

    def evaluate(candidates):
        choices = [[each.choice for each in own] for own in candidates]
        return [
            [Trial(c, [], {"ll": merits[c["name"]][c["rung"]]}) for c in own] for own in choices
        ]

    space = Space({"name": list(merits), "rung": range(4)})
    rows = TrainingSet(np.zeros((1000, 1)), np.zeros(1000), (0,))
    (trials,) = Race("rung").run([space], [rows], evaluate)
    assert {each.choice["name"]: each.choice["rung"] for each in trials} == {
        "early": 2,
        "late": 3,
        "poor": 1,
    }
