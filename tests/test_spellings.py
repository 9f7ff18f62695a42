"""Numbers, dates and labels in any spelling: read rightly, or refused, and never misread."""

import io
import os
import re
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TESTS, process
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from uci_dropout import InputError
from uci_dropout.tables.encoding import encode
from uci_dropout.tables.examples import read_examples
from uci_dropout.tables.reading import read_table
from uci_dropout.tables.sheet import Layout

DATES = [
    *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d-%m-%Y", "%Y%m%d"),
    *("%m/%d/%y", "%d/%m/%y", "%d-%b-%y", "%b %d, %Y", "%A, %d %B %Y", "%d%b%Y"),
    *("%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%B %Y", "%m.%Y", "%Y-%m"),
]
UNITS = ["{}", "${}", "{} €", "CHF {}", "{}%", "{} sq ft", "{}kg", "₹ {}", "{} m²"]


def spelt(values, decimals, marks, unit, missing):
    group, decimal = marks
    swap = str.maketrans({",": group, ".": decimal})
    return [
        missing if np.isnan(each) else unit.format(f"{each:,.{decimals}f}".translate(swap))
        for each in values
    ]


@pytest.mark.oldest
@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 10**6),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
    sep=st.sampled_from(",;\t|"),
    date=st.sampled_from(DATES),
    unit=st.sampled_from(UNITS),
    missing=st.sampled_from(["", "NA", "?", "-", "#DIV/0!", "null", "n/a"]),
    title=st.sampled_from(["", "Sales by y, 2021\n\n"]),
    suffix=st.sampled_from([".csv", ".txt"]),
)
def test_a_random_table_in_a_random_form(seed, marks, sep, date, unit, missing, title, suffix):
    """A refusal must name a flag that then works."""
    assume(sep != marks[1])  # in a file that commas separate, "108,099" is taken for thousands
    random, rows = np.random.default_rng(seed), 40
    decimals, y_decimals = random.integers(0, 4, 2)
    amount, y = (random.normal(0.5, 1, rows) * 10 ** random.uniform(1, 6) for _ in "ab")
    amount, y = (
        np.where(random.random(rows) < 0.1, np.nan, amount.round(decimals)),
        y.round(y_decimals),
    )
    days = pd.Timestamp("2019-03-01") + pd.to_timedelta(
        random.integers(0, random.choice([10, 900]), rows), "D"
    )
    days += pd.to_timedelta(random.integers(0, 1440, rows) * ("%M" in date), "min")
    days = (
        days
        if "%d" in date
        else pd.DatetimeIndex([*days[1:], "2020-05-01"]).to_period("M").to_timestamp()
    )
    labels = random.choice(["north", "South", "east, far"], rows)
    frame = pd.DataFrame(
        {"amount": spelt(amount, decimals, marks, unit, missing), "day": days.strftime(date)}
    )
    frame = frame.assign(side=labels, y=spelt(y, y_decimals, marks, "{}", ""))
    (path := Path("table").with_suffix(suffix)).write_text(
        title + frame.to_csv(sep=sep, index=False), "utf-8"
    )

    remedies = {
        "--decimal": {"decimal": marks[1]},
        "--date-order": {"date_order": "mdy" if date[1] == "m" else "dmy"},
    }
    flags = {}
    while True:
        try:
            found = read_examples(path, "y", **flags)
            break
        except InputError as error:
            flags |= remedies.pop(re.search(r"--[\w-]+", str(error))[0])
    since_1970 = (days - pd.Timestamp(0)) / pd.Timedelta(days=1)
    expected = np.c_[amount, since_1970, labels[:, None] == ["east, far", "north", "South"]]
    np.testing.assert_allclose(found.x, expected, rtol=1e-12)
    np.testing.assert_allclose(found.y, y, rtol=1e-12)


def column(cells, **flags):
    cells = np.resize(cells, 24)
    pd.DataFrame({"a": cells, "y": np.arange(24) % 7}).to_csv("train.csv", index=False)
    return read_examples(Path("train.csv"), "y", **flags)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(1,200.50)", "\N{MINUS SIGN}3", "$(4)", "5-"], [-1200.5, -3, -4, -5]),
        (["500.-", "12.50"], [500, 12.5]),
        (["$ -", "$5.50"], [0, 5.5]),
        (["0", "2%"], [0, 2]),
        (["$500/mo", "$20/mo"], [500, 20]),
        (["13/01/69", "13/01/70", "13/01/68"], [-353, 12, -719]),
        (["13/01/1970 12:00", "14/01/1970"], [12.5, 13]),
        (["1970-W02", "1970-W03"], [4, 11]),
        (["1970 Feb", "1970 Jan"], [31, 0]),
        (["1,23,456", "12"], [123456, 12]),
        (["1e3 kg", ".5 kg", "NA"], [1000, 0.5, np.nan]),
        (["January 2nd, 1970", "February 1st, 1970"], [1, 31]),
        (["Jan. 2, 1970", "Sept. 1, 1970", "May 1, 1970"], [1, 243, 120]),
        (["Q1 1970", "Q2 1970"], [0, 90]),
        (["1970-01-02T01:00+01:00", "1970-01-03T00:00Z"], [1, 2]),
        (["6:00", "18:00"], [0.25, 0.75]),
        (["6:00 PM", "12:00 AM"], [0.75, 0]),
        (["1 days 12:00:00", "0 days 06:00:00"], [1.5, 0.25]),
    ],
)
def test_a_spelling(cells, values):
    np.testing.assert_allclose(column(cells).x[: len(values), 0], values)


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd"],
        ["3A", "4A"],
        ["+", "-"],
        ["Average", "Good"],
        ["1.2.3", "1.3.0"],
        ["May", "June"],
        ["1 BHK", "Studio"],
        ["2XL", "XL"],
        ["4", "4 or more"],
    ],
)
def test_labels_stay_labels_and_lose_no_row(cells):
    found = column(cells)
    assert (len(found.y), len(found.columns[0].categories)) == (24, 2)


@pytest.mark.parametrize(
    ("training", "flags", "new", "expected"),
    [
        (["13/01/1970", "02/01/1970"], {}, "01/02/1970", [31]),
        (["01/13/1970", "01/02/1970"], {}, "01/02/1970", [1]),
        (["1.234,5", "7"], {}, "3.477", [3477]),
        (["1,234.5", "7"], {}, "3.477", [3.477]),
        (["1,5", "7"], {}, "2.25", [2.25]),
        (["1", "2"], {"categorical": "a"}, "1.0", [1, 0]),
        (["1.0", "2.0"], {"categorical": "a"}, "2", [0, 1]),
        (["007", "012"], {"categorical": "a"}, "7", [1, 0]),
        (["True", "False"], {}, "1", [0, 1]),
        (["13/01/1970", "02/01/1970"], {}, "01/13/1970", "is not dmy as in training"),
        (["5", "59005"], {}, "45k", "in training it was a plain number"),
        (["$5", "$6"], {}, "€5", "in training it was in '$'"),
        (["5%", "16%"], {}, "0.05", "could be fractions"),
    ],
)
def test_a_short_new_file_reads_as_training_did(training, flags, new, expected):
    columns = column(training, **flags).columns
    Path("new.csv").write_text(f"a;b\n{new};x\n", "utf-8")
    sheet = read_table(Path("new.csv"), Layout(), ["a"])
    if isinstance(expected, str):
        with pytest.raises(InputError, match=re.escape(expected)):
            encode(sheet, columns)
    else:
        assert encode(sheet, columns).tolist() == [expected]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*(f"{i}.5K" for i in range(23)), "950"], "'950' is not in 'k'"),
        (["1.000", "1.020", "95"], "--decimal"),
        (["101.720 €", "99.125 €"], "--decimal"),
        (["45:30", "1:45:30"], "hours or minutes"),
        (["13/01/49", "13/01/50"], "either century"),
    ],
)
def test_what_could_be_misread_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        column(cells)


def test_a_true_row_that_only_looks_like_a_summary_stays():
    frame = pd.DataFrame({"a": np.arange(40.0), "who": "Ann", "y": np.arange(40) % 5 + 1})
    frame.loc[[12, 14], "who"] = "Average", "Max"
    frame.loc[[7, 22], ["a", "who"]] = np.nan
    frame.to_csv("t.csv", index=False)
    assert len(read_examples(Path("t.csv"), "y").y) == 40


def test_a_flag_that_cannot_apply_is_refused():
    with pytest.raises(InputError, match="--sheet does not apply"):
        column([1, 2], sheet="x")


def test_output_is_utf_8_and_keeps_a_files_permissions(command):
    model = TESTS / "fixtures/dropout-1.model"
    Path("new.csv").write_text("floor area,rooms,town,garden\n50,2,Łódź,True\n", "utf-8")
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output, _ = process(
        "predict", model, "new.csv", "--keep", "town", env=env, encoding="utf-8", errors="replace"
    ).communicate()
    assert pd.read_csv(io.StringIO(output)).town[0] == "Łódź"
    Path("out.csv").touch(0o600)
    command("predict", model, "new.csv", "--output", "out.csv")
    assert stat.S_IMODE(Path("out.csv").stat().st_mode) == 0o600
