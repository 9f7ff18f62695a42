"""Users' tables: reading them as people save them."""

import csv
import gzip
import io
import logging
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import QUICK
from houses import houses, text, with_cell
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from uci_dropout import InputError, load_dataset
from uci_dropout.tables.examples import read_examples
from uci_dropout.tables.reading import read_table
from uci_dropout.tables.sheet import Layout


def read(content, name="houses.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_examples(Path(name), "price", **options)


def binary(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def with_notes_first(file):
    with pd.ExcelWriter(file) as book:
        houses(30).to_excel(book, sheet_name="Old", index=False)
        pd.DataFrame({"Notes": ["price", "is in euros"]}).to_excel(book, sheet_name="About")
        houses().to_excel(book, sheet_name="Sales", index=False, startrow=1)
        book.sheets["Old"].sheet_state = "hidden"
        book.sheets["Sales"]["A1"] = "House sales"


SAME = {
    "semicolons": (text(sep=";"), {}),
    "decimal commas": (text(sep=";", decimal=","), {}),
    "decimal commas, declared": (text(sep=";", decimal=","), {"decimal": ","}),
    "tabs": (text(sep="\t"), {"name": "houses.tsv"}),
    "whitespace": (text(sep=" ").replace(" True ", "   True\t"), {"name": "houses.txt"}),
    "mark and CRLF": ("\ufeff" + text().replace("\n", "\r\n"), {}),
    "CR alone": ("\r" + text().replace("\n", "\r") + "\r", {}),
    "header's case": (text(houses().rename(columns=lambda name: f" {name.upper()} ")), {}),
    "padded cells": (text(sep=";").replace(";", " ; "), {}),
    "blank rows": ("\n" + text().replace("\n", "\n\n,,,,\n", 3) + "\n  \n", {}),
    "title, declared": ("Houses, 2024\n\n" + text(), {"skip_rows": 2}),
    "title": ("House price list\nprice,,,,\n" + text(), {}),
    "sep line": ("sep=~\n" + text(sep="~"), {}),
    "note below": (text() + "\nSource: the land registry\n", {}),
    "spaces before quotes": (text(sep=";", quoting=1).replace(";", "; "), {}),
    "gzip": (gzip.compress(text().encode()), {"name": "houses.csv.gz"}),
    "zip": (
        binary(lambda file: houses().to_csv(file, index=False, compression="zip")),
        {"name": "houses.zip"},
    ),
    "currency and units": (
        text(
            houses().assign(
                rooms=[f"{n} room{'s' * (n > 1)}" for n in houses().rooms],
                price=houses().price.map("€{:,.2f}".format),
            )
        ),
        {},
    ),
    "total on top": (text().replace("\n", f"\n,,,,{houses().price.sum():.2f}\n", 1), {}),
    "total of every column": (
        text()
        + f"{houses()['floor area'].sum()},{houses().rooms.sum()},,,{houses().price.sum()}\n",
        {},
    ),
    "total, average and maximum": (
        text()
        + "".join(
            f"{name},,,,{houses().price.agg(how):.0f}\n"
            for name, how in (("Total", "sum"), ("Average:", "mean"), ("Max", "max"))
        ),
        {},
    ),
    "subtotals": (
        text(houses()[:25])
        + f",,Subtotal,,{houses().price[:25].sum():.2f}\n"
        + text(houses()[25:], header=False)
        + f",,Subtotal,,{houses().price[25:].sum():.2f}\n"
        + f",,Grand total,,{houses().price.sum():.2f}\n",
        {},
    ),
    "means of every column": (
        text() + "{:.3f},{:.3f},,,{:.2f}\n".format(*houses().iloc[:, [0, 1, 4]].mean()),
        {},
    ),
    "averages of parts": (
        text(houses()[:25])
        + f",,North Average,,{houses().price[:25].mean():.2f}\n"
        + text(houses()[25:], header=False)
        + f",,Grand Average,,{houses().price.mean():.2f}\n",
        {},
    ),
    "notes below": (text() + "Notes:\nSource: ONS, 2021\n(60 rows)\n", {}),
    "a later sheet": (binary(with_notes_first), {"name": "houses.xlsx"}),
    "a named sheet": (binary(with_notes_first), {"name": "houses.xlsx", "sheet": "sales"}),
    "trailing separators": (text().replace("\n", ",\n"), {}),
    "trailing separators below the header": (
        text().replace("\n", ",\n").replace(",\n", "\n", 1),
        {},
    ),
    "decomposed accents": (text().replace("Å", "A\u030a", 3), {}),
    "all quoted": (text(quoting=1), {}),
    "row numbers": (houses().to_csv(), {}),
    "cp1252": (text().encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (text().encode("utf-16"), {"encoding": "utf-16"}),
    "xlsx": (
        binary(lambda file: houses().to_excel(file, index=False, startrow=2, startcol=1)),
        {"name": "houses.xlsx"},
    ),
    "parquet": (
        binary(houses().astype({"town": "category", "rooms": "Int64"}).to_parquet),
        {"name": "houses.parquet"},
    ),
}


@pytest.mark.oldest
@pytest.mark.parametrize(("content", "options"), SAME.values(), ids=SAME)
def test_files_as_people_save_them(content, options):
    frame, found = houses(), read(content, **options)
    towns = [frame.town == town for town in ("Lyon, Sud", "None", "Århus")]
    np.testing.assert_array_equal(
        found.x,
        np.column_stack([frame["floor area"], frame.rooms, *towns, ~frame.garden, frame.garden]),
    )
    np.testing.assert_array_equal(found.y, frame.price)


REFUSED = {
    "dots in a semicolon file": (
        text(
            houses()
            .assign(rooms=["950", "3.477"] * 30, price=range(60))
            .drop(columns="floor area"),
            sep=";",
        ),
        "'3.477' could have decimals or thousands. Give the decimal mark, as --decimal",
    ),
    "two decimal marks": (with_cell("floor area", "81,5"), "row 8, column 'floor area': '81,5'"),
    "odd separator": (text(sep="~"), "--sep"),
    "cp1252": (text().encode("cp1252"), "--encoding"),
    "utf-16": (text().encode("utf-16-le"), "--encoding"),
    "short last row": (text() + "50,2\n", "row 62 has 2 fields"),
    "long first row": (text().replace("\n", "\n7,", 1), "row 2 has 6 fields"),
    "stray word": (with_cell("rooms", "three"), "row 8, column 'rooms': 'three' is not a number"),
    "mostly stray": (
        text(houses().assign(rooms=["ask"] * 50 + list(range(10)))),
        "row 2, column 'rooms'",
    ),
    "word in the target": (with_cell("price", "ask"), "row 8, column 'price'"),
    "two currencies": (
        text(houses().assign(rooms=[f"${i}" for i in range(59)] + ["€5"])),
        "row 61, column 'rooms': '€5' is not in '$'",
    ),
    "infinity": (
        with_cell("floor area", "inf"),
        "row 8, column 'floor area': 'inf' is not a finite",
    ),
    "placeholder": (
        with_cell("floor area", 1e30),
        "row 8, column 'floor area': '1e+30' is over a million",
    ),
    "ambiguous dates": (
        text(houses().assign(sold="01/02/2024")),
        "--date-order mdy or --date-order dmy",
    ),
    "a date that is none": (
        text(houses().assign(sold=["13/01/2024"] * 59 + ["31/02/2024"])),
        "row 61, column 'sold'",
    ),
    "constant target": (text(houses().assign(price=1)), "is constant"),
    "ditto marks": (
        text().replace(",None,", ',",', 2).replace('"Lyon, Sud"', "Lyon"),
        "a stray quote",
    ),
    "few rows": (text(houses(19)), "at least 20"),
    "no rows": (text(houses(0)), "has 0 rows"),
    "nothing": ("", "no column 'price'"),
    "twin columns": (text(houses().assign(**{"rooms ": 1})), "2 columns called 'rooms'"),
    "no features": (text(houses()[["price"]]), "no column to predict from"),
    "many columns": (",".join(f"c{i}" for i in range(2001)), "limit of 2,000"),
    "many categories": (
        text(houses(3000).assign(town=[f"t{i // 2}x" for i in range(3000)])),
        "limit of 1,000",
    ),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_the_cause_is_named(content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(-30, 30), st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", ",")]))
def test_numbers_of_any_size_are_read(exponent, marks):
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(25, 2)) * 10**exponent, columns=["a", "price"]
    )
    found = read(text(frame, sep=marks[0], decimal=marks[1]), decimal=marks[1])
    np.testing.assert_allclose(np.c_[found.x, found.y], frame, rtol=1e-12)


def test_what_is_left_out_or_filled_in_is_said(caplog):
    frame = houses().assign(
        id=range(60), owner=[f"p{i}q" for i in range(60)], unit=1, zip=["007", "7"] * 30
    )
    frame["sold"] = pd.date_range("1970-01-03", periods=60, freq="2D")
    frame.loc[:2, "price"], frame.loc[5:8, "floor area"] = np.nan, np.nan
    with caplog.at_level(logging.INFO, "uci_dropout"):
        found = read(text(frame), categorical=["ZIP"], ignore=["rooms"])
    assert [column.name for column in found.columns] == [
        "floor area",
        "town",
        "garden",
        "zip",
        "sold",
    ]
    assert found.columns[3].categories == ("007", "7")
    assert (len(found.y), found.x[0, -1], np.isnan(found.x).sum()) == (57, 8, 4)
    for said in (
        "3 rows with no 'price'",
        "4 empty cells",
        "'id': it is an identifier",
        "'owner': it is an identifier",
        "'unit': it is constant",
    ):
        assert said in caplog.text


def test_a_table_under_the_protocol(command):
    frame = houses(200)
    frame.loc[:9, "rooms"] = np.nan
    Path("houses.csv").write_text(text(frame), "utf-8")
    table = "--dir", "houses.csv", "--target", "Price"
    found = command(*table, *QUICK, "--epochx", 10, "--splits", "0-3", "--json").json
    assert found["dataset"] == "houses"
    assert found["rmse"]["mean"] < 15_000
    assert 0.75 < found["coverage90"]["mean"] <= 1
    assert len(load_dataset("houses.csv", target="price").splits[0].test) == 20


def test_a_declared_category_may_be_called_na_and_months_are_dates():
    frame = houses().assign(region=["NA", "EU"] * 30, month=["1970-01", "1970-02"] * 30)
    found = read(text(frame), categorical="region")
    np.testing.assert_array_equal(found.x[:2, -3:], [[0, 1, 0], [1, 0, 31]])


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text('ab ,"\n', max_size=4), min_size=3, max_size=3), max_size=6),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_what_a_csv_writer_wrote_is_read_back_with_its_row_numbers(rows, quoting, newline):
    assume(
        not any(0 < 2 * cell.strip().count("\n") == cell.count(",") for row in rows for cell in row)
    )
    with Path("t.csv").open("w", newline=newline) as file:
        csv.writer(file, quoting=quoting, lineterminator="\n").writerows([list("xyz"), *rows])
    sheet = read_table(Path("t.csv"), Layout(), "xyz")
    cells = pd.DataFrame(
        {name: sheet.text(name).to_pylist() for name in "xyz"}, sheet.rows, dtype=object
    ).fillna("")
    written = {number: [cell.strip() for cell in row] for number, row in enumerate(rows, 2)}
    assert cells.T.to_dict("list") == {number: row for number, row in written.items() if any(row)}


def test_a_spreadsheets_dates_errors_and_row_numbers():
    frame = houses().assign(sold=pd.date_range("1970-01-02", periods=60)).astype({"rooms": object})
    frame.loc[1, "rooms"] = "#DIV/0!"
    found = read(binary(lambda file: frame.to_excel(file, index=False)), "houses.xlsx")
    assert (found.x[:2, -1].tolist(), np.isnan(found.x).sum()) == ([1, 2], 1)
    frame.loc[6, "rooms"] = "three"
    with pytest.raises(InputError, match="row 10, column 'rooms': 'three'"):
        read(binary(lambda file: frame.to_excel(file, index=False, startrow=2)), "houses.xlsx")


def test_a_tab_with_only_a_chart_is_not_the_first_sheet():
    houses().to_excel("plain.xlsx", index=False)
    book = openpyxl.load_workbook("plain.xlsx")
    book.create_chartsheet("chart", 0).add_chart(openpyxl.chart.BarChart())
    np.testing.assert_array_equal(read(binary(book.save), "houses.xlsx").y, houses().price)


def test_a_cell_merged_down_a_column_holds_for_each_of_its_rows():
    frame = houses().sort_values("town", ignore_index=True)
    frame.to_excel("plain.xlsx", index=False)
    book = openpyxl.load_workbook("plain.xlsx")
    for rows in frame.groupby("town").indices.values():
        book.active.merge_cells(f"C{rows[0] + 2}:C{rows[-1] + 2}")
    merged, plain = read(binary(book.save), "houses.xlsx"), read(text(frame))
    np.testing.assert_array_equal(merged.x, plain.x)
