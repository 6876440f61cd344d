import gzip
import hashlib
import shutil

import pandas as pd
import pytest

from tests.datasets.helper import assert_same, original
from workbench import InputError, datasets

SHIPPED = [name for name, entry in datasets.CATALOGUE.items() if entry.download is None]


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_tables_match_their_entries(name):
    entry, content = datasets.CATALOGUE[name], datasets.fetch(name).read_bytes()
    content = gzip.decompress(content) if entry.file.endswith(".gz") else content
    assert hashlib.sha256(content).hexdigest() == entry.sha256
    table = datasets.load(name)
    assert len(table) == entry.rows
    assert not table.isna().any(axis=None)


@pytest.mark.parametrize("name", ["adult", "adult-test", "bank", "breast-cancer", "linnerud"])
def test_original_files_read_as_a_users_own(name):
    table = datasets.read_table(datasets.fetch(name))
    assert_same(table, datasets.load(name))
    assert table.attrs["warnings"] == ()


def test_adult_quirks():
    train, test = datasets.load("adult"), datasets.load("adult-test")
    assert (train.shape, test.shape) == ((32_561, 15), (16_281, 15))
    assert set(train["income"]) == set(test["income"]) == {"<=50K", ">50K"}
    assert len(set(train["native-country"]) - set(test["native-country"])) == 1
    assert [(table == "?").any(axis=1).sum() for table in (train, test)] == [2_399, 1_221]
    assert train.duplicated().sum() == 24


@pytest.mark.parametrize(
    ("name", "shape"),
    [("bank-full", (45_211, 17)), ("student-mat", (395, 33)), ("student-por", (649, 33))],
)
def test_full_tables_load_from_the_cache_or_as_a_users_own(name, shape, cache):
    path = original(datasets.CATALOGUE[name].file)
    cache.mkdir()
    shutil.copy(path, cache)
    table = datasets.read_table(path)
    assert table.shape == shape
    assert table.attrs["warnings"] == ()
    assert_same(table, datasets.load(name))


@pytest.mark.parametrize("name", ["student-por-romantic", "student-por-grades"])
def test_count_tables_hold_the_pupils_of_the_full_one(name):
    small = datasets.load(name)
    full = pd.read_csv(original("student-por.csv"), sep=";")[list(small)]
    assert_same(small, full.sort_values(list(small), ignore_index=True))


def test_lifting_tables_have_their_usual_columns():
    assert list(datasets.load("linnerud")) == "Chins Situps Jumps Weight Waist Pulse".split()  # noqa: SIM905
    cancer = datasets.load("breast-cancer")
    assert cancer.select_dtypes("number").shape == (569, 30)
    assert cancer["diagnosis"].value_counts().to_dict() == {"benign": 357, "malignant": 212}


def test_a_callers_edits_do_not_reach_the_next_caller():
    table = datasets.load("bank")
    table.loc[0, "age"] = -1
    assert datasets.load("bank").loc[0, "age"] == 30


def test_unknown_name():
    with pytest.raises(InputError, match="Did you mean 'adult'"):
        datasets.load("adlut")
