"""One value written in two ways, and ways that could mean two things."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tabsweep import ContextClassifier
from tabsweep.schemas.errors import InputError
from tests.support.helpers import load, write

MOMENTS = pd.to_datetime(np.random.default_rng(0).integers(1.5e9, 1.7e9, 200), unit="s")


def test_codes_and_groups_are_one_whether_or_not_a_file_wrote_them_as_floats(noise, saved):
    first = noise(code=np.arange(200) % 4 + 10115)
    first.astype({"code": float}).to_csv("test.csv", index=False)
    data = saved(first, test="test.csv", categorical=["code"])
    assert (data.levels[0], data.X[:200, 0].tolist()) == (4, data.X[200:, 0].tolist())
    joined = first.to_csv(index=False) + Path("test.csv").read_text()
    assert len(set(saved(joined, group="code").split_keys)) == 4


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (["15%", "40%"], ["15", "40"], "percentages"),
        (["1.125", "2.25"], ["1,125", "2,375"], "one decimal mark"),
    ],
)
def test_a_test_file_that_writes_numbers_otherwise_is_refused(noise, saved, train, test, message):
    noise(rate=test * 100).to_csv("test.csv", index=False)
    with pytest.raises(InputError, match=message):
        saved(noise(rate=train * 100), test="test.csv")


def test_the_estimator_takes_a_share_for_a_percentage_but_not_the_bare_number():
    fitted = ContextClassifier("logreg").fit(pd.DataFrame({"rate": ["15%", "40%"] * 9}), [0, 1] * 9)
    assert fitted.predict(pd.DataFrame({"rate": [0.15, 0.4]})).tolist() == [0, 1]
    with pytest.raises(InputError, match="percentages"):
        fitted.predict(pd.DataFrame({"rate": [15, 40]}))


def test_levels_are_found_again_after_float32_or_arrow():
    y = [0, 1, 2] * 9
    doses = pd.DataFrame({"dose": np.float32([0.1, 0.2, 0.3] * 9)})
    bins = doses.assign(dose=pd.cut(np.array(y), 3))
    for frame, later in (
        (doses.astype("category"), doses.astype(float)),
        (doses, doses.astype(float)),
        (bins, pa.Table.from_pandas(bins)),
    ):
        assert ContextClassifier("logreg", categorical="dose").fit(frame, y).score(later, y) == 1


def test_a_sheets_numbers_keep_their_values_and_a_list_lends_no_decimal_mark(noise, saved):
    noise(dose=["NA", 1.125, 2.375, 3] * 50).to_excel("t.xlsx", index=False, engine="xlsxwriter")
    assert load("t.xlsx", target="label", decimal=",").X[1:4, 0].tolist() == [1.125, 2.375, 3]
    with pytest.raises(InputError, match="Set `decimal`"):
        saved(noise(picked=["1,2", "2,3"] * 100, salary=["45,000", "900"] * 100))


@pytest.mark.parametrize("spelling", ["%Y-%m", "%m.%Y", "%d%b%Y", "%d/%m/%y"])
def test_other_spellings_of_a_date_keep_its_order(noise, saved, spelling):
    keys = saved(noise(at=MOMENTS.strftime(spelling)), time="at").split_keys
    assert np.abs(keys - (MOMENTS - pd.Timestamp(0)).days).max() < 31


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (MOMENTS.strftime("%y-%m-%d"), "start with its year"),
        ((MOMENTS - pd.Timedelta(days=365 * 60)).strftime("%m/%d/%y"), "either century"),
    ],
)
def test_a_year_of_two_digits_that_could_be_another_is_refused(noise, saved, written, message):
    with pytest.raises(InputError, match=message):
        saved(noise(at=written))


def test_times_of_day_are_numbers(noise, saved):
    seconds = saved(noise(at=MOMENTS.strftime("%H:%M:%S"))).X[:, 0] / 1e6
    assert seconds.tolist() == (MOMENTS - MOMENTS.normalize()).total_seconds().tolist()


def test_files_joined_in_another_order_are_refused_and_a_sheets_error_is_no_class(noise, saved):
    with pytest.raises(InputError, match="another order"):
        saved(noise().to_csv(index=False) + noise()[["v", "u", "label"]].to_csv(index=False))
    assert saved(noise().assign(label=["0", "1"] * 99 + ["#DIV/0!", "."])).classes == ("0", "1")


def test_row_numbers_from_r_a_last_comma_and_parts_from_hive_give_the_clean_table(noise, saved):
    head, *rows = noise().to_csv(index=False).splitlines()
    write("parts/_SUCCESS", "")
    noise()[:50].to_parquet("parts/0.parquet", index=False)
    noise()[50:].to_parquet("parts/1_0", index=False)
    others = (
        saved(noise().to_csv(index_label=False)),
        saved(",\n".join([f"{head}\n{rows[0]}", *rows[1:], ""])),
        load("parts", target="label"),
    )
    assert {data.checksum for data in others} == {saved(noise()).checksum}


def test_more_row_numbers_are_set_aside(noise, saved):
    shuffled = np.random.default_rng(0).permutation(200)
    columns = {
        "obs": shuffled,
        "column0": shuffled,
        "id": shuffled % 180,
        "day": pd.date_range("2020", periods=200)[::-1],
    }
    assert saved(noise(**columns)).columns == ("u", "v")
