"""A delimited text's rows, one by one, and the soundness of its quoting."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.core import InputError
from workbench.core.errors import shown
from workbench.datasets.reader import limits
from workbench.datasets.reader.cells import Bytes, as_one_cell
from workbench.datasets.reader.parallel import side_by_side

PIECE_BYTES = 1 << 22


@dataclass(frozen=True)
class Pieces:
    """The offsets at which a text may be cut, ending with its length, and how it is quoted."""

    cuts: list[int]
    has_quotes: bool = True
    padded: bool = False  # a space stands before some opening quotation mark


@dataclass(frozen=True)
class Text:
    """UTF-8 text whose lines end in LF or CRLF, and how to split it."""

    content: bytes
    separator: str
    quoted: bool = True

    def rows(self, stream: io.BytesIO | None = None) -> Iterator[list[str]]:
        """Yield rows from where `stream` stands, which is left just after the last one given."""
        reader = csv.reader(
            _lines(stream or io.BytesIO(self.content)),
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

    def line_count(self) -> int:
        """Return how many line feeds the text has, which bounds its rows."""
        return sum(
            side_by_side(lambda part: int(np.count_nonzero(part == ord("\n"))), parts(self.content))
        )

    def pieces(self) -> Pieces | None:
        """Cut the text between rows, or return `None` if its quotation marks are amiss.

        Parsers forgive a quotation mark that never closes, and swallow the rows after it.
        """
        size, cuts = len(self.content), cuts_between_lines(self.content)
        if not self.quoted or b'"' not in self.content:
            return Pieces(cuts, has_quotes=False)
        # A piece that is sound by itself cannot end inside a quoted cell.
        if all(side_by_side(self._is_sound, list(pairwise(cuts)))):
            return Pieces(cuts)
        if self._is_sound((0, size)):
            return Pieces([0, size])
        return Pieces([0, size], padded=True) if self._is_sound((0, size), padded=True) else None

    def quoting_error(self) -> InputError:
        """Return the error that names the first ill-quoted cell."""
        sound = re.match(f"(?:{self._cell()}{self._cell_end()})*+".encode(), self.content)
        stray = sound.end() if sound else 0
        line = self.content.count(b"\n", 0, stray) + 1
        start = self.content[stray : stray + 60].decode(errors="ignore").splitlines()[0]
        return InputError(
            f"Line {line} opens a quotation mark that does not close at the end of a cell: "
            f'{shown(start)}. Put quotes round the whole cell, and double ("") any inside it.'
        )

    def _cell_end(self) -> str:
        return rf"[\n\x{ord(self.separator):02x}]"

    def _cell(self, *, padded: bool = True) -> str:
        ends = self._cell_end()[1:-1]
        pad = "" if self.separator == " " else " *"
        quoted = rf'{pad if padded else ""}"[^"]*(?:""[^"]*)*"{pad}\r?'
        return rf'(?:{quoted}|{pad}(?:[^" {ends}][^{ends}]*)?)'

    def _is_sound(self, piece: tuple[int, int], *, padded: bool = False) -> bool:
        cell = self._cell(padded=padded)
        whole = as_one_cell(memoryview(self.content)[slice(*piece)], pa.large_binary())
        found = pc.match_substring_regex(whole, rf"\A(?:{cell}{self._cell_end()})*{cell}\z")
        return bool(found[0].as_py())


def cuts_between_lines(content: bytes) -> list[int]:
    """Return offsets about a piece apart, from 0 to the text's length."""
    cuts = [0]
    while cuts[-1] < len(content):
        cuts.append(content.find(b"\n", cuts[-1] + PIECE_BYTES) + 1 or len(content))
    return cuts


def parts(content: bytes, overlap: int = 0) -> list[Bytes]:
    """Return a text's bytes as views to scan side by side, each reaching into the next."""
    characters = np.frombuffer(content, np.uint8)
    starts = range(0, len(content), PIECE_BYTES // 2)
    return [characters[start : start + PIECE_BYTES // 2 + overlap] for start in starts]


def _lines(stream: io.BytesIO) -> Iterator[str]:
    while line := stream.readline(limits.MAX_LINE_BYTES + 1):
        if len(line) > limits.MAX_LINE_BYTES:
            raise InputError(f"A line is longer than the limit of {limits.MAX_LINE_BYTES:,} bytes.")
        yield line.decode()
