import numpy as np
import pandas as pd
import pytest

from tabsweep.schemas.errors import InputError
from tests.support.helpers import load

RNG = np.random.default_rng(1)
COUNT = np.arange(200)
SURNAMES = [f"Sur{a}{b}" for a in "abcdefgh" for b in "abcdefgh"]
IDS = {
    "one row deleted": ("n", np.delete(np.arange(201), 77)),
    "a third of the rows deleted": ("n", np.sort(RNG.choice(300, 200, replace=False))),
    "a block deleted": ("n", np.r_[0:90, 5000:5110]),
    "three files joined": ("n", np.r_[1:71, 1:61, 1:71]),
    "counting down": ("n", 900 - COUNT),
    "with a blank": ("n", np.where(COUNT == 5, np.nan, COUNT)),
    "a row entered twice": ("n", np.r_[0:100, 99:199]),
    "a shuffled index, saved twice": ("Unnamed: 0", RNG.permutation(200) // 2),
    "a reset index": ("index", RNG.permutation(200) // 2),
    "a named id": ("CustomerId", RNG.choice(10**7, 200, replace=False)),
    "a row number in any order": ("RowNumber", RNG.permutation(200)),
    "a prefixed id": ("id_client", RNG.permutation(200) * 13),
    "free text": ("remark", [f"seen {i} times" for i in COUNT]),
    "tickets, some with letters": ("pass", [f"ZK {i * 37}" if i % 5 == 0 else str(i * 91 + 1000) for i in COUNT]),
    "surnames": ("Surname", (SURNAMES * 4)[:200]),
    "names that differ in case": ("holder", ["McKay", "Mckay", *(SURNAMES * 4)[:198]]),
}  # fmt: skip
FEATURES = {
    "unique amounts": ("salary", RNG.choice(10**5, 200, replace=False)),
    "sorted amounts": ("salary", np.sort(RNG.choice(10**4, 200, replace=False))),
    "sorted ages": ("age", np.sort(RNG.integers(18, 90, 200))),
    "steps of ten": ("dose", COUNT * 10),
    "sorted fractions": ("depth", COUNT + 0.5),
    "a cycle": ("slot", COUNT % 24),
    "the minute": ("minute", COUNT % 60),
    "a name that ends like id": ("paid", RNG.permutation(200) * 3),
    "an id of a group": ("shop_id", RNG.integers(0, 9, 200)),
    "an index of prices": ("index", RNG.normal(100, 5, 200).round(5)),
}


@pytest.mark.parametrize("case", IDS)
def test_an_id_is_set_aside_with_a_note_unless_it_is_kept(case, noise, saved):
    name, values = IDS[case]
    table, notes = noise(**{name: values}), []
    assert saved(table, notes=notes).checksum == saved(noise()).checksum
    assert f"set aside the column {name!r}" in notes[0]
    assert saved(table, keep=[name], letter_case="keep").X.shape[1] == 3


@pytest.mark.parametrize("case", FEATURES)
def test_other_numbers_stay_however_unique_or_sorted(case, noise, saved):
    name, values = FEATURES[case]
    assert saved(noise(**{name: values})).X[:, 0].tolist() == values.tolist()


def test_a_blank_target_does_not_hide_a_row_number(noise, saved):
    table = noise(n=COUNT + 1)
    table.loc[40, "label"] = None
    assert saved(table).X.shape == (199, 2)


@pytest.mark.parametrize("stray", ["pending", "<5", "12 kg"])
def test_unique_amounts_with_a_mistake_are_not_taken_for_ids(stray, noise, saved):
    with pytest.raises(InputError, match=f"holds numbers, but also '{stray}'"):
        saved(noise(weight=[stray, *(COUNT[1:] * 7)]))


@pytest.mark.parametrize("name", ["", "id", "n"])
def test_ids_that_start_again_in_the_test_file_are_set_aside(name, noise, saved):
    order = COUNT if name == "n" else RNG.permutation(200)
    noise(seed=1, **{name: order}).to_csv("test.csv", index=False)
    assert saved(noise(**{name: order}), test="test.csv").X.shape == (400, 2)


def test_the_test_file_needs_the_features_but_not_the_ids(noise, saved):
    noise(seed=1).to_csv("test.csv", index=False)
    assert saved(noise(id=COUNT), test="test.csv").X.shape == (400, 2)
    with pytest.raises(InputError, match="test file has no column 'w'"):
        saved(noise(w=COUNT % 3), test="test.csv")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "feather"])
@pytest.mark.parametrize(
    "index",
    [
        pd.Index(RNG.permutation(200) * 3),
        pd.date_range("2020-01-01", periods=200, freq="7h"),
        pd.MultiIndex.from_arrays([COUNT // 100, COUNT % 7]),
    ],
)
def test_a_saved_index_is_set_aside_in_every_format(index, suffix, noise, saved):
    table = noise().set_axis(index)
    getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(f"indexed.{suffix}")
    assert load(f"indexed.{suffix}", target="label").checksum == saved(noise()).checksum


def test_a_named_index_can_be_the_time(noise):
    when = pd.date_range("1970-01-11", periods=200, freq="12h", tz="UTC", name="seen")
    noise().set_axis(when).to_parquet("t.parquet")
    data = load("t.parquet", target="label", time="seen")
    assert (data.split_keys[:3].tolist(), data.X.shape[1]) == ([10, 10.5, 11], 2)
    noise().rename_axis("step").to_parquet("t.parquet")
    assert load("t.parquet", target="label", time="step").split_keys.tolist() == COUNT.tolist()
