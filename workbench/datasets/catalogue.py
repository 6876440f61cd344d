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
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education-num",
    "marital-status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital-gain",
    "capital-loss",
    "hours-per-week",
    "native-country",
    "income",
)
_UCI = "UCI Machine Learning Repository, CC BY 4.0"
_ADULT = f"Becker and Kohavi (1996), {_UCI}"
_BANK = f"Moro, Rita and Cortez (2014), {_UCI}"
_STUDENT = f"Cortez (2008), {_UCI}"
_CANCER = f"Wolberg, Mangasarian, Street and Street, {_UCI}"
_BANK_ZIPS = ("222/bank+marketing.zip", "bank.zip")
_STUDENT_ZIPS = ("320/student+performance.zip", "student.zip")


@dataclass(frozen=True)
class Dataset:
    """A named public table: an entry of `CATALOGUE`.

    Attributes
    ----------
    title
        Its name on pages.
    file
        The name of its file.
    credit
        Its authors, source and licence.
    rows
        How many records `load` returns.
    layout
        How the file is written. With "counts", each row stands for `count` records.
    sha256
        The checksum of the file, before any compression.
    zips
        The zip at UCI and the zip inside it that hold the file, or `None` if the table ships.

    Examples
    --------
    >>> CATALOGUE["bank"].title, CATALOGUE["bank"].rows
    ('UCI Bank Marketing', 4521)
    """

    title: str
    file: str
    credit: str
    rows: int
    layout: Literal["commas", "semicolons", "adult", "counts"]
    sha256: str
    zips: tuple[str, str] | None = None

    @property
    def download(self) -> Download | None:
        """Where to get the file, unless it ships."""
        return None if self.zips is None else Download(*self.zips, self.file, self.sha256)


CATALOGUE = {
    "adult": Dataset(
        "UCI Adult",
        "adult.data.gz",
        _ADULT,
        32_561,
        "adult",
        "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    ),
    "adult-test": Dataset(
        "UCI Adult, test split",
        "adult.test.gz",
        _ADULT,
        16_281,
        "adult",
        "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
    ),
    "bank": Dataset(
        "UCI Bank Marketing",
        "bank.csv.gz",
        _BANK,
        4_521,
        "semicolons",
        "dc8d576e9bda0f41ee891251bd84bab9a39ce576cba715aac08adc2374a01fde",
    ),
    "bank-full": Dataset(
        "UCI Bank Marketing, in full",
        "bank-full.csv",
        _BANK,
        45_211,
        "semicolons",
        "d1513ec63b385506f7cfce9f2c5caa9fe99e7ba4e8c3fa264b3aaf0f849ed32d",
        _BANK_ZIPS,
    ),
    "student-por-romantic": Dataset(
        "UCI Student: relationships",
        "student-por-romantic.csv",
        _STUDENT,
        649,
        "counts",
        "9c71fb5aa37cefd67b22a4bd7bce73916a80725b2a9a88862187bfce151bc45e",
    ),
    "student-por-grades": Dataset(
        "UCI Student: final grades",
        "student-por-grades.csv",
        _STUDENT,
        649,
        "counts",
        "9fb453ceb936e4761c3d31b3b5b54c3b49917109362e827905cb4a222972c81c",
    ),
    "student-mat": Dataset(
        "UCI Student, mathematics",
        "student-mat.csv",
        _STUDENT,
        395,
        "semicolons",
        "e47f9ee225e1ee6e69b7564e6dac7123e80b8486677fe111f351964cef5dec80",
        _STUDENT_ZIPS,
    ),
    "student-por": Dataset(
        "UCI Student, Portuguese",
        "student-por.csv",
        _STUDENT,
        649,
        "semicolons",
        "a7594a11d7771c0efe1a740824e0e833da9c4cad07c39a9766a874575563fb3f",
        _STUDENT_ZIPS,
    ),
    "breast-cancer": Dataset(
        "Breast Cancer Wisconsin",
        "breast-cancer.csv.gz",
        _CANCER,
        569,
        "commas",
        "af399a019264f7999e6b395ee90576e46564867aa4c8a40797c96be87dc1be55",
    ),
    "linnerud": Dataset(
        "Linnerud",
        "linnerud.csv",
        "Tenenhaus (1998)",
        20,
        "commas",
        "a9d748ca2570466adbb535057ddc3e370777d616f973223263d9a65daf0ed5eb",
    ),
}
"""The `Dataset` for each name that `load` and `fetch` take."""


def load(name: str) -> pd.DataFrame:
    """Return a named table. This never downloads; `fetch` does.

    Parameters
    ----------
    name
        A key of `CATALOGUE`.

    Returns
    -------
    DataFrame
        One row for each record, with no missing values: Adult keeps "?" as a category.

    Raises
    ------
    InputError
        If the table has not been fetched, or its cached copy fails the checksum.

    Examples
    --------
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


def fetch(name: str) -> Path:
    """Download a named table into the cache, unless it ships or is there already.

    Parameters
    ----------
    name
        A key of `CATALOGUE`.

    Returns
    -------
    Path
        The table's file.

    Raises
    ------
    InputError
        If the download fails or has the wrong checksum, or the cache cannot be written.

    Notes
    -----
    The environment variable `WORKBENCH_CACHE` names another cache folder, and
    `WORKBENCH_DATA_URL` a mirror with UCI's layout.

    Examples
    --------
    >>> fetch("linnerud").name
    'linnerud.csv'
    """
    entry = CATALOGUE[checks.one_of("dataset", name, CATALOGUE)]
    if entry.download is None:
        return bundled("data") / entry.file
    return downloads.fetch(entry.download)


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
    table = pd.read_csv(path, sep=";" if layout == "semicolons" else ",", keep_default_na=False)
    if layout == "counts":
        return table.loc[table.index.repeat(table.pop("count"))].reset_index(drop=True)
    return table
