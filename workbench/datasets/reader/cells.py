"""A table's cells as trimmed text, before anything is known of their types."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from workbench.core.checks import Floats, Ints

Cells: TypeAlias = pa.StringArray
Mask: TypeAlias = NDArray[np.bool_]
PADDING = " \t\n\r\v\f\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"

# These mean "missing" wherever they stand.
MISSING = frozenset(
    {
        "N/A",
        "n/a",
        "NaN",
        "nan",
        "NULL",
        "null",
        "<NA>",
        "\\N",
        "#N/A",
        "#NA",
        "#NV",
        "#DIV/0!",
        "#VALUE!",
        "#REF!",
        "#NAME?",
        "#NUM!",
        "#NULL!",
        "#SPILL!",
        "#CALC!",
        "#ERROR!",
    }
)
# These mean it only in a column of numbers. In text, "NA" may be Namibia and "?" an answer.
MISSING_AMONG_NUMBERS = frozenset(
    {
        "NA",
        "na",
        "Na",
        "N/a",
        "N.A.",
        "n.a.",
        "NAN",
        "Nan",
        "Null",
        "None",
        "missing",
        "Missing",
        "?",
        "-",
        "--",
        "–",
        "—",
        ".",
        "..",
        "...",
    }
)


@dataclass(frozen=True)
class Grid:
    """The rows below the header. `row_numbers` count from 1, as in a spreadsheet."""

    columns: list[Cells]
    row_numbers: Ints
    # A workbook's own numbers, by column, NaN elsewhere: these need no guess at a decimal mark.
    stored: list[Floats] | None = None
    # The rows of a text file that had too few cells, and how many they had.
    short: dict[int, int] = field(default_factory=dict)

    def row(self, index: int) -> list[str]:
        """Return one row's cells."""
        return [column[index].as_py() for column in self.columns]

    def without(self, unwanted: Mask) -> "Grid":
        """Return the grid without the marked rows."""
        if not unwanted.any():
            return self
        keep = pa.array(~unwanted)
        return Grid(
            [column.filter(keep) for column in self.columns],
            self.row_numbers[~unwanted],
            self.stored and [values[~unwanted] for values in self.stored],
            self.short,
        )


def trimmed(cells: pa.ChunkedArray | Sequence[str]) -> Cells:
    """Return texts as one array, without the space around each."""
    if not isinstance(cells, pa.ChunkedArray):
        return pc.utf8_trim(pa.array(cells, pa.string()), PADDING)
    whole = cells.combine_chunks()
    # Trimming copies every cell, and most columns hold nothing but visible ASCII.
    return whole if characters(whole).min(initial=127) > ord(" ") else pc.utf8_trim(whole, PADDING)


def characters(cells: Cells) -> NDArray[np.int8]:
    """View the UTF-8 of all the cells end to end. Bytes that are not ASCII are negative."""
    return np.frombuffer(cells.buffers()[2] or b"", np.int8)[slice(*starts(cells)[[0, -1]])]


def starts(cells: Cells) -> NDArray[np.int32]:
    """View where each cell starts in the column's buffer, and where the last one ends."""
    return np.frombuffer(cells.buffers()[1], np.int32)[cells.offset :][: len(cells) + 1]


def empty(cells: Cells) -> Mask:
    """Say which cells hold nothing."""
    return ~np.asarray(pc.binary_length(cells), bool)


def among(cells: Cells, texts: Collection[str]) -> Mask:
    """Say which cells hold one of the texts."""
    return np.asarray(pc.is_in(cells, pa.array(list(texts), pa.string())), bool)


def replaced(cells: Cells, where: Mask, text: str | None) -> Cells:
    """Return the cells with some of them set to a text, or to null."""
    return pc.if_else(pa.array(where), text, cells) if where.any() else cells
