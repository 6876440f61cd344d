"""The named tables, and how each is read."""

import functools
from dataclasses import dataclass

import pandas as pd

from workbench.core import checks
from workbench.core.bundled import bundled

ADULT_COLUMNS = (
    "age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation",
    "relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week",
    "native-country", "income",
)  # fmt: skip
_ADULT_CREDIT = "Becker and Kohavi (1996), UCI Machine Learning Repository, CC BY 4.0"


@dataclass(frozen=True)
class Dataset:
    """A named public table."""

    title: str
    file: str
    credit: str


CATALOGUE = {
    "adult": Dataset("UCI Adult", "adult.data.gz", _ADULT_CREDIT),
    "adult-test": Dataset("UCI Adult, test split", "adult.test.gz", _ADULT_CREDIT),
}


def load(name: str) -> pd.DataFrame:
    """Return a named table. Adult keeps "?" as a category.

    >>> load("adult").shape
    (32561, 15)
    """
    # Copy-on-write keeps a caller's edits out of the cached table.
    return _read(checks.one_of("dataset", name, CATALOGUE)).copy(deep=False)


@functools.cache
def _read(name: str) -> pd.DataFrame:
    table = pd.read_csv(
        bundled("data") / CATALOGUE[name].file,
        names=ADULT_COLUMNS,
        skipinitialspace=True,
        comment="|",
        keep_default_na=False,
    )
    table["income"] = table["income"].str.removesuffix(".")
    return table
