"""A table's columns as the Pufferfish lab reads them: one to add up, one to split into classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from workbench.core import InputError, checks
from workbench.core.checks import Ints
from workbench.core.errors import shown
from workbench.labs.settings import parse_names
from workbench.pufferfish import Distribution, exact_sum

MAX_NUMBERS = 200_000
MAX_CATEGORIES = 1_000
# A column looks like classes if its first rows hold only a few distinct values.
_SAMPLED_ROWS, _FEW_CLASSES = 2_000, 60


@dataclass(frozen=True)
class SummedColumn:
    """A column as numbers: row r holds `values[index[r]]`. For text, `categories` are in order."""

    values: np.ndarray
    index: Ints
    categories: Sequence[str]
    missing: int

    def distribution(self, rows: Ints | slice = slice(None)) -> Distribution:
        """Return the empirical distribution of some of the rows."""
        present, counts = np.unique(self.index[rows], return_counts=True)
        return Distribution(self.values[present], counts)

    def counts(self) -> Ints:
        """Return how many rows hold each value."""
        return np.bincount(self.index, minlength=self.values.size)

    def total(self) -> Fraction:
        """Return the column's sum, without rounding."""
        return exact_sum(self.values, self.counts())


def summed_column(column: pd.Series, order: str) -> SummedColumn:
    """Keep numbers, and code text 0, 1, … with the categories in `order` first.

    A missing number counts as 0, like a user who reports nothing. Missing text is a category.
    """
    missing = int(column.isna().sum())
    if not pd.api.types.is_numeric_dtype(column):
        index, names = _categories(column, "summed")
        ordered = _in_order(names, order, last=names[-1] if missing else None)
        code_of = {name: code for code, name in enumerate(ordered)}
        codes = np.array([code_of[name] for name in names])
        return SummedColumn(np.arange(len(names)), codes[index], ordered, missing)
    values, index = np.unique(column.fillna(0).to_numpy(), return_inverse=True)
    if not np.isfinite(values).all():
        raise InputError(
            f"summed column {shown(column.name)} holds an infinite value, which no noise can hide"
        )
    sizes = np.abs(values[values != 0].astype(np.float64))
    if ((sizes > 1e100) | (sizes < 1e-100)).any():
        raise InputError(
            f"summed column {shown(column.name)} must hold 0 or numbers of size 1e-100 to 1e100"
        )
    if values.size > MAX_NUMBERS:
        raise InputError(
            f"summed column {shown(column.name)} has {values.size:,} different numbers; the limit "
            f"is {MAX_NUMBERS:,}. Round the column first."
        )
    return SummedColumn(values, index, (), missing)


def classes_of(column: pd.Series) -> dict[str, Ints]:
    """Return the rows of each class, largest class first. Missing values make one more class."""
    index, names = _categories(column, "secret")
    sizes = np.bincount(index)
    rows = np.split(np.argsort(index.astype(np.int16), kind="stable"), np.cumsum(sizes)[:-1])
    return {names[at]: rows[at] for at in np.argsort(-sizes, kind="stable")}


def likely_secrets(table: pd.DataFrame) -> list[str]:
    """Return every column's name, those that look like classes first."""
    distinct = table.head(_SAMPLED_ROWS).nunique()
    limit = min(_FEW_CLASSES, max(2, len(table) // 2))
    numeric = pd.api.types.is_numeric_dtype
    return sorted(table, key=lambda name: (not 2 <= distinct[name] <= limit, numeric(table[name])))


def _categories(column: pd.Series, role: str) -> tuple[Ints, list[str]]:
    index, found = pd.factorize(column)
    if len(found) > MAX_CATEGORIES:
        raise InputError(
            f"{role} column {shown(column.name)} has {len(found):,} different values; the limit "
            f"is {MAX_CATEGORIES:,}. Choose another column, or group its values first."
        )
    if index.size == 0:
        raise InputError("the table has no rows")
    whole = column.dtype == np.float64  # missing values turn whole numbers into floats
    names = [str(item).removesuffix(".0") if whole else str(item) for item in found.tolist()]
    if (index < 0).any():
        index, mark = np.where(index < 0, len(names), index), "(missing)"
        while mark in names:
            mark = f"({mark})"
        names.append(mark)
    return index, names


def _in_order(names: Sequence[str], order: str, last: str | None) -> list[str]:
    known, listed = set(names), []
    for name in parse_names(order, known):
        if checks.one_of("each name in order", name, names) in listed:
            raise InputError(f"order names {shown(name)} twice")
        listed.append(name)
    rest = known.difference(listed)
    return listed + sorted(rest, key=lambda name: (name == last, name.casefold(), name))
