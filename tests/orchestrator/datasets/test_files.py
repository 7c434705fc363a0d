import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from tabsweep.schemas.errors import InputError
from tests.support.helpers import load

ROWS = [
    [20 + 7 * i % 40, None if i == 3 else 900.5 + 61.25 * i, datetime.date(2024, 1 + i % 12, 1 + 5 * i % 28),
     ["Köln", "Oslo", "None", None][i % 4], i % 3 == 0, ["no", "yes"][i % 5 == 0]]
    for i in range(30)
]  # fmt: skip
HEADER = ["age", "income", "joined", "city", "active", "churned"]


def as_text(separator=",", number="{:.2f}".format, date="%Y-%m-%d", missing="", header=HEADER):
    def cell(value):
        if isinstance(value, datetime.date):
            return value.strftime(date)
        return (
            missing if value is None else number(value) if isinstance(value, float) else str(value)
        )

    return "".join(separator.join(map(cell, row)) + "\n" for row in [header, *ROWS])


def read(text, name="t.csv", target="churned", notes=None, **options):
    Path(name).write_bytes(text.encode(options.get("encoding", "utf-8")))
    return load(name, notes, target=target, **options)


def continental(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def test_the_clean_file_by_hand():
    data = read(as_text())
    assert (data.classes, data.levels) == (("no", "yes"), (0, 0, 0, 3, 2))
    np.testing.assert_array_equal(data.X[0], [20, 900.5, 19723, 0, 1])
    np.testing.assert_array_equal(data.X[3], [41, np.nan, 19829, np.nan, 1])


VARIANTS = {
    "semicolons and decimal commas": as_text(";", continental),
    "tabs": as_text("\t"),
    "bars": as_text("|"),
    "byte-order mark and Windows line ends": "\ufeff" + as_text().replace("\n", "\r\n"),
    "old Mac line ends": as_text().replace("\n", "\r"),
    "blank rows": "\n" + as_text().replace("yes\n", "yes\n\n,,,,,\n  \n"),
    "a title": "Customers who churned,,,,,\nExported in May\n\n" + as_text(),
    "Excel's separator hint": "sep=;\n" + as_text(";"),
    "spaces": as_text(", "),
    "the target's case": as_text(header=[*HEADER[:-1], " Churned "]),
    "thousands": as_text(number='"${:,.2f}"'.format),
    "a trailing separator": as_text().replace("\n", ",\n"),
    "a total": as_text() + "Total,99999,,,,\n",
    "TRUE": as_text().replace("True", "TRUE", 3).replace("False", "false"),
    **{
        f"missing as {word}": as_text(missing=word)
        for word in ("NA", "N/A", "#N/A", "null", "?", "NaN")
    },
    **{
        f"dates as {style}": as_text(";", date=style)
        for style in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d-%b-%Y",
            "%B %d, %Y",
            "%Y-%m-%dT00:00:00Z",
        )
    },
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_files_result(variant):
    assert read(VARIANTS[variant]).checksum == read(as_text()).checksum


def test_parquet_arff_and_xlsx_give_the_csvs_result():
    clean = read(as_text()).checksum
    pd.DataFrame(ROWS, columns=HEADER, index=np.arange(30)[::-1] ** 2).to_parquet("t.parquet")
    assert load("t.parquet", target="churned").checksum == clean
    kinds = ["NUMERIC", "REAL", "STRING", "{Oslo,Köln,None}", "{True,False}", "{yes,no}"]
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in zip(HEADER, kinds, strict=True))
    body = as_text(missing="?").partition("\n")[2]
    assert read(f"% note\n@relation t\n{head}@data\n{body}", "t.arff").checksum == clean
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "See the next sheet")
        sheet = book.add_worksheet()
        for number, row in enumerate([["A title"], [], HEADER, *ROWS]):
            sheet.write_row(number, 1, row)
    assert load("t.xlsx", target="churned").checksum == clean


def two_columns(values, labels="ab", separator=","):
    rows = [f"{value}{separator}{labels[i % len(labels)]}\n" for i, value in enumerate(values)]
    return f"x{separator}churned\n" + "".join(rows)


@pytest.mark.parametrize(
    ("text", "message", "option"),
    [
        (
            two_columns(["1.234", "2.500"], separator=";"),
            "1.234 or 1234.*`decimal`",
            {"decimal": ","},
        ),
        (two_columns(['"1,234"', '"2,500"']), "`decimal`", {"decimal": "."}),
        (two_columns(["01/02/2024", "03/04/2024"]), "`day_first`", {"day_first": True}),
        (two_columns(["Oslo", "oslo"]), "`letter_case`", {"letter_case": "ignore"}),
        (two_columns(range(6), ["EU", "NA", "SA"]), "`missing`", {"missing": []}),
        (two_columns([*range(12), "tbd"]), "'tbd'.*`missing`", {"missing": ["tbd"]}),
        (two_columns([1, 2, 3] * 9 + ["3+"]), "`categorical`", {"categorical": ["x"]}),
        (two_columns([1, 2, "inf"]), "inf.*`missing`", {"missing": ["inf"]}),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_option_that_settles_it(text, message, option):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **option).X.shape[1] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (two_columns(range(9), "a"), "'churned'.*'a' in every row"),
        (two_columns(range(99), [f"id{i}" for i in range(99)]), "too many"),
        ("x,churn\n1,a\n2,b\n", "Did you mean 'churn'"),
        ("x,churned,churned\n1,a,a\n2,b,b\n", "more than one column"),
        ("x,churned\n1,a\n2,5,b\n", "3 fields"),
        ("x,churned\n", "no rows"),
        ("", "no header"),
        (two_columns(["13/01/2024", "01/13/2024"]), "other way round"),
        (two_columns(["2024-02-30", "2024-02-01"]), "not a real date"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_can_be_set(encoding):
    assert read(as_text(), encoding=encoding).checksum == read(as_text(), "clean.csv").checksum
    with pytest.raises(InputError, match="`encoding`"):
        load("t.csv", target="churned")


def test_types_come_from_whole_columns_and_labels_stay_text():
    data = read(two_columns([7] * 30_000 + [0.4], ["1.1", "1.10", "None"]))
    assert (data.X[-1, 0], data.classes) == (0.4, ("1.1", "1.10", "None"))


def test_ids_free_text_and_rows_without_a_target_are_set_aside_and_mentioned():
    rows = [
        f"{i},{900 - 3 * i},remark {i},,{i % 7},{'ab'[i % 2] if i != 1 else ''}\n"
        for i in range(40)
    ]
    notes = []
    data = read(",customer_id,remark,empty,x,churned\n" + "".join(rows), notes=notes)
    assert data.X.shape == (39, 1)
    assert data.row_ids[:3].tolist() == [0, 2, 3]
    assert len(notes) == 5


def test_a_test_file_shares_the_training_files_codes():
    Path("test.csv").write_text("churned;X\nb;red\na;blue\n")
    data = read(two_columns(["green", "red"] * 2), test="test.csv")
    assert data.X[:, 0].tolist() == [1, 2, 1, 2, 2, 0]
    assert data.split_keys.tolist() == [0, 0, 0, 0, 1, 1]


def test_a_group_or_time_column_splits_the_rows_and_is_not_a_feature():
    assert read(as_text(), time="joined").split_keys[0] == 19723
    assert read(as_text(), group="age").X.shape[1] == 4


@given(
    st.lists(st.floats(-1e9, 1e9).map(lambda v: round(v, 2)), min_size=2, max_size=8), st.booleans()
)
def test_any_amounts_survive_either_countrys_spelling(values, is_continental):
    spell = continental if is_continental else "{:,.2f}".format
    assert read(two_columns(map(spell, values), separator="\t")).X[:, 0].tolist() == values
