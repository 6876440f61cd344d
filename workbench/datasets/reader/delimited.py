"""Splitting CSV, TSV and similar text into cells."""

import io
import re
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from workbench.core import InputError, progress
from workbench.core.errors import counted, shown
from workbench.datasets.reader import limits
from workbench.datasets.reader.cells import PADDING, Cells, Grid, buffers, chunks, empty, trimmed
from workbench.datasets.reader.header import Header, find_header
from workbench.datasets.reader.options import Options
from workbench.datasets.reader.parallel import side_by_side
from workbench.datasets.reader.remarks import Remarks, rows_named
from workbench.datasets.reader.separators import NAMES, NONE, find_separator
from workbench.datasets.reader.text import PIECE_BYTES, Pieces, Text

_BATCH_CELLS = 20_000  # larger batches keep the garbage collector busy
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
    body = _Body(text, header.names or ["?"] * len(first), header.start, options)
    limits.check_shape(text.line_count(), max(body.width, len(first)))
    spans = list(pairwise([offset, *(cut for cut in pieces.cuts if cut > offset)]))
    quick = len(first) >= body.needed and text.separator != " " and not pieces.padded
    tables = side_by_side(
        lambda span: _even_rows(text, span, len(first), pieces.has_quotes) if quick else None, spans
    )
    for span in progress.steps(spans, "Splitting the file"):
        table = tables.pop(0)
        if table is None or not body.add_even(table):
            body.add_uneven(io.BytesIO(text.content[slice(*span)]))
    return body.grid(remarks, has_quotes=pieces.has_quotes)


class _Body:
    """Gathers a text's rows, piece by piece, into columns as many as the header's cells."""

    def __init__(self, text: Text, names: list[str], start: int, options: Options) -> None:
        self._text, self._options = text, options
        self.width = len(names)
        # Empty cells at the end of the header may be a mere trailing separator.
        self.needed = max(place for place, name in enumerate(names, 1) if name)
        self._start = self._next = start
        self._chunks: list[Any] = [[] for _ in names]
        self._short: dict[int, int] = {}
        self._long: list[int] = []
        self._some_fit = False

    def add_even(self, table: pa.Table) -> bool:
        """Add rows of one length, unless they have values beyond the last column."""
        if not all(empty(trimmed(extra)).all() for extra in table.columns[self.width :]):
            return False
        blank = pa.repeat("", len(table)) if table.num_columns < self.width else None
        for place, pieces in enumerate(self._chunks):
            pieces.extend(table[place].chunks if place < table.num_columns else [blank])
        self._some_fit |= table.num_columns == self.width
        self._next += len(table)
        return True

    def add_uneven(self, stream: io.BytesIO) -> None:
        """Add rows one by one, which is slower but knows the length of each."""
        rows = self._text.rows(stream)
        while batch := list(islice(rows, max(50, _BATCH_CELLS // self.width))):
            progress.report()
            for number, row in enumerate(batch, self._next):
                if len(row) == self.width:
                    self._some_fit = True
                else:
                    self._check_length(number, row)
                    row[:] = row[: self.width] + [""] * (self.width - len(row))
            for pieces, cells in zip(self._chunks, zip(*batch, strict=True), strict=True):
                pieces.append(pa.array(cells, pa.string()))
            self._next += len(batch)

    def grid(self, remarks: Remarks, *, has_quotes: bool) -> Grid:
        """Return all the rows. The pieces are freed as each column is trimmed."""
        if self._long and self._some_fit:
            remarks.warn(
                f"Unlike the others, {rows_named(self._long)} ran past the last column, with empty "
                f"cells. A {NAMES[self._text.separator]} inside a cell would have moved the values "
                "after it."
            )
        columns = self._chunks

        def finish(place: int) -> None:
            cells = trimmed(pa.chunked_array(columns[place], pa.string()))
            columns[place] = _with_line_feeds(cells) if has_quotes else cells

        side_by_side(finish, range(self.width), rows=self._next - self._start)
        return Grid(columns, np.arange(self._start, self._next, dtype=np.int64), short=self._short)

    def _check_length(self, number: int, row: list[str]) -> None:
        if not _holds(row) or self._options.skips(number):
            return
        if _holds(row[self.width :]):
            separator = self._text.separator
            raise InputError(
                f"Row {number} has {counted(len(row), 'cell')} where the table has {self.width:,}: "
                f"{shown(separator.join(row[:100]))}. Put quotes round a cell with a "
                f"{NAMES[separator]}, or set separator, header_row or skip_rows."
            )
        if len(row) > self.width:
            self._long.append(number)
        elif len(row) < self.needed:
            self._short[number] = len(row)


def _even_rows(text: Text, span: tuple[int, int], width: int, has_quotes: bool) -> pa.Table | None:
    """Split with Arrow, which is fast but needs rows of one length and no space before a quote."""
    names = [str(place) for place in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text.content)[slice(*span)]),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=4 * PIECE_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=text.separator,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None


def _holds(cells: list[str]) -> bool:
    return any(cell.strip(PADDING) for cell in cells)


def _with_line_feeds(cells: Cells) -> Cells:
    if any(buffers(chunk)[1].min(initial=255) <= ord("\r") for chunk in chunks(cells)):
        return pc.replace_substring(cells, "\r\n", "\n")
    return cells
