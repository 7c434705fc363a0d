import datetime
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.datasets.coding import CodingOptions, fit_coding
from tabsweep.orchestrator.datasets.frames import is_frame, raw_table
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError

NAN = np.nan
EPOCH = datetime.date(1970, 1, 1)
DAYS = [datetime.date(1970, 1, 14), datetime.date(1970, 2, 1)]
quickly = settings(max_examples=12)


def one_column(values):
    return raw_table(pd.DataFrame({"x": values}))


def objects(*values):
    return pd.Series(values, dtype=object)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (objects(1, 2.5, None), [1, 2.5, NAN]),
        (objects(Decimal("0.1"), Decimal("NaN"), pd.NA), [0.1, NAN, NAN]),
        (objects(2**70, 1), [2**70, 1]),
        (objects("1.5", 2, "N/A"), [1.5, 2, NAN]),
        (objects(True, None, False), [1, NAN, 0]),
        (objects(b"b", b"a"), [1, 0]),
        (objects(*DAYS, pd.NaT), [13, 31, NAN]),
        (objects(datetime.timedelta(seconds=2), None), [2e6, NAN]),
        (["0 days 00:00:02", "-1 days +23:59:59", None], [2e6, -1e6, NAN]),
        (pd.array([4, None], "Int8"), [4, NAN]),
        (np.float16([0.5, NAN]), [0.5, NAN]),
        (pd.arrays.SparseArray([0, 3]), [0, 3]),
        (pd.period_range("1970-01", periods=2, freq="M"), [0, 1]),
        (pd.cut([1, 7, 99], [0, 5, 9]), [0, 1, NAN]),
        (pd.Categorical([1, "many", None, 1]), [0, 1, NAN, 0]),
    ],
)
def test_each_dtype_gives_its_values_when_fitted_and_later(values, expected):
    coding, X = fit_coding(one_column(values))
    np.testing.assert_array_equal(X[:, 0], expected)
    np.testing.assert_array_equal(coding.code(one_column(values)), X)


@pytest.mark.parametrize(
    ("fitted", "later", "expected"),
    [
        (["red", "tan"], ["tan", "blue", None, " Red"], [1, 2, NAN, 0]),
        (["red", "tan"], [NAN, NAN], [NAN, NAN]),
        (["Yes", "yes", "no"], ["YES", "No"], [1, 0]),
        (["é", "z"], ["e\u0301"], [1]),
        (pd.Categorical(["NA", "EU"]), ["NA"], [1]),
        (pd.Categorical([2, 10]), [2.0, 10.0, 3.0], [1, 0, 2]),
        (pd.Categorical([2, 10]), ["2.0"], [1]),
        (pd.Categorical(pd.to_datetime(DAYS)), ["1970-02-01"], [1]),
        (pd.cut([1, 7], [0, 5, 9]), pd.cut([7], [0.0, 5.0, 9.0]), [1]),
        ([True, False], [0, 1], [0, 1]),
        (["yes", "no"], [False, True], [0, 1]),
        ([0, 1], [True, False], [1, 0]),
        ([0, 1], ["True", "false"], [1, 0]),
        ([1.5, 2], pd.Categorical([7, 3]), [7, 3]),
        ([1.5, 2], ["$1,200.50", "-"], [1200.5, NAN]),
        (["1,5", "900"], ["1.234"], [1234]),
        (DAYS, ["1970-01-03T12:00:00"], [2.5]),
        (["13/01/1970", "01/01/1970"], ["01/02/1970"], [31]),
        (["13/01/1970", "01/01/1970"], DAYS, [13, 31]),
        (np.array([1, 2], "m8[s]"), np.array([1500], "m8[ms]"), [1.5]),
        (np.array([1, 2], "m8[s]"), ["1 days"], [86400]),
    ],
)
def test_later_rows_get_the_codes_of_the_values_they_stand_for(fitted, later, expected):
    coding = fit_coding(one_column(fitted)).coding
    np.testing.assert_array_equal(coding.code(one_column(later))[:, 0], expected)


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (DAYS, [1123200]),
        (DAYS, ["1123200"]),
        (DAYS, ["01/02/1970"]),
        (["13/01/1970", "01/01/1970"], ["01/13/1970"]),
        ([1.5, 2], DAYS),
        ([1.5, 2], ["heavy"]),
        ([1.5, 2], [np.inf]),
        (["1,5", "2"], ["0.5"]),
        (["M", "F"], [0, 1]),
        ([True, False], [0.4]),
        (np.array([1, 2], "m8[s]"), [1]),
    ],
)
def test_later_rows_that_cannot_be_coded_alike_are_refused_by_column(fitted, later):
    coding = fit_coding(one_column(fitted)).coding
    with pytest.raises(InputError, match="column 'x'"):
        coding.code(one_column(later))


def test_a_coding_holds_no_rows_and_needs_no_column_that_it_set_aside():
    frame = pd.DataFrame({"txn": [f"T{i}" for i in range(9000)], "sum": np.arange(9000) / 7})
    kept = pickle.dumps(fit_coding(raw_table(frame)).coding)
    assert len(kept) < 1000
    coding = pickle.loads(kept)
    assert coding.set_aside == {"txn": "it is an id or free text"}
    assert coding.code(raw_table(pd.DataFrame({"Sum": [3], "other": ["z"]}))).tolist() == [[3]]
    with pytest.raises(InputError, match="column 'sum'"):
        coding.code(raw_table(frame[["txn"]]))
    assert fit_coding(raw_table(frame), CodingOptions(keep=["txn"])).coding.levels == (9000, 0)


def test_one_column_never_stands_in_for_another():
    coding = fit_coding(raw_table(pd.DataFrame({"t": [1, 2], "T": [300, 400]}))).coding
    with pytest.raises(InputError, match="had a column 'T'"):
        coding.code(raw_table(pd.DataFrame({"t": [1]})))
    with pytest.raises(InputError, match="more than one column is called 't'"):
        coding.code(raw_table(pd.DataFrame([[1, 2, 3]], columns=["t", "t", "T"])))


def test_an_array_keeps_every_column_and_is_matched_by_position():
    rows = [[i, None, f"word{i:02}"] for i in range(30)]
    coding, X = fit_coding(raw_table(rows))
    np.testing.assert_array_equal(X, [[i, NAN, i] for i in range(30)])
    named = pd.DataFrame(rows, columns=["3", "2", "1"])
    np.testing.assert_array_equal(coding.code(raw_table(named)), X)
    with pytest.raises(InputError, match="2 columns, but the training rows had 3"):
        coding.code(raw_table(np.zeros((1, 2))))
    assert fit_coding(raw_table(np.array([[1.5], [2]], ">f8"))).X.tolist() == [[1.5], [2]]
    with pytest.raises(InputError, match=r"shape \(3,\)"):
        raw_table([1, 2, 3])


def test_only_tables_are_frames():
    tables = [pd.DataFrame(), pl.DataFrame(), pa.table({})]
    others = [pd.Series(), pl.Series(), np.eye(2), {"a": [1]}, "t.csv"]
    assert list(map(is_frame, tables + others)) == [True] * 3 + [False] * 5


ROWS = st.lists(
    st.tuples(
        st.integers(-(10**6), 10**6).map(lambda cents: cents / 100),
        st.integers(0, 9),
        st.sampled_from(["ash", "elm", "Öl", "None"]),
        st.booleans(),
        st.dates(datetime.date(1950, 1, 1), datetime.date(2050, 1, 1)),
    ),
    min_size=2,
    max_size=15,
)
NAMES = ["amount", "count", "wood", "dry", "cut"]
CONTAINERS = {
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")),
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"wood": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "objects": lambda frame: frame.astype(object),
    "text": lambda frame: frame.astype(str),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow dtypes": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "narrow": lambda frame: frame.astype({"count": "uint8", "wood": "category", "cut": "M8[s]"}),
    "decimals": lambda frame: frame.assign(amount=[Decimal(str(v)) for v in frame.amount]),
    "object array": lambda frame: frame.to_numpy(),
    "text array": lambda frame: frame.to_numpy().astype(str),
    "lists": lambda frame: frame.to_numpy().tolist(),
}


def by_hand(rows):
    woods, drys = (sorted({row[i] for row in rows}) for i in (2, 3))
    return [[a, n, woods.index(w), drys.index(d), (day - EPOCH).days] for a, n, w, d, day in rows]


@quickly
@given(ROWS)
def test_the_container_and_the_dtypes_do_not_matter(rows):
    frame = pd.DataFrame(rows, columns=NAMES)
    coding = fit_coding(raw_table(frame)).coding
    for name, convert in CONTAINERS.items():
        table = raw_table(convert(frame))
        assert fit_coding(table).X.tolist() == coding.code(table).tolist() == by_hand(rows), name


@quickly
@given(ROWS, st.permutations(range(5)))
def test_the_order_of_columns_and_the_other_rows_do_not_matter(rows, order):
    frame = pd.DataFrame(rows, columns=NAMES).astype(str)
    coding, X = fit_coding(raw_table(frame.iloc[:, order]))
    assert X.tolist() == np.array(by_hand(rows))[:, order].tolist()
    assert coding.code(raw_table(frame[-1:])).tolist() == X[-1:].tolist()


@quickly
@given(ROWS, st.integers(0, 5), st.sampled_from(["id", "user_id", "Unnamed: 0"]), st.booleans())
def test_an_added_id_does_not_matter_to_a_sweep_of_any_frame(rows, position, name, as_words):
    frame = pd.DataFrame(rows, columns=NAMES).assign(label=[i % 2 for i in range(len(rows))])
    frame.insert(position, name, [f"u{i}" if as_words else 99 - 7 * i for i in range(len(rows))])
    for container in ("pandas", "polars", "arrow"):
        catalog = Catalog(Path.cwd(), frames={"mine": CONTAINERS[container](frame)})
        [source] = catalog.sources(DatasetSpec(path="mine", target="label"))
        assert source.data.X.tolist() == source.coding.code(raw_table(frame)).tolist()
        assert source.data.X.tolist() == by_hand(rows)


def test_a_key_that_rows_may_lack_is_still_not_taken_misspelt():
    rows = [{"signal": n % 7, "tag1": n % 2, "noise": n % 3} for n in range(30)] + [{"noise": 1}]
    coding = fit_coding(raw_table(rows)).coding
    assert np.isnan(coding.code(raw_table([{"noise": 2, "tag7": 1}]))).sum() == 2
    for key in ("signl", "signal2", "signal_in_volts"):
        for others in ([], rows[:1]):
            with pytest.raises(InputError, match=f"lack 'signal', and some have '{key}'"):
                coding.code(raw_table([*others, {key: 2, "noise": 0}]))
    with pytest.raises(InputError, match="'signal' inside 'meta'"):
        coding.code(raw_table([rows[0], {"meta": {"signal": 2}, "noise": 0}]))
