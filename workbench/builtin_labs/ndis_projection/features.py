"""From a table to rows of numbers, saying everything that was changed or assumed on the way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench import datasets
from workbench.core import InputError, checks
from workbench.core.checks import Floats
from workbench.core.errors import listed, shown
from workbench.labs import settings, shared
from workbench.labs.tables import TABLE, TableLab

FEATURES = (*TABLE, "target", "positive", "features", "scaling")
MAX_CATEGORIES, MAX_FEATURES, MAX_VALUES = 50, 200, 20_000_000
LAST_COLUMN = "(last column)"
WITH_TABLE: settings.When = {"dataset": (*datasets.CATALOGUE, "file")}
_SCALINGS = {"standard": "Mean 0, deviation 1", "range": "From −1 to 1", "none": "As they are"}


@dataclass(frozen=True)
class Encoded:
    """Scaled features, and the target: ±1 if `two_classes`, and otherwise scaled like them."""

    names: tuple[str, ...]
    rows: Floats
    target_name: str
    target: Floats
    two_classes: bool
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


class FeatureLab(TableLab):
    """A lab that needs a table as numbers, with one column to predict."""

    target: str = settings.pick(
        LAST_COLUMN,
        "target_columns",
        label="Column to predict",
        group="Data",
        when=WITH_TABLE,
        help="A column of numbers, or of text with two classes.",
    )
    features: str = settings.text(
        "",
        label="Features",
        group="Data",
        when=WITH_TABLE,
        help="Column names with commas between them. Blank: all the others.",
    )
    scaling: str = settings.choice(
        "standard",
        _SCALINGS,
        label="Scale numbers to",
        group="Data",
        when=WITH_TABLE,
        help="Scaling reads the table's own statistics, which the guarantee takes to be public. "
        "If they are not, scale the file by public values and choose “As they are”.",
    )
    positive: str = settings.text(
        "",
        max_length=200,
        label="Positive class",
        advanced=True,
        when=WITH_TABLE,
        help="The target's value to tell from all the others. Blank: the last of two, sorted.",
    )

    def target_columns(self) -> dict[str, str]:
        return {name: name for name in (LAST_COLUMN, *self.data().columns)}

    @shared(reads=FEATURES, keep=1)
    def encoded(self) -> Encoded:
        """Return the chosen columns as numbers."""
        table = self.data()
        target = table.columns[-1] if self.target == LAST_COLUMN else self.target
        checks.one_of("target", target, list(table.columns))
        return encode(
            table, target, self.positive, settings.parse_names(self.features), self.scaling
        )


def encode(
    table: pd.DataFrame, target: str, positive: str, features: Sequence[str], scaling: str
) -> Encoded:
    """Scale the numbers, give each text value a 0/1 column, and drop the incomplete rows."""
    others = [name for name in table.columns if name != target]
    if target in features:
        raise InputError(f"features must not include the target, {shown(target)}")
    chosen = (
        list(dict.fromkeys(checks.one_of("features", name, others) for name in features)) or others
    )
    notes, warnings = [], []
    text = [name for name in chosen if not pd.api.types.is_numeric_dtype(table[name])]
    if unusable := [
        name
        for name in chosen
        if table[name].isna().all() or (name in text and table[name].nunique() > MAX_CATEGORIES)
    ]:
        problem = f"empty, or text with over {MAX_CATEGORIES} values: {listed(unusable)}"
        if features:
            raise InputError(f"features includes columns that are {problem}")
        warnings.append(f"Left out as {problem}.")
        chosen, text = (
            [name for name in names if name not in unusable] for names in (chosen, text)
        )
    if not chosen:
        raise InputError(f"features needs a usable column besides the target, {shown(target)}")
    used = table[[*chosen, target]]
    gaps = used.isna() | used.isin([np.inf, -np.inf])
    if dropped := int(gaps.any(axis=1).sum()):
        warnings.append(
            f"Dropped {dropped:,} of {len(used):,} rows for missing or infinite values in "
            f"{listed(list(used.columns[gaps.any()]))}. Name the features to leave those out "
            "instead."
        )
        used = used[~gaps.any(axis=1)]
    if len(used) < 2:
        raise InputError(
            " ".join([f"the table needs at least 2 complete rows, got {len(used)}.", *warnings])
        )
    width = sum(used[name].nunique() if name in text else 1 for name in chosen)
    if width > MAX_FEATURES or width * len(used) > MAX_VALUES:
        raise InputError(
            f"the features make {len(used):,} rows of {width:,} numbers; the limits are "
            f"{MAX_FEATURES} a row and {MAX_VALUES:,} in all. Name fewer features."
        )
    names, columns = [], []
    for name in chosen:
        if name in text:
            codes, values = pd.factorize(used[name], sort=True)
            names += [f"{name} = {value}" for value in values]
            columns.append(codes[:, None] == np.arange(len(values)))
        else:
            names.append(name)
            columns.append(_scaled(used[name], scaling)[:, None])
    if text:
        notes.append(
            f"Each value of {listed(text)} became a 0/1 column. Those lists of values must be "
            "public."
        )
    if scaling != "none":
        source = "means and deviations" if scaling == "standard" else "least and greatest values"
        notes.append(
            f"Numbers were scaled by the table's own {source}. The guarantee holds only if those "
            "are public."
        )
    values, coding = _target(used[target], positive, scaling)
    rows = np.hstack(columns, dtype=np.float64)
    return Encoded(
        tuple(names), rows, target, values, bool(coding), (*notes, *coding), tuple(warnings)
    )


def _target(column: pd.Series, positive: str, scaling: str) -> tuple[Floats, list[str]]:
    numeric, classes = pd.api.types.is_numeric_dtype(column), sorted(column.unique().tolist())
    if numeric and not positive and len(classes) != 2:
        return _scaled(column, scaling), []
    if not positive and len(classes) != 2:
        raise InputError(
            f"target {shown(column.name)} is text with {len(classes):,} values, not 2. Set "
            f"positive to one of them, such as {shown(classes[-1])}, or choose another column."
        )
    spelt = {str(value).removesuffix(".0") if numeric else str(value): value for value in classes}
    name = checks.one_of("positive", positive, spelt) if positive else list(spelt)[-1]
    note = f"The target {shown(column.name)} counts as +1 for {shown(name)}, and otherwise as −1."
    return np.where(column == spelt[name], 1.0, -1.0), [note]


def _scaled(column: pd.Series, scaling: str) -> Floats:
    values: Floats = column.to_numpy(dtype=np.float64)
    if scaling == "none":
        return values
    if values.min() == values.max():
        return np.zeros_like(values)
    scaled: Floats = values / np.abs(values).max()  # keeps the squares of huge numbers finite
    if scaling == "standard":
        centre, unit = scaled.mean(), scaled.std()
    else:
        centre, unit = (scaled.min() + scaled.max()) / 2, np.ptp(scaled) / 2
    scaled -= centre
    scaled /= unit
    return scaled
