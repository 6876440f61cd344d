"""The named tables, and how each is read."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from workbench.core import checks
from workbench.core.bundled import bundled
from workbench.datasets import downloads
from workbench.datasets.downloads import Download

ADULT_COLUMNS = (
    "age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation",
    "relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week",
    "native-country", "income",
)  # fmt: skip
_UCI = "UCI Machine Learning Repository, CC BY 4.0"
_ADULT = f"Becker and Kohavi (1996), {_UCI}"
_BANK = f"Moro, Rita and Cortez (2014), {_UCI}"
_STUDENT = f"Cortez (2008), {_UCI}"
_BANK_ARCHIVE = "222/bank+marketing.zip"
_STUDENT_ARCHIVE = "320/student+performance.zip"


@dataclass(frozen=True)
class Dataset:
    """A named public table. It ships with the workbench unless it has a `download`."""

    title: str
    file: str
    credit: str
    rows: int
    layout: Literal["commas", "semicolons", "adult", "counts"] = "commas"
    download: Download | None = None


CATALOGUE = {
    "adult": Dataset("UCI Adult", "adult.data.gz", _ADULT, 32_561, "adult"),
    "adult-test": Dataset("UCI Adult, test split", "adult.test.gz", _ADULT, 16_281, "adult"),
    "bank": Dataset("UCI Bank Marketing", "bank.csv.gz", _BANK, 4_521, "semicolons"),
    "bank-full": Dataset(
        "UCI Bank Marketing, in full", "bank-full.csv", _BANK, 45_211, "semicolons",
        Download(
            _BANK_ARCHIVE, "bank.zip", "bank-full.csv",
            "d1513ec63b385506f7cfce9f2c5caa9fe99e7ba4e8c3fa264b3aaf0f849ed32d",
        ),
    ),
    "student-por-romantic": Dataset(
        "UCI Student: relationships", "student-por-romantic.csv", _STUDENT, 649, "counts"
    ),
    "student-por-grades": Dataset(
        "UCI Student: final grades", "student-por-grades.csv", _STUDENT, 649, "counts"
    ),
    "student-mat": Dataset(
        "UCI Student, mathematics", "student-mat.csv", _STUDENT, 395, "semicolons",
        Download(
            _STUDENT_ARCHIVE, "student.zip", "student-mat.csv",
            "e47f9ee225e1ee6e69b7564e6dac7123e80b8486677fe111f351964cef5dec80",
        ),
    ),
    "student-por": Dataset(
        "UCI Student, Portuguese", "student-por.csv", _STUDENT, 649, "semicolons",
        Download(
            _STUDENT_ARCHIVE, "student.zip", "student-por.csv",
            "a7594a11d7771c0efe1a740824e0e833da9c4cad07c39a9766a874575563fb3f",
        ),
    ),
    "breast-cancer": Dataset(
        "Breast Cancer Wisconsin", "breast-cancer.csv.gz",
        f"Wolberg, Mangasarian, Street and Street, {_UCI}", 569,
    ),
    "linnerud": Dataset("Linnerud", "linnerud.csv", "Tenenhaus (1998)", 20),
}  # fmt: skip


def load(name: str) -> pd.DataFrame:
    """Return a named table. This never downloads; `fetch` does. Adult keeps "?" as a category.

    >>> load("adult").shape
    (32561, 15)
    """
    entry = CATALOGUE[checks.one_of("dataset", name, CATALOGUE)]
    if entry.download is None:
        path = bundled("data") / entry.file
    else:
        path = downloads.cached(name, entry.download)
    # Copy-on-write keeps a caller's edits out of the cached table.
    return _read(path, entry.layout).copy(deep=False)


def is_here(name: str) -> bool:
    """Say whether `load` will find the table on this machine."""
    download = CATALOGUE[name].download
    return download is None or downloads.find(download) is not None


@functools.cache
def _read(path: Path, layout: str) -> pd.DataFrame:
    if layout == "adult":
        table = pd.read_csv(
            path, names=ADULT_COLUMNS, skipinitialspace=True, comment="|", keep_default_na=False
        )
        return table.assign(income=table["income"].str.removesuffix("."))
    table = pd.read_csv(
        path,
        sep=";" if layout == "semicolons" else ",",
        keep_default_na=False,
        float_precision="round_trip",
    )
    if layout == "counts":
        return table.loc[table.index.repeat(table.pop("count"))].reset_index(drop=True)
    return table
