"""Splitting CSV, TSV and similar text into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from workbench.core import InputError, progress
from workbench.core.errors import shown
from workbench.datasets import limits
from workbench.datasets.cells import PADDING, Grid, empty, trimmed
from workbench.datasets.header import Header, find_header
from workbench.datasets.numerals import numeral
from workbench.datasets.options import SEPARATORS, Options
from workbench.datasets.remarks import Remarks, counted

_NAMES = {character: name for name, character in SEPARATORS.items()}
_NONE = SEPARATORS["none"]
_CANDIDATES = "\t;|,"
# Without these, tabs only line cells up, and commas are decimal marks or punctuation.
_SIGNS_OF_SEPARATING = {
    "\t": re.compile(r"[^,;|\t ] ?\t"),
    ",": re.compile(r"(?<![0-9]),\S|,[^\s0-9]"),
}
_SAMPLE_ROWS = 200
_BATCH_CELLS = 500_000
_OTHER_FORMATS = re.compile(
    rb'\s*(<\?xml|<!doctype html|<html|<table|\[\s*\{\s*"|\{\s*"[^"\n]*"\s*:)', re.I
)


@dataclass(frozen=True)
class _Text:
    """UTF-8 text with line feeds, and how to split it."""

    content: bytes
    separator: str
    quoted: bool = True

    def rows(self, stream: io.BytesIO | None = None) -> Iterator[list[str]]:
        """Yield rows from where `stream` stands, which is left just after the last one given."""
        reader = csv.reader(
            self._lines(stream or io.BytesIO(self.content)),
            delimiter=self.separator,
            skipinitialspace=True,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
        )
        try:
            yield from reader
        except csv.Error:
            raise InputError(
                f"A cell is longer than the limit of {csv.field_size_limit():,} characters."
            ) from None

    def _lines(self, stream: io.BytesIO) -> Iterator[str]:
        while line := stream.readline(limits.MOST_LINE_BYTES + 1):
            if len(line) > limits.MOST_LINE_BYTES:
                raise InputError(
                    f"A line is longer than the limit of {limits.MOST_LINE_BYTES:,} bytes."
                )
            yield line.decode()


def split(content: bytes, options: Options, remarks: Remarks) -> tuple[Header, Grid, str]:
    """Return a text's header, the rows below it, and its separator."""
    if _OTHER_FORMATS.match(content[:4096]):
        raise InputError("It holds HTML, XML or JSON. Save the table as CSV, .xlsx or Parquet.")
    separator = options.separator or _find_separator(content, remarks)
    if separator == " ":
        content = re.sub(rb"(?m)^[ \t]+|(?<![ \t])[ \t]+$", b"", content.replace(b"\t", b" "))
    if separator != _NONE:
        remarks.note(f"The separator is the {_NAMES[separator]}.")
    text = _Text(content, separator)
    stray = _stray_quote(text)
    if stray is not None and separator == "\t":  # TSV proper has no quoting
        remarks.warn("Some quotation marks do not pair up, so all were kept as part of the cells.")
        text, stray = _Text(content, separator, quoted=False), None
    if stray is not None:
        line = content.count(b"\n", 0, stray) + 1
        start = content[stray : stray + 60].decode(errors="ignore").partition("\n")[0]
        raise InputError(
            f"Line {line:,} opens a quotation mark that does not close at the end of a cell: "
            f'{shown(start)}. Put quotes round the whole cell, and double ("") any inside it.'
        )
    header = find_header(text.rows(), options, remarks)
    return header, _body(text, header, options), separator


def _find_separator(content: bytes, remarks: Remarks) -> str:
    if declared := re.match(rb'"?sep=([,;\t|])', content):
        return declared[1].decode()
    start = content[: 4 * limits.MOST_LINE_BYTES]
    fits: dict[str, tuple[float, int]] = {}
    for separator in _CANDIDATES:
        rows = _first_rows(_Text(start, separator))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
        # A mark that splits neither the first row nor most others is part of the text.
        if len(rows[0]) > 1 or widths.total() * 2 > len(rows) or (count > 1 and separator != ","):
            fits[separator] = count / len(rows), width
    lines = [row[0] for row in _first_rows(_Text(start, _NONE, quoted=False))]
    if "," in fits and _commas_are_decimal(lines):
        del fits[","]
    if not fits:
        _suggest_spaces(lines, remarks)
        return _NONE
    best = max(share for share, _ in fits.values())
    tied = [separator for separator, (share, _) in fits.items() if share == best]
    for separator, sign in _SIGNS_OF_SEPARATING.items():
        if len(tied) > 1 and separator in tied and not any(map(sign.search, lines)):
            tied.remove(separator)
    if len(tied) > 1:
        names = " and at each ".join(_NAMES[separator] for separator in tied)
        raise InputError(f"Its rows split evenly at each {names}. Set separator.")
    return tied[0]


def _first_rows(text: _Text) -> list[list[str]]:
    rows: list[list[str]] = []
    size = 0
    with suppress(InputError, UnicodeDecodeError):  # a wrong separator may unpair the quotes
        for row in islice(text.rows(), 100_000):
            if any(map(str.strip, row)) and not row[0].startswith("# "):
                rows.append(row)
                size += sum(map(len, row)) + len(row)
            if len(rows) >= _SAMPLE_ROWS or (size > 200_000 and len(rows) >= 12):
                break
    return rows


def _commas_are_decimal(lines: list[str]) -> bool:
    """Say whether this is one named column of numbers such as 1,5."""
    first = next((place for place, line in enumerate(lines) if "," in line), 0)
    return first > 0 and all(numeral(line.strip()) for line in lines[first:] if "," in line)


def _suggest_spaces(lines: list[str], remarks: Remarks) -> None:
    rows = [line.split() for line in lines]
    if len({len(row) for row in rows}) == 1 and len(rows[0]) > 1 and any(map(numeral, rows[-1])):
        remarks.warn("It was read as one column. If spaces part its cells, set separator to space.")


def _stray_quote(text: _Text) -> int | None:
    """Return where the first ill-quoted cell starts: parsers would swallow rows after it."""
    if b'"' not in text.content:
        return None
    mark = f"\\x{ord(text.separator):02x}"
    pad = "" if text.separator == " " else " *"
    cell = rf'{pad}(?:"[^"]*(?:""[^"]*)*"{pad}|[^" \n{mark}][^\n{mark}]*|)'
    whole = pa.Array.from_buffers(
        pa.large_binary(),
        1,
        [
            None,
            pa.py_buffer(np.array([0, len(text.content)], np.int64)),
            pa.py_buffer(text.content),
        ],
    )
    # Arrow's expressions run in one pass, at the speed of the parser.
    if pc.match_substring_regex(whole, rf"\A(?:{cell}[\n{mark}])*{cell}\z")[0].as_py():
        return None
    sound = re.match(rf"(?:{cell}[\n{mark}])*+".encode(), text.content)
    return sound.end() if sound else 0


def _body(text: _Text, header: Header, options: Options) -> Grid:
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
    limits.check_shape(text.content.count(b"\n", offset), max(width, len(first)))
    columns = _even_columns(text, offset, len(first)) if len(first) >= max(needed, 1) else None
    if columns is None or not all(empty(extra).all() for extra in columns[width:]):
        stream.seek(offset)
        return _uneven_body(text, stream, header, (needed, width), options)
    return Grid(columns[:width], np.arange(len(columns[0]), dtype=np.int64) + header.start)


def _holds(cells: list[str]) -> bool:
    return any(cell.strip(PADDING) for cell in cells)


def _even_columns(text: _Text, offset: int, width: int) -> list[pa.Array] | None:
    """Split with Arrow, which is fast but needs rows of one length and no space before a quote."""
    has_quotes = text.quoted and b'"' in text.content
    if text.separator == " " or (has_quotes and _has_padded_quote(text)):
        return None
    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text.content)[offset:]),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=2 * limits.MOST_LINE_BYTES, use_threads=False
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
    columns = table.columns
    del table  # so that each column's pieces are freed as it is joined
    for place in progress.steps(range(width), "Splitting the file"):
        columns[place] = trimmed(columns[place])
    return list(columns)


def _has_padded_quote(text: _Text) -> bool:
    # A literal at the start keeps the search quick.
    for match in re.finditer(rb' "', text.content):
        start = match.start()
        while start and text.content[start] == ord(" "):
            start -= 1
        if text.content[start] in f"\n {text.separator}".encode():
            return True
    return False


def _uneven_body(
    text: _Text, stream: io.BytesIO, header: Header, widths: tuple[int, int], options: Options
) -> Grid:
    needed, width = widths
    pieces: list[list[pa.Array]] = [[] for _ in range(width)]
    short: dict[int, int] = {}
    rows, number = text.rows(stream), header.start
    while batch := list(islice(rows, max(1, min(50_000, _BATCH_CELLS // max(width, 1))))):
        progress.report(stream.tell() / len(text.content), "Splitting the file")
        for place, row in enumerate(batch, number):
            if len(row) == width:
                continue
            if len(row) > width and _holds(row[width:]) and not options.skips(place):
                raise InputError(
                    f"Row {place:,} has {counted(len(row), 'cell')} where the table has {width:,}: "
                    f"{shown(text.separator.join(row[:100]))}. Put quotes round a cell with "
                    f"a {_NAMES[text.separator]}, or set separator, header_row or skip_rows."
                )
            if 0 < len(row) < needed:
                short[place] = len(row)
            row[:] = row[:width] + [""] * (width - len(row))
        for piece, cells in zip(pieces, zip(*batch, strict=True), strict=True):
            piece.append(trimmed(cells))
        number += len(batch)
    columns = [pa.chunked_array(piece, pa.string()).combine_chunks() for piece in pieces]
    return Grid(columns, np.arange(header.start, number, dtype=np.int64), short=short)
