"""Deciding what each column holds: numbers or text, and which cells are missing."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from workbench.core import InputError, progress
from workbench.core.checks import Floats, Ints
from workbench.core.errors import counted, listed, not_one_of, shown
from workbench.datasets.reader.cells import (
    MISSING,
    MISSING_AMONG_NUMBERS,
    Cells,
    Mask,
    among,
    blanked,
    buffers,
    empty,
    joined,
)
from workbench.datasets.reader.header import is_words
from workbench.datasets.reader.numerals import Numbers, any_numbers, numeral, plain_numbers
from workbench.datasets.reader.options import Options
from workbench.datasets.reader.parallel import side_by_side
from workbench.datasets.reader.records import TOTAL
from workbench.datasets.reader.remarks import Remarks

_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_SAMPLE = 64
# With more distinct values than this, a column is not one of categories.
_MAX_CATEGORIES = 20_000


@dataclass(frozen=True)
class Column:
    """A column's cells as text. `stored` has the numbers that its file held as numbers."""

    name: str
    cells: Cells
    stored: Floats | None = None


class Typist:
    """Gives the columns of one file their types."""

    def __init__(self, rows: Ints, options: Options, remarks: Remarks) -> None:
        self.rows, self.options, self.remarks = rows, options, remarks
        given = options.missing_marks
        self.marks_in_text = MISSING if given is None else frozenset(given)
        self.marks_in_numbers = (
            MISSING | MISSING_AMONG_NUMBERS if given is None else frozenset(given)
        )

    def check_names(self, names: list[str]) -> None:
        """Refuse options that name a column which is not there."""
        for option in ("text_columns", "number_columns"):
            for name in getattr(self.options, option):
                if name not in names:
                    raise not_one_of(option, name, names)

    def typed(self, columns: list[Column], separator: str | None) -> dict[str, Any]:
        """Return each column's values. The separator hints at the decimal mark."""
        # The largest first, so that no thread is left with one at the end.
        order = sorted(range(len(columns)), key=lambda place: -columns[place].cells.nbytes)
        examined = side_by_side(self._examine, [columns[at] for at in order], rows=len(self.rows))
        found = [examined[at] for at in np.argsort(order)]
        certain = {
            numbers.mark
            for numbers, _ in found
            if numbers
            and numbers.mark
            and not (numbers.doubt or numbers.codes or len(numbers.rejected))
        }
        table = {}
        for column, (numbers, categories) in zip(columns, found, strict=True):
            progress.report()
            if numbers and numbers.doubt and not numbers.codes:
                mark = self._settle_mark(column, numbers, certain, separator)
                numbers = numbers if mark == numbers.mark else self._numbers(column, mark)
            if numbers and self._accepts(column, numbers):
                self._describe(column, numbers, surprising=separator == "," or len(certain) > 1)
                table[column.name] = self.finished_numbers(column.name, numbers.values)
            else:
                table[column.name] = self.text(column, categories)
        return table

    def finished_numbers(self, name: str, values: Any) -> Any:
        """Apply missing marks that are numbers, such as -999, however the file spells them."""
        mark = self.options.decimal_mark or "."
        for number in filter(None, map(numeral, self.options.missing_marks or ())):
            unwanted = values == float(number.spellings.get(mark, "nan"))
            if unwanted.any():
                values = np.where(unwanted, np.nan, values)
        if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
            self.remarks.warn(
                f"Column {shown(name)} is infinite in row {self.rows[infinite.argmax()]}. "
                "If that means missing, add it to missing_marks."
            )
        return values

    def text(self, column: Column, categories: list[str] | None = None) -> Any:
        """Return a column as text, pointing out categories that may be meant as the same."""
        cells, name = column.cells, column.name
        categories = _categories(cells) if categories is None else categories
        if not _is_composed("\n".join(categories).encode() or buffers(joined(cells))[1].tobytes()):
            cells = _composed(cells)
            categories = _categories(cells)
        if categories:
            marks = self.marks_in_text.intersection(categories)
        else:
            marks = frozenset(cells.filter(among(cells, self.marks_in_text)).unique().to_pylist())
        if marks:
            self.remarks.note(f"Took {listed(sorted(marks))} for missing in {{columns}}.", name)
        if marks or "" in categories or not categories:
            missing = among(cells, marks | {""}) if marks else empty(cells)
            cells = pc.if_else(pa.array(missing), None, cells) if missing.any() else cells
        categories = [text for text in categories if text and text not in marks]
        truths = {text.lower() for text in categories} <= {"true", "false"}
        if truths and name not in self.options.text_columns:
            if any(not text.islower() for text in categories):
                cells = pc.ascii_lower(cells)
                self.remarks.note("Wrote true and false in lower case in {columns}.", name)
        else:
            self._point_out(name, categories)
        return pd.array(cells.cast(pa.large_string()), dtype=_TEXT)

    def _point_out(self, name: str, categories: list[str]) -> None:
        alike = defaultdict(list)
        for text in categories:
            alike[" ".join(text.casefold().split())].append(text)
        if twins := [listed(texts) for texts in alike.values() if len(texts) > 1]:
            more = f"; and {len(twins) - 3:,} more" if len(twins) > 3 else ""
            self.remarks.warn(
                f"Column {shown(name)} has categories that differ only by case or spacing, and "
                f"they count as different: {'; '.join(twins[:3])}{more}."
            )
        doubtful = sorted(MISSING_AMONG_NUMBERS.intersection(categories))
        if doubtful and self.options.missing_marks is None:
            self.remarks.note(
                f"Kept {listed(doubtful)} as text in {{columns}}. For a missing value instead, "
                "set missing_marks.",
                name,
            )
        totals = [text for text in alike if "total" in text and TOTAL.fullmatch(text)]
        if totals and self.options.skip_rows is None:
            self.remarks.warn(
                f"Column {shown(name)} holds {shown(alike[totals[0]][0])}. Rows of totals count "
                "as records unless skip_rows lists them."
            )

    def _examine(self, column: Column) -> tuple[Numbers | None, list[str] | None]:
        """Do the slow part of the work, which needs no other column and makes no remark."""
        numbers = self._numbers(column, self.options.decimal_mark)
        return numbers, None if numbers else _categories(column.cells)

    def _numbers(self, column: Column, mark: str | None) -> Numbers | None:
        """Read a column as numbers, unless it is plainly text."""
        if column.name in self.options.text_columns:
            return None
        cells, stored = column.cells, column.stored
        if column.name not in self.options.number_columns and _mostly_words(cells):
            return None
        if stored is not None:
            cells = blanked(cells, ~np.isnan(stored))
        # Marks that the user gives may look like numbers; the usual ones never do.
        numbers = None if self.options.missing_marks else plain_numbers(cells, mark)
        # A file seldom uses two marks, and looking for one is three times quicker than for all.
        if numbers is None and len(seen := self._marks_at_start(cells)) == 1:
            numbers = plain_numbers(blanked(cells, among(cells, seen)), mark)
        if numbers is None:
            cells = blanked(cells, among(cells, self.marks_in_numbers))
            numbers = plain_numbers(cells, mark) or any_numbers(cells, mark)
        if stored is None:
            return numbers
        values = np.where(np.isnan(stored), numbers.values, stored)
        if (np.abs(values) < 2**53).all() and (values == values.round()).all():
            values = values.astype(np.int64)
        inexact = bool((np.abs(numbers.values) > 2**53).any()) and numbers.mark is None
        return replace(numbers, values=values, codes=numbers.codes or inexact)

    def _marks_at_start(self, cells: Cells) -> list[str]:
        start = cells[: 0 if self.options.missing_marks else _MAX_CATEGORIES]
        return list(start.filter(among(start, self.marks_in_numbers)).unique().to_pylist())

    def _settle_mark(
        self, column: Column, numbers: Numbers, certain: set[str], separator: str | None
    ) -> str:
        """Choose between 1.234 and 1,234 for a column whose own cells allow both."""
        doubt = numbers.doubt or ""
        row = self.rows[among(column.cells, [doubt]).argmax()]
        place = f"{shown(doubt)} in row {row} of column {shown(column.name)}"
        if len(certain) == 1:
            return next(iter(certain))
        if "." in doubt and "," not in certain and separator != ";":
            if separator != ",":
                self.remarks.warn(
                    "Took the point for a decimal mark in {columns}. If it groups thousands, set "
                    "decimal_mark to comma.",
                    column.name,
                )
            return "."
        raise InputError(
            f"{place} could have decimals or thousands. Set decimal_mark to point or comma."
        )

    def _accepts(self, column: Column, numbers: Numbers) -> bool:
        """Say whether the column is to be numbers, and tell the user if that is a near thing."""
        name, rejected = column.name, numbers.rejected
        forced = name in self.options.number_columns
        count = numbers.values.size - int(np.count_nonzero(_missing(numbers.values)))
        if len(rejected):
            cells = (
                f"{counted(len(rejected), 'cell')} of column {shown(name)} cannot be read as a "
                f"number, first {shown(column.cells[rejected[0]].as_py())} in row "
                f"{self.rows[rejected[0]]}"
            )
            if forced:
                self.remarks.warn(f"{cells}; such cells are now missing.")
            elif count >= len(rejected) or self.options.decimal_mark:
                self.remarks.warn(
                    f"{cells}, so the whole column is text. To read it as numbers, correct the "
                    "file, or set missing_marks, decimal_mark or number_columns."
                )
            return forced
        if numbers.codes and not forced:
            self.remarks.note(
                "Kept {columns} as text, since numbers would lose leading zeros or digits. For "
                "numbers, set number_columns.",
                name,
            )
            return False
        return forced or count > 0 or bool(empty(column.cells).all())

    def _describe(self, column: Column, numbers: Numbers, *, surprising: bool) -> None:
        name, note = column.name, self.remarks.note
        if numbers.mark == ",":
            say = self.remarks.warn if surprising and not self.options.decimal_mark else note
            say(
                "Read {columns} with a decimal comma; decimal_mark or text_columns changes that.",
                name,
            )
        if numbers.dressed:
            note("Read thousands marks or typeset signs and digits in {columns}.", name)
        if numbers.unit == "%":
            note("Read percentages in {columns} as fractions: 5% is 0.05.", name)
        elif numbers.unit:
            note(f"Left out the {numbers.unit} sign in {{columns}}.", name)
        if (missing := _missing(numbers.values)).any():
            seen = column.cells.filter(missing).unique().to_pylist()
            if marks := sorted(self.marks_in_numbers.intersection(seen)):
                note(f"Took {listed(marks)} for missing in {{columns}}.", name)


def _missing(values: Any) -> Mask:
    return np.isnan(values) if values.dtype.kind == "f" else np.zeros(values.size, bool)


def _sample(cells: Cells) -> list[str]:
    places = np.linspace(0, len(cells) - 1, min(len(cells), _SAMPLE)).round().astype(int)
    return [cells[place].as_py() for place in places.tolist()]  # `take` would join the chunks


def _mostly_words(cells: Cells) -> bool:
    """Say whether a column is not worth trying as numbers. Only a word can make it so."""
    sample = _sample(cells)
    if sample.count("") * 2 > len(sample):
        sample = _sample(cells.filter(~empty(cells)))
    if sum(
        cell[:1].isdigit() and cell[1:].replace(".", "", 1).isdigit() for cell in sample
    ) * 2 > len(sample):
        return False
    return sum(map(is_words, sample)) > 3 * sum(numeral(cell) is not None for cell in sample)


def _categories(cells: Cells) -> list[str]:
    """Return a column's distinct values, or none if there are too many."""
    start = 2 * _MAX_CATEGORIES
    if len(cells) > start and len(pc.unique(cells[:start])) > _MAX_CATEGORIES:
        return []
    seen = pc.unique(cells)
    return list(seen.to_pylist()) if len(seen) <= _MAX_CATEGORIES else []


def _is_composed(content: bytes) -> bool:
    return content.isascii() or unicodedata.is_normalized("NFC", content.decode())


def _composed(cells: Cells) -> pa.Array:
    """Spell each accented letter one way: macOS stores the accent apart from its letter."""
    coded = joined(cells).dictionary_encode()
    texts = [unicodedata.normalize("NFC", text) for text in coded.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(coded.indices)
