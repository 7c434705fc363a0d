import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tabsweep.orchestrator.datasets import archives
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError
from tests.support.helpers import load


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "tar", "tar.gz", "zst", "lz4"])
def test_a_compressed_file_is_read_as_the_file_inside(suffix, noise, saved):
    path = f"t.csv.{suffix}"
    if suffix in ("zst", "lz4"):
        with pa.output_stream(path) as file:
            file.write(noise().to_csv(index=False).encode())
    else:
        noise().to_csv(path, index=False)
    [source] = Catalog(Path.cwd()).sources(DatasetSpec(path=path, target="label"))
    assert (source.name, source.data.checksum) == ("t", saved(noise()).checksum)


def test_an_archive_must_hold_one_table(noise):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("../README.md", "About the data")
        archive.writestr("__MACOSX/._a.parquet", "")
        archive.writestr("data/a.parquet", noise().to_parquet())
    assert load("t.zip", target="label").X.shape == (200, 2)
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.writestr("b.csv", noise().to_csv())
    with pytest.raises(InputError, match="several files .data/a.parquet, b.csv"):
        load("t.zip", target="label")


def test_a_damaged_or_oversized_archive_is_refused(noise, monkeypatch):
    noise().to_csv("t.csv.gz")
    Path("cut.csv.gz").write_bytes(Path("t.csv.gz").read_bytes()[:-40])
    with pytest.raises(InputError, match="cannot be unpacked"):
        load("cut.csv.gz", target="label")
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", Path("t.csv.gz").stat().st_size)
    with pytest.raises(InputError, match="over the limit"):
        load("t.csv.gz", target="label")


def test_feather_from_pandas_or_polars_is_read(noise, saved):
    noise().to_feather("pandas.feather")
    pl.from_pandas(noise()).cast({"label": pl.Categorical}).write_ipc("polars.arrow")
    for path in ("pandas.feather", "polars.arrow"):
        assert load(path, target="label").checksum == saved(noise()).checksum


def test_intervals_in_parquet_are_categories(noise):
    noise(4, band=pd.arrays.IntervalArray.from_tuples([(5, 9), (0, 5)] * 2)).to_parquet("t.parquet")
    assert load("t.parquet", target="label").X[:, 0].tolist() == [1, 0, 1, 0]


def test_a_folder_of_parts_is_one_table_in_the_parts_order(noise, saved):
    table = noise(240, w=np.r_[np.ones(20), np.full(220, 0.5)])
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for part in range(12):
        rows = table[20 * part : 20 * part + 20]
        rows.astype({"w": float if part else int}).to_parquet(f"parts/part-{part}.parquet")
    assert load("parts", target="label").checksum == saved(table).checksum
    noise().to_parquet("parts/other.parquet")
    with pytest.raises(InputError, match="column 'w'.*not parts of one table"):
        load("parts", target="label")


def test_partitions_give_their_column(noise, saved):
    noise().to_parquet("parts", partition_cols=["label"])
    assert load("parts", target="label").checksum == saved(noise()).checksum
    Path("empty").mkdir()
    with pytest.raises(InputError, match="folder with no Parquet files"):
        load("empty", target="label")


def arff(declaration, values, classes="{no,yes}", labels=("no", "yes")):
    rows = "".join(f"{value},{labels[i % len(labels)]}\n" for i, value in enumerate(values))
    return f"@relation my data\n@attribute {declaration}\n@attribute label {classes}\n@data\n{rows}"


@pytest.mark.parametrize(
    ("declaration", "values", "expected"),
    [
        ("x integer", [0.125, 7], [0.125, 7]),
        ("x INTEGER [0, 9]", [3, "?"], [3, np.nan]),
        ("x\treal[0.5,9.5] % it's in cm", [0.5, 2], [0.5, 2]),
        ("'5% x' {'a %',b}% kinds", ["b", "'a %'"], [1, 0]),
        ("x date", ["1970-01-03T12:00:00", "?"], [2.5, np.nan]),
        ('x DATE "dd/MM/yyyy"', ["01/02/1970", "02/01/1970"], [31, 1]),
        ("x date \"MM/dd/yy'T'HH:mm\"", ["01/02/70T06:00", "02/01/70T00:00"], [1.25, 31]),
    ],
)
def test_arff_declarations_are_followed(declaration, values, expected, saved):
    np.testing.assert_array_equal(saved(arff(declaration, values), "t.arff").X[:, 0], expected)


def test_a_date_that_breaks_its_declaration_is_named(saved):
    with pytest.raises(InputError, match="column 'x': '1970-13-01' is not a date"):
        saved(arff("x date yyyy-MM-dd", ["1970-01-01", "1970-13-01"]), "t.arff")


def test_declared_classes_may_differ_only_in_case(saved):
    text = arff("x real", [1, 2, 3], "{a,A,b}", "aAb")
    assert saved(text, "t.arff").classes == ("A", "a", "b")


@pytest.mark.parametrize("count", [30, 100])
def test_declared_numeric_labels_are_classes(count, saved):
    labels, x = np.arange(300) % count, np.arange(300) % 7
    text = arff("x real", x, "{" + ",".join(map(str, range(count))) + "}", labels)
    assert len(saved(text, "t.arff").classes) == count
    table = pd.DataFrame({"x": x, "label": labels})
    notes = []
    assert saved(table, notes=notes).is_regression
    assert "set task: classification" in notes[0]
    assert len(saved(table, categorical=["label"]).classes) == count


def test_a_json_test_row_needs_the_keys_that_every_training_row_has(noise, saved):
    train, rows = noise().to_json(orient="records"), noise(seed=1).to_dict("records")
    rows[3]["w"] = rows[3].pop("v")
    Path("test.json").write_text(json.dumps(rows))
    with pytest.raises(InputError, match="test file: every training row had 'v'"):
        saved(train, "t.json", test="test.json")
    rows[3]["v"] = None
    Path("test.json").write_text(json.dumps(rows))
    assert np.isnan(saved(train, "t.json", test="test.json").X).sum() == 1


def test_a_nested_json_value_is_refused_only_in_a_column_that_is_used(noise, saved):
    nested = json.dumps([row | {"meta": {"v": 1}} for row in noise().to_dict("records")])
    with pytest.raises(InputError, match="column 'meta'.*drop"):
        saved(nested, "nested.json")
    assert saved(nested, "nested.json", drop=["meta"]).X.shape == (200, 2)
    assert saved(noise(seed=1), test="nested.json").X.shape == (400, 2)
    with pytest.raises(InputError, match="orient='records'"):
        saved(noise().to_json(), "columns.json")
