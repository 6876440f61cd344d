"""The two distributions of the SPR lab: from a table, typed weights, or a seed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench import spr
from workbench.core import InputError, checks
from workbench.core.checks import Floats
from workbench.core.errors import shown
from workbench.labs.settings import parse_numbers

MAX_SYMBOLS = 100_000
MAX_CLASSES = 1_000
EVERYONE_ELSE = "(everyone else)"
_MISSING = "(missing)"


@dataclass(frozen=True, eq=False)
class Populations:
    """Two distributions, with their names and those of their symbols."""

    symbols: list[str]
    p0: Floats
    p1: Floats
    names: tuple[str, str] = ("P₀", "P₁")
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def from_seed(symbols: int, seed: int) -> Populations:
    """Draw two random distributions on this many symbols."""
    p0, p1 = spr.random_distributions(symbols, seed=seed)
    return Populations(_numbered(symbols), p0, p1)


def from_weights(weights0: str, weights1: str) -> Populations:
    """Read two lists of weights."""
    p0 = checks.weights("weights0", parse_numbers("weights0", weights0))
    p1 = checks.weights("weights1", parse_numbers("weights1", weights1))
    if p0.size != p1.size:
        raise InputError(f"weights0 and weights1 must be equally long, got {p0.size} and {p1.size}")
    return Populations(_numbered(p0.size), p0, p1)


def class_names(split: pd.Series) -> list[str]:
    """Return a column's values as text, the commonest first."""
    return [str(value) for value in split.value_counts().index]


def from_table(answers: pd.Series, split: pd.Series, first: str, second: str) -> Populations:
    """Count one column's values within two classes of another."""
    class_codes, class_values = pd.factorize(split)
    names = [str(value) for value in class_values]
    in_first = class_codes == names.index(first)
    in_second = (
        (class_codes >= 0) & ~in_first
        if second == EVERYONE_ELSE
        else class_codes == names.index(second)
    )
    codes, values = pd.factorize(answers, sort=True, use_na_sentinel=False)
    if len(values) > MAX_SYMBOLS:
        raise InputError(
            f"column {shown(answers.name)} has {len(values):,} distinct values; "
            f"the limit is {MAX_SYMBOLS:,}"
        )
    counts0, counts1 = (
        np.bincount(codes[rows], minlength=len(values)) for rows in (in_first, in_second)
    )
    if second == EVERYONE_ELSE and len(names) == 2:
        second = names[1 - names.index(first)]
    notes = [
        f"P₀ is {answers.name} among the {counts0.sum():,} rows with {split.name} {first}, and P₁ "
        f"among the {counts1.sum():,} with {second}. Both are treated as public: estimating them "
        "from the people to be surveyed would spend privacy that ε does not count."
    ]
    if unclassed := int((class_codes < 0).sum()):
        notes.append(f"{unclassed:,} rows with no {split.name} are left out.")
    warnings = []
    if (one_sided := int(((counts0 == 0) != (counts1 == 0)).sum())) > 0:
        warnings.append(
            f"{one_sided:,} of the {len(values):,} answers occur in only one of the two groups. "
            "If that is an accident of the sample, more respondents are needed than shown."
        )
    return Populations(
        [_MISSING if pd.isna(value) else str(value) for value in values],
        counts0 / counts0.sum(),
        counts1 / counts1.sum(),
        (first, second),
        tuple(notes),
        tuple(warnings),
    )


def _numbered(count: int) -> list[str]:
    return [str(symbol) for symbol in range(count)]
