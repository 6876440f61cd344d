"""A table's cells as trimmed text, before anything is known of their types."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from workbench.core.checks import Floats, Ints

Cells: TypeAlias = pa.Array | pa.ChunkedArray
Mask: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
PADDING = " \t\n\r\v\f\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"
_PADDING_BYTES = [space.encode() for space in PADDING]
# Pieces of at least this many rows are left apart: joining them costs more than it saves.
_MIN_PIECE_ROWS = 10_000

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
# These do among numbers. Among words, "NA" may be Namibia and "?" an answer.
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
    """The rows below the header. `numbers` counts them as a spreadsheet does, from 1."""

    columns: list[Cells]
    numbers: Ints
    # A workbook's own numbers, by column, NaN elsewhere: these need no guess at a decimal mark.
    stored: list[Floats] | None = None
    # The rows of a text file that had too few cells, and how many they had.
    short: dict[int, int] = field(default_factory=dict)

    def row(self, index: int) -> list[str]:
        """Return one row's cells."""
        return [column[index].as_py() for column in self.columns]

    def without(self, unwanted: Mask) -> "Grid":
        """Return the grid less some rows."""
        if not unwanted.any():
            return self
        keep = pa.array(~unwanted)
        return Grid(
            [column.filter(keep) for column in self.columns],
            self.numbers[~unwanted],
            self.stored and [values[~unwanted] for values in self.stored],
            self.short,
        )


def trimmed(cells: Cells | Sequence[str]) -> Cells:
    """Return texts without the space around each."""
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        cells = pa.array(cells, pa.string())
    if isinstance(cells, pa.Array):
        return pc.utf8_trim(cells, PADDING) if _may_be_padded(cells) else cells
    if len(cells) < _MIN_PIECE_ROWS * cells.num_chunks or not cells.num_chunks:
        return trimmed(cells.combine_chunks())
    return pa.chunked_array(map(trimmed, cells.chunks))


def _may_be_padded(cells: pa.Array) -> bool:
    offsets, characters = buffers(cells)
    # As signed bytes, spaces and everything outside ASCII are below "!".
    if characters.view(np.int8).min(initial=127) >= ord("!"):
        return False
    firsts, lasts = (characters.take(at, mode="clip") for at in (offsets[:-1], offsets[1:] - 1))
    edges = firsts.tobytes(), lasts.tobytes()
    return any(
        any(code[end] in edge for code in _PADDING_BYTES)
        for end, edge in zip((0, -1), edges, strict=True)
    )


def chunks(cells: Cells) -> list[pa.Array]:
    """Return the arrays that hold a column."""
    return cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]


def joined(cells: Cells) -> pa.Array:
    """Return a column as one array."""
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def buffers(cells: pa.Array) -> tuple[NDArray[np.int32], Bytes]:
    """Return where each cell starts, then where the last ends, and all their bytes in a row."""
    _, offsets, content = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    characters = np.frombuffer(content or b"", np.uint8)[starts[0] : starts[-1]]
    return starts - starts[0] if starts[0] else starts, characters


def as_one_cell(content: bytes | memoryview, kind: pa.DataType) -> pa.Array:
    """Wrap a whole file without copying it, since Arrow scans much faster than Python."""
    ends = pa.py_buffer(np.array([0, len(content)], np.int64))
    return pa.Array.from_buffers(kind, 1, [None, ends, pa.py_buffer(content)])


def empty(cells: Cells) -> Mask:
    """Say which cells hold nothing."""
    offsets = (buffers(chunk)[0] for chunk in chunks(cells))
    return np.concatenate([np.zeros(0, bool), *(at[1:] == at[:-1] for at in offsets)])


def among(cells: Cells, texts: Sequence[str] | frozenset[str]) -> Mask:
    """Say which cells hold one of the texts."""
    wanted = pa.array(list(texts), pa.string())
    matches = pc.equal(cells, wanted[0]) if len(wanted) == 1 else pc.is_in(cells, wanted)
    found: Mask = matches.to_numpy(zero_copy_only=False)
    return found


def blanked(cells: Cells, unwanted: Mask) -> Cells:
    """Return the cells with some of them emptied."""
    return pc.if_else(pa.array(unwanted), "", cells) if unwanted.any() else cells
