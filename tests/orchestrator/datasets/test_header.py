from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabsweep.schemas.errors import InputError
from tests.support.helpers import load

NUMBERS = pd.DataFrame([[i * i % 7, i / 8 + 0.1, 5 * i % 3, i % 2] for i in range(40)])
WORDS = pd.DataFrame([["pq"[i % 2], "rst"[i % 3], "uvw"[i % 5 // 2], "ep"[i % 4 // 2]] for i in range(40)])  # fmt: skip
MIXED = pd.DataFrame([[30 + i % 9, ["clerk", "cook"][i % 2], 4 + i % 3, "ny"[i % 3 == 0]] for i in range(40)])  # fmt: skip


@pytest.mark.parametrize("table", [NUMBERS, WORDS, MIXED])
@pytest.mark.parametrize("target", ["4", "1", "label", "e"])
def test_a_row_of_data_is_never_taken_for_the_header(table, target, saved):
    with pytest.raises(InputError, match="no header.*`header: false`"):
        saved(table.to_csv(header=False, index=False), target=target)


@pytest.mark.parametrize("table", [NUMBERS, WORDS, MIXED])
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ",")])
def test_without_a_header_columns_are_named_by_position(table, separator, decimal, saved):
    text = table.to_csv(header=False, index=False, sep=separator, decimal=decimal)
    named = saved(table.set_axis(["a", "b", "c", "label"], axis=1))
    assert saved(text, target=4, header=False).checksum == named.checksum


def test_a_sheet_can_lack_a_header_too():
    NUMBERS.to_excel("t.xlsx", header=False, index=False)
    with pytest.raises(InputError, match="`header: false`"):
        load("t.xlsx", target=4)
    assert load("t.xlsx", target=4, header=False).X.tolist() == NUMBERS.iloc[:, :3].values.tolist()


@pytest.mark.parametrize("table", [NUMBERS, WORDS, MIXED])
@pytest.mark.parametrize("index", [False, True])
def test_the_numbered_header_of_pandas_is_a_header(table, index, saved):
    data = saved(table.to_csv(index=index), target=3)
    assert (data.X.shape, data.classes) == ((40, 3), tuple(sorted(set(map(str, table[3])))))


def test_a_header_of_years_is_a_header(saved):
    table = MIXED.set_axis(["age", "job", 2023, 2024], axis=1)
    assert saved(table, target=2023).classes == ("4", "5", "6")


@pytest.mark.parametrize("names", [["a", "b", "c", "e"], [0, 1, 2, "e"]])
def test_a_class_may_share_the_targets_name(names, saved):
    assert saved(WORDS.set_axis(names, axis=1), target="e").X.shape == (40, 3)


def test_a_value_far_below_the_header_is_no_name_of_a_column(saved):
    table = WORDS.set_axis(["a", "b", "c", "label"], axis=1)
    table.loc[20, "b"] = "outcome"
    with pytest.raises(InputError, match="unknown column 'outcome'"):
        saved(table, target="outcome")


def test_a_header_is_not_read_as_data(noise, saved):
    with pytest.raises(InputError, match="Remove `header: false`"):
        saved(noise(), target=3, header=False)


def test_files_without_headers_must_be_equally_wide(saved):
    NUMBERS.to_csv("test.csv", header=False)
    with pytest.raises(InputError, match="4 columns, but its test file has 5"):
        saved(NUMBERS.to_csv(header=False, index=False), target=4, header=False, test="test.csv")


def test_the_header_of_a_file_joined_on_is_no_row(saved):
    text = WORDS.set_axis(["a", "b", "c", "label"], axis=1).to_csv(index=False)
    data = saved(text + text)
    assert (data.classes, len(data.y)) == (("e", "p"), 80)


def test_a_line_may_be_longer_than_the_csv_modules_limit():
    X = np.random.default_rng(0).normal(size=(4, 700))
    names = [f"{'gene' * 50}{i}" for i in range(700)]
    pd.DataFrame(X, columns=names).assign(label=list("abab")).to_csv("t.csv", index=False)
    assert len(Path("t.csv").read_text().partition("\n")[0]) > 2**17
    np.testing.assert_array_equal(load("t.csv", target="label").X, X)


def test_a_quote_that_swallows_rows_is_refused(saved):
    rows = [f"{i % 5},{'ab'[i % 2]},bolt\n" for i in range(30)]
    with pytest.raises(InputError, match="quote before '6 inch' is not closed"):
        saved("".join(["x,label,part\n", *rows, '1,a,"6 inch\n', *rows]))
    assert len(saved("".join(["x,label,part\n", *rows, '1,a,"two\nor, three\nlines"\n'])).y) == 31
