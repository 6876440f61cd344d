"""Splitting CSV, TSV and similar text into cells."""

import io
import re
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from workbench.core import InputError, progress
from workbench.core.errors import shown
from workbench.datasets import limits
from workbench.datasets.cells import PADDING, Grid, empty, trimmed
from workbench.datasets.header import Header, find_header
from workbench.datasets.options import Options
from workbench.datasets.parallel import side_by_side
from workbench.datasets.remarks import Remarks, counted, rows_named
from workbench.datasets.separators import NAMES, NONE, find_separator
from workbench.datasets.text import PIECE_BYTES, Pieces, Text

_BATCH_CELLS = 500_000
_OTHER_FORMATS = re.compile(
    rb'\s*(<\?xml|<!doctype html|<html|<table|\[\s*\{\s*"|\{\s*"[^"\n]*"\s*:)', re.I
)


def split(content: bytes, options: Options, remarks: Remarks) -> tuple[Header, Grid, str]:
    """Return a text's header, the rows below it, and its separator."""
    if _OTHER_FORMATS.match(content[:4096]):
        raise InputError("It holds HTML, XML or JSON. Save the table as CSV, .xlsx or Parquet.")
    separator = options.separator or find_separator(content, remarks)
    if separator == " ":
        content = re.sub(rb"(?m)^ +|(?<! ) +\r?$", b"", content.replace(b"\t", b" "))
    if separator != NONE:
        remarks.note(f"The separator is the {NAMES[separator]}.")
    text = Text(content, separator)
    pieces = text.pieces()
    if pieces is None and separator == "\t":  # TSV proper has no quoting
        remarks.warn("Some quotation marks do not pair up, so all were kept as part of the cells.")
        text = Text(content, separator, quoted=False)
        pieces = text.pieces()
    if pieces is None:
        raise text.quoting_error()
    header = find_header(text.rows(), options, remarks)
    if (
        separator == NONE
        and not options.separator
        and re.search("[,;\t]", "".join(header.names or ()))
    ):
        remarks.warn(
            "It was read as one column, since each row is in quotation marks or holds no "
            "separator. If that is wrong, split the column in a spreadsheet, or set separator."
        )
    return header, _body(text, pieces, header, options, remarks), separator


def _body(text: Text, pieces: Pieces, header: Header, options: Options, remarks: Remarks) -> Grid:
    stream = io.BytesIO(text.content)
    for _ in islice(text.rows(stream), header.start - 1):
        pass
    offset = stream.tell()
    numbered = enumerate(text.rows(stream), header.start)
    first = next((row for number, row in numbered if _holds(row) and not options.skips(number)), [])
    names = header.names or ["?"] * len(first)
    width = len(names)
    # Empty cells at the end of the header may be a mere trailing separator.
    needed = max((place for place, name in enumerate(names, 1) if name), default=0)
    limits.check_shape(_count_lines(text.content), max(width, len(first)))
    columns = (
        _even_columns(text, pieces, offset, len(first)) if len(first) >= max(needed, 1) else None
    )
    if columns is None or not all(empty(extra).all() for extra in columns[width:]):
        stream.seek(offset)
        return _uneven_body(text, stream, header, needed, width, options, remarks)
    return Grid(columns[:width], np.arange(len(columns[0]), dtype=np.int64) + header.start)


def _count_lines(content: bytes) -> int:
    characters = np.frombuffer(content, np.uint8)
    return sum(
        int(np.count_nonzero(characters[start : start + PIECE_BYTES] == ord("\n")))
        for start in range(0, len(content), PIECE_BYTES)
    )


def _holds(cells: list[str]) -> bool:
    return any(cell.strip(PADDING) for cell in cells)


def _even_columns(text: Text, pieces: Pieces, offset: int, width: int) -> list[pa.Array] | None:
    """Split with Arrow, which is fast but needs rows of one length and no space before a quote."""
    if text.separator == " " or pieces.padded:
        return None
    names = [str(place) for place in range(width)]
    cuts = [offset, *(cut for cut in pieces.cuts if cut > offset)]
    parsing = pyarrow.csv.ParseOptions(
        delimiter=text.separator,
        quote_char='"' if pieces.has_quotes else False,
        newlines_in_values=pieces.has_quotes,
        ignore_empty_lines=False,
    )
    reading = pyarrow.csv.ReadOptions(
        column_names=names, block_size=4 * PIECE_BYTES, use_threads=False
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), check_utf8=False
    )

    def parse(piece: tuple[int, int]) -> pa.Table:
        source = pa.BufferReader(pa.py_buffer(text.content)[slice(*piece)])
        return pyarrow.csv.read_csv(source, reading, parsing, as_text)

    def join(place: int) -> None:
        columns[place] = _cells(columns[place])  # in place, which frees the pieces as it goes

    try:
        columns = pa.concat_tables(side_by_side(parse, list(pairwise(cuts)))).columns
    except pa.ArrowInvalid:
        return None
    side_by_side(join, range(width), rows=len(columns[0]))
    return list(columns)


def _cells(texts: pa.ChunkedArray | tuple[str, ...]) -> pa.Array:
    cells = trimmed(texts)
    content = cells.buffers()[2]
    if content and np.frombuffer(content, np.uint8).min() <= ord("\r"):
        return pc.replace_substring(cells, "\r\n", "\n")
    return cells


def _uneven_body(
    text: Text,
    stream: io.BytesIO,
    header: Header,
    needed: int,
    width: int,
    options: Options,
    remarks: Remarks,
) -> Grid:
    pieces: list[list[pa.Array]] = [[] for _ in range(width)]
    short: dict[int, int] = {}
    long: list[int] = []
    exact = 0
    rows, number = text.rows(stream), header.start
    while batch := list(islice(rows, max(1, min(50_000, _BATCH_CELLS // max(width, 1))))):
        progress.report(stream.tell() / len(text.content), "Splitting the file")
        for place, row in enumerate(batch, number):
            if len(row) == width:
                exact += 1
                continue
            if len(row) > width and _holds(row[width:]) and not options.skips(place):
                raise InputError(
                    f"Row {place:,} has {counted(len(row), 'cell')} where the table has {width:,}: "
                    f"{shown(text.separator.join(row[:100]))}. Put quotes round a cell with "
                    f"a {NAMES[text.separator]}, or set separator, header_row or skip_rows."
                )
            if 0 < len(row) < needed:
                short[place] = len(row)
            elif len(row) > width and _holds(row) and not options.skips(place):
                long.append(place)
            row[:] = row[:width] + [""] * (width - len(row))
        for piece, cells in zip(pieces, zip(*batch, strict=True), strict=True):
            piece.append(_cells(cells))
        number += len(batch)
    if long and exact:
        remarks.warn(
            f"Unlike the others, {rows_named(long)} ran past the last column, with empty cells. "
            f"A {NAMES[text.separator]} inside a cell would have moved the values after it."
        )
    columns = [pa.chunked_array(piece, pa.string()).combine_chunks() for piece in pieces]
    return Grid(columns, np.arange(header.start, number, dtype=np.int64), short=short)
