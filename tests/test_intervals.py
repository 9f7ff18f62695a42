"""Intervals on ordinary data. Unless a test says otherwise, the noise has deviation 1."""

import io
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uci_dropout import DropoutEnsembleRegressor, InputError, MCDropoutRegressor, load_model
from uci_dropout.errors import DataWarning
from uci_dropout.own_data.plateaus import fit_plateaus
from uci_dropout.own_data.screening import strays
from uci_dropout.own_data.shifts import _next_period
from uci_dropout.search.rows import CROSS_VALIDATION, TrainingSet

both = pytest.mark.parametrize("kind", [MCDropoutRegressor, DropoutEnsembleRegressor])


def plane(rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4))
    return x, 3 * x[:, 0] - x[:, 1] + random.normal(size=rows)


(X, Y), (NEW_X, NEW_Y) = plane(240, 10), plane(3000, 11)


def coverage(model, x, y):
    lower, upper = model.predict_interval(x)
    return np.mean((lower <= y) & (y <= upper))


def width(model, x):
    return np.median(np.diff(model.predict_interval(x), axis=0))


def assert_as_on_clean_rows(model, x=NEW_X):
    assert np.sqrt(np.mean((model.predict(x) - NEW_Y) ** 2)) < 1.2
    assert 0.85 < coverage(model, x, NEW_Y) < 0.95


@given(st.integers(2, 60), st.integers(1, 5), st.booleans())
def test_copies_and_groups_never_straddle_a_fold(distinct, copies, is_grouped):
    x = np.tile(plane(distinct, 0)[0], (copies, 1))
    groups = np.arange(len(x)) % distinct // 2 if is_grouped and distinct > 3 else None
    for fold in CROSS_VALIDATION.folds(TrainingSet(x, np.arange(len(x)), (0,), groups)):
        assert len(fold.held.y) + len(fold.fitted.y) == len(x) > len(fold.held.y) > 0
        assert distinct < 4 or not np.isin(fold.held.x[:, 0], fold.fitted.x[:, 0]).any()
        assert groups is None or not np.isin(groups[fold.held.y], groups[fold.fitted.y]).any()


def test_rows_that_fill_a_coarse_grid_are_not_copies():
    x = np.random.default_rng(0).integers(0, 3, (300, 2)).astype(float)
    assert len(set(TrainingSet(x, x[:, 0], (0,)).units)) == 300


@both
def test_readings_constant_columns_and_stray_values_do_no_harm(kind):
    x = np.c_[X, np.full(240, 7e4), np.full(240, np.nan), np.resize([0.3, 0.1 + 0.2], 240)]
    x, y = np.repeat(x, 3, 0), np.repeat(Y, 3) + np.random.default_rng(0).normal(0, 0.1, 720)
    x[30:33, 0], y[90] = -9999, 999
    with pytest.warns(DataWarning) as said:
        model = kind().fit(x, y)
    assert [str(each.message)[:19] for each in said] == [
        "In row 30, 31, 32, ",
        "In row 90, the targ",
    ]
    assert_as_on_clean_rows(model, np.c_[NEW_X, np.full((3000, 3), 5e6)])


@pytest.mark.parametrize("tail", [lambda r: r.lognormal(0, 2, 300), lambda r: r.standard_t(2, 300)])
def test_a_heavy_tail_is_not_stray(tail):
    assert np.mean([strays(tail(np.random.default_rng(seed))).any() for seed in range(200)]) < 0.05


@pytest.mark.parametrize(
    ("rest", "odd", "are_stray"),
    [
        (Y, [999] * 9, True),
        (np.where(X[:, 0] > 1, X[:, 0], 0), [9999], True),
        (Y, [1900, 2000, 2100], False),
    ],
)
def test_placeholders_are_stray_and_a_cluster_is_not(rest, odd, are_stray):
    assert strays(np.r_[rest, odd]).tolist() == [False] * len(rest) + [are_stray] * len(odd)


def test_heavy_tails_are_learnt_at_every_level():
    noise = np.random.default_rng(0).standard_t(3, 8000)
    x = plane(8000, 1)[0]
    model, y = (
        MCDropoutRegressor().fit(x[:2000], x[:2000, 0] + noise[:2000]),
        x[2000:, 0] + noise[2000:],
    )
    cdf = model.predict_distribution(x[2000:]).cdf(y)
    for level, allowed in ((0.5, 0.04), (0.9, 0.02), (0.99, 0.008)):
        assert np.mean(abs(cdf - 0.5) < level / 2) == pytest.approx(level, abs=allowed)


def test_an_empty_cell_is_averaged_over_given_the_rest_of_its_row():
    def twin(x):
        return np.c_[x, x[:, 1] + 0.1 * np.sin(99 * x[:, 2])]

    model, new = MCDropoutRegressor().fit(twin(X), Y), twin(NEW_X)
    strong, redundant = (np.where(np.arange(5) == i, np.nan, new) for i in (0, 1))
    assert 0.85 < coverage(model, strong, NEW_Y) < 0.95
    assert width(model, redundant) < 1.2 * width(model, new) < 0.5 * width(model, strong)
    np.testing.assert_allclose(model.predict(strong[7:8]), model.predict(strong)[7:8], atol=1e-5)


def test_the_spread_of_an_empty_cell_does_not_shrink_with_the_noise():
    """Dropout spreads the passes further than this little noise, so calibration narrows them."""
    fitted = MCDropoutRegressor(dropout=0.2).fit(X, 2 * X[:, 0] + 0.01 * Y)
    _, deviations = fitted.predict(np.c_[np.full(50, np.nan), NEW_X[:50, 1:]], return_std=True)
    assert np.median(deviations) == pytest.approx(2, rel=0.15)


@both
def test_emptiness_that_training_saw_is_information(kind):
    def draw(rows, seed):
        x, y = plane(rows, seed)
        empty = np.arange(rows) % 4 == 0
        x[empty, 0] = np.nan
        return x, y + 10 * empty, empty

    model, (x, y, empty) = kind().fit(*draw(500, 0)[:2]), draw(4000, 1)
    assert model.predict(x[empty]).mean() == pytest.approx(10, abs=1)
    for rows in (empty, ~empty):
        assert 0.84 < coverage(model, x[rows], y[rows]) < 0.96


def panel(people, visits, seed):
    """Each person has a level of their own, which their two traits give away to a network."""
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), visits)
    traits, level = random.normal(size=(2, people))[:, person], random.normal(0, 2, people)[person]
    dose = random.normal(size=len(person))
    frame = pd.DataFrame({"id": 1000 * seed + person, "a": traits[0], "b": traits[1], "dose": dose})
    return frame, dose + level + 0.3 * random.normal(size=len(person))


@pytest.mark.parametrize("how", ["guessed", "named", "labels", "category"])
def test_new_people_get_the_spread_that_held_out_people_needed(how):
    (frame, y), (new, truth) = panel(40 if how == "category" else 90, 8, 0), panel(500, 2, 1)
    groups = {"named": "who", "labels": frame.id}.get(how)
    frame, new = (
        {
            "guessed": each,
            "named": each.rename(columns={"id": "who"}),
            "labels": each.drop(columns="id").to_numpy(),
            "category": each.assign(town="t" + each.id.astype(str)).drop(columns="id"),
        }[how]
        for each in (frame, new)
    )
    model = MCDropoutRegressor().fit(frame, y, groups=groups)
    assert 0.83 < coverage(model, new, truth) < 0.98
    assert how != "category" or width(model, frame) < width(model, new) / 3


def test_fit_holds_out_whole_groups_and_validates_forward_and_predict_marks_rows(command):
    frame, y = panel(90, 5, 0)
    walk = np.random.default_rng(0).normal(0, 0.6, 450).cumsum()
    order = np.random.default_rng(1).permutation(450)
    frame = frame.assign(day=pd.date_range("2020-01-01", periods=450)[order], y=y + walk[order])
    frame.rename(columns={"id": "who"}).to_csv("t.csv", index=False)
    words = "fit", "t.csv", "--target", "y", "--method", "dropout", "--model", "m"
    found = command(*words, "--group", "who", "--bounds", "-99,", "--json").json
    (shift,) = found["shifts"]
    assert (found["whole_groups"], shift["column"], shift["kind"]) == (True, "day", "later")
    assert found["scores"]["dropout"]["rmse"] > 1.5
    assert shift["coverage"] < 0.85 < 1.2 < shift["factor"]

    days = ["2021-03-25", "2021-03-26", "2020-05-05", "2020-05-05"]
    pd.DataFrame({"a": [0, 0, 50, None], "b": 0, "dose": 0, "day": days}).to_csv(
        "new.csv", index=False
    )
    ran = command("predict", "m", "new.csv")
    rows = pd.read_csv(io.StringIO(ran.out), keep_default_na=False)
    notes = ["", "day is after the training dates", "a is outside the training range", "a is empty"]
    assert rows.note.tolist() == notes
    assert rows["std"][1] / rows["std"][0] == pytest.approx(shift["factor"], rel=0.05)
    assert "Marked 3 rows of 4" in ran.err


def test_a_distribution_reads_a_reused_buffer_as_it_now_stands():
    model, buffer = MCDropoutRegressor(epochs=3).fit(X, Y), X[:2].copy()
    distribution = model.predict_distribution(buffer)
    buffer[:, 0] = 50, np.nan
    with pytest.warns(DataWarning):
        np.testing.assert_array_equal(distribution.std(), model.predict(buffer, return_std=True)[1])


def test_the_estimators_warn_once():
    model = MCDropoutRegressor(epochs=3).fit(X, Y)
    with warnings.catch_warnings(record=True, action="default") as said:
        model.predict(X)
        model.predict(X * [1, 50, 1, 1])
        model.predict_interval(X[:9] * [1, 50, 1, 1])
    assert [str(each.message).split(": ")[1] for each in said] == [
        "x1 is outside the training range"
    ]


def test_twenty_rows():
    found = [
        coverage(MCDropoutRegressor().fit(*plane(20, seed)), NEW_X[:500], NEW_Y[:500])
        for seed in range(25)
    ]
    assert 0.86 < np.mean(found) < 0.95


def test_bounds():
    y = np.exp(Y / 3)
    auto, free, capped = (
        MCDropoutRegressor(bounds=each).fit(X, y) for each in ("auto", None, (None, y.max()))
    )
    assert min(auto.predict(NEW_X).min(), auto.sample(NEW_X, 5).min()) == 0
    assert free.predict_interval(NEW_X)[0].min() < 0 == auto.predict_interval(NEW_X)[0].min()
    assert capped.predict_interval(3 * NEW_X)[1].max() == y.max()
    assert MCDropoutRegressor(epochs=3).fit(X, 0 * Y + 1e-9).predict(NEW_X).max() == 1e-9
    with pytest.raises(InputError, match=f"row {y.argmax()}: the target"):
        MCDropoutRegressor(bounds=(0, np.sort(y)[-2])).fit(X, y)
    with pytest.raises(InputError, match="bounds must be"):
        MCDropoutRegressor(bounds=(1, 0)).fit(X, y)


def test_one_wild_member_makes_no_absurd_interval():
    estimator = DropoutEnsembleRegressor(members=2).fit(X[:60], Y[:60])
    networks = estimator.model_.networks
    sane, other = networks.members
    wild = replace(networks, members=(sane, replace(other, weights=8 * other.weights)))
    estimator.model_ = replace(estimator.model_, networks=wild)
    assert np.abs(estimator.predict_interval(X[:60])).max() < 3 * np.ptp(Y[:60])


@given(st.integers(0, 1000))
def test_a_plateau_has_the_least_squared_error(seed):
    random = np.random.default_rng(seed)
    means = 1e6 + 5 * random.normal(size=200)
    y = means.clip(1e6 - 3, 1e6 + 4) + random.normal(size=200)
    low, high = fit_plateaus(means, y, 1.0)
    tried = np.linspace(1e6, means.max(), 500)
    best = min(np.sum((np.minimum(means, each) - y) ** 2) for each in tried)
    assert np.sum((np.minimum(means, high) - y) ** 2) <= best + 1e-6
    assert low == pytest.approx(1e6 - 3, abs=1)
    assert fit_plateaus(means, means + random.normal(size=200), 1.0) == (-np.inf, np.inf)


def test_a_huge_house_is_not_priced_by_its_size_if_the_last_one_was_cheap():
    random = np.random.default_rng(0)
    x = np.c_[random.lognormal(0, 0.3, 1500), random.normal(size=(1500, 3))]
    y = 100 * x[:, 0] * np.exp(0.1 * x[:, 1] + 0.05 * random.standard_t(4, 1500))
    x[0, 0], y[0] = 6, 80
    model = DropoutEnsembleRegressor().fit(x, y)
    new = np.array([[5.5, 0, 0, 0], [1, 0, 0, 0]])
    (huge, ordinary), (lower, upper) = model.predict(new), model.predict_interval(new)
    assert huge < 260
    assert lower[0] < 80 < 400 < upper[0]
    assert ordinary == pytest.approx(100, rel=0.05)
    model.save("houses.model")
    np.testing.assert_array_equal(load_model("houses.model").predict(new), [huge, ordinary])


def test_a_new_period_is_allowed_to_be_worse_than_the_worst_only_if_periods_differ():
    needed = np.linspace(0, 1, 101) / 0.9
    assert _next_period([needed] * 3, 0.9) == pytest.approx(1)
    assert _next_period([needed, 1.1 * needed, 0.9 * needed], 0.9) == pytest.approx(1.21)
    assert _next_period([needed, 5 * needed], 0.9) == pytest.approx(6)
