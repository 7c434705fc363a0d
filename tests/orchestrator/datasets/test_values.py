import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError
from tests.support.helpers import load

NAN = np.nan


def table(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({"label": (["a", "b"] * rows)[:rows]} | columns)


def test_sodium_is_a_value_whether_or_not_na_is_listed(saved):
    for options in ({}, {"missing": ["NA"]}):
        data = saved(table(ion=["Na", "K", "NA", "Cl"], dose=["1", "Na", "2", "3"]), **options)
        np.testing.assert_array_equal(data.X.T, [[2, 1, NAN, 0], [1, NAN, 2, 3]])


@pytest.mark.parametrize("others", [["ZA", "BW"], ["EMEA", "APAC"]])
def test_na_among_codes_is_asked_about_and_both_answers_work(others, saved, advised):
    content = table(
        area=["NA", *others] * 4, size=["NA", *range(11)], colour=["?", "red", "tan"] * 4
    )
    as_code, as_missing = (saved(content, missing=words) for words in advised(content))
    assert (as_code.levels, as_missing.levels) == ((3, 0, 2), (2, 0, 2))
    assert np.isnan(as_code.X[0]).tolist() == [False, True, True]


@pytest.mark.parametrize("others", [["M", "F"], ["YES", "NO"], ["MALE", "FEMALE"], ["lo", "hi"]])
def test_na_among_other_words_is_missing(others, saved):
    assert saved(table(x=["NA", *others])).levels == (2,)


@pytest.mark.parametrize("huge", ["1E31", "9.96920996838687e+36", "-1.7976931348623157E308", "Inf"])
def test_a_huge_value_can_be_listed_as_the_message_prints_it(huge, saved, advised):
    content = table(x=["1.5", huge, "N/A", "2"])
    [words] = advised(content)
    np.testing.assert_array_equal(saved(content, missing=words).X[:, 0], [1.5, NAN, NAN, 2])


def test_a_listed_number_is_missing_in_any_spelling_and_type(saved):
    content = table(x=[-999.0, 0.5, 2, 3], z=np.float32([1, 3.4028235e38, 2, 3]))
    content.to_parquet("t.parquet")
    with pytest.raises(InputError, match=r"3\.4028234663852886e\+38"):
        load("t.parquet", target="label")
    data = load("t.parquet", target="label", missing=[-999, 3.4028234663852886e38])
    assert np.isnan(data.X).sum(axis=0).tolist() == [1, 1]
    assert np.isnan(saved(content[["x", "label"]], missing=[-999]).X[0, 0])


def test_words_that_look_alike_are_one_value(saved):
    words = ["São Tomé", unicodedata.normalize("NFD", "São Tomé"), "São\xa0Tomé", "Lima"]
    data = saved(pd.DataFrame({"city": words, "label": words}))
    assert (data.levels, data.classes) == ((2,), ("Lima", "São Tomé"))


def test_a_whole_class_is_one_class_with_or_without_its_zero(saved):
    assert saved(table(x=[1, 5, 2, 7], label=["1", "1.0", "0.0", "0"])).classes == ("0", "1")


@pytest.mark.parametrize(
    ("labels", "positive"),
    [([0.0, 1.0], 1.0), ([0.0, 1.0], 1), ([0, 1], 1.0), (["no", "yes"], True), (["N", "Y"], "y")],
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_positive_class_is_found_however_it_is_typed(labels, positive, suffix):
    content = table(x=[1, 5, 2], label=[*labels, labels[1]])
    getattr(content, f"to_{suffix}")(f"t.{suffix}", index=False)
    spec = DatasetSpec(path=f"t.{suffix}", target="label", positive=positive)
    assert Catalog(Path.cwd()).sources(spec)[0].positive == 1


def test_a_test_file_with_other_classes_is_refused(saved, advised):
    table(x=[1, 2], label=["a!", "b!"]).to_csv("test.csv", index=False)
    with pytest.raises(InputError, match="lacks: 'a!', 'b!'. The training file has 'a', 'b'"):
        saved(table(x=[3, 4]), test="test.csv")
    table(x=[1, 2], label=["a", "c"]).to_csv("test.csv", index=False)
    [words] = advised(table(x=[3, 4]), test="test.csv")
    assert saved(table(x=[3, 4]), test="test.csv", missing=words).y.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("train", "test", "suffix", "expected"),
    [
        ([True, False], [0, 1], "csv", [1, 0, 0, 1]),
        ([1, 0], [False, True], "csv", [1, 0, 0, 1]),
        ([True, False], [0.0, NAN], "parquet", [1, 0, 0, NAN]),
        (pd.Categorical([10, 7]), [7.0, 10.0], "feather", [0, 1, 1, 0]),
        (np.array([1, 2], "m8[s]"), np.array([3000, 4000], "m8[ms]"), "parquet", [1, 2, 3, 4]),
    ],
)
def test_a_test_file_may_write_the_same_values_differently(train, test, suffix, expected):
    for name, values in (("train", train), ("test", test)):
        getattr(table(x=values), f"to_{suffix}")(f"{name}.{suffix}")
    data = load(f"train.{suffix}", target="label", test=f"test.{suffix}")
    np.testing.assert_array_equal(data.X[:, 0], expected)


@pytest.mark.parametrize("train", [["2024-01-01", "2024-03-05"], ["low", "high"]])
def test_a_test_file_with_another_kind_of_value_is_refused(train, saved):
    table(x=[1704067200, 1709596800]).to_csv("test.csv", index=False)
    with pytest.raises(InputError, match="column 'x': it holds numbers in the test file"):
        saved(table(x=train), test="test.csv")
