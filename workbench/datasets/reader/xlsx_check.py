"""Checking the XML of an .xlsx file, for its size in memory, before it is read."""

import re
from collections.abc import Iterator

import numpy as np

from workbench.core import progress
from workbench.datasets.reader import limits
from workbench.datasets.reader.remarks import Remarks
from workbench.datasets.reader.unpacking import open_zip, read_member

_BLOCK_BYTES = 1 << 22
_TAG = rb"<(?:\w+:)?"
# A cell or row that is only formatted closes its own tag, and takes no memory.
_ADDRESSED_CELL = re.compile(
    _TAG + rb"""c\s(?:[^<>]*?\s)?r\s*=\s*["']([A-Za-z]+)([0-9]+)["'][^<>]*(?<!/)>"""
)
_ANY_CELL = re.compile(_TAG + rb"c(?:\s[^<>]*)?(?<!/)>")
_SHARED_STRING_INDEX = re.compile(rb"""t=["']s["'][^<>]*>\s*""" + _TAG + rb"v>([0-9]{1,9})<")
_SHARED_STRING_END = re.compile(rb"</(?:\w+:)?si>|" + _TAG + rb"si/>")
_ROW_OR_CELL = re.compile(
    _TAG + rb"""(?:(row)|c)(?=[\s/>])(?:[^<>]*?\sr\s*=\s*["']([A-Za-z]*)([0-9]+))?"""
)
_WARNINGS = {
    "Formulas with no saved result count as missing. Open the workbook in a spreadsheet program "
    "and save it again.": re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>"),
    "Cells with errors, such as #DIV/0!, count as missing.": re.compile(rb't="e"'),
    "The workbook has hidden or filtered rows or columns. They are read like any others.": (
        re.compile(rb'hidden="(?:1|true)"')
    ),
}


def check_xlsx(content: bytes, remarks: Remarks) -> None:
    """Refuse a workbook that would not fit in memory, and warn of cells that read as empty.

    Calamine fills the rectangle between the farthest cells, and copies a shared string into each
    cell that uses it, so a small file can ask for terabytes. A failed allocation ends the process.
    """
    with open_zip(content) as archive:
        members = archive.infolist()
        texts = [member for member in members if "sharedstrings" in member.filename.lower()]
        strings = (_SHARED_STRING_END.split(read_member(archive, member)) for member in texts)
        lengths = np.array([len(text) for part in strings for text in part] or [0])
        size = 0
        for member in progress.steps(members, "Measuring the workbook"):
            if member in texts:
                continue
            sheet = read_member(archive, member)
            if b"sheetData" not in sheet:
                continue
            limits.check_shape(*_extent(sheet), workbook=True)
            for block in _blocks(sheet):
                indices = np.array(_SHARED_STRING_INDEX.findall(block), "S9").astype(np.int64)
                size += int(lengths[indices[indices < len(lengths)]].sum())
            limits.check_expanded(size)
            for warning, pattern in _WARNINGS.items():
                if pattern.search(sheet):
                    remarks.warn(warning)


def _blocks(sheet: bytes) -> Iterator[bytes]:
    """Yield a sheet's XML a few megabytes at a time, cut between rows."""
    start = 0
    while start < len(sheet):
        progress.report()
        end = sheet.find(b"row>", start + _BLOCK_BYTES)
        end = len(sheet) if end < 0 else end + len(b"row>")
        yield sheet[start:end]
        start = end


def _extent(sheet: bytes) -> tuple[int, int]:
    """Return the last row and column that hold a value."""
    rows = columns = 0
    for block in _blocks(sheet):
        addresses = _ADDRESSED_CELL.findall(block)
        if len(addresses) != len(_ANY_CELL.findall(block)):
            return _counted_extent(sheet)
        rows = max([rows, *(int(row) for row in {row for _, row in addresses})])
        columns = max([columns, *map(_column_number, {letters for letters, _ in addresses})])
    return rows, columns


def _counted_extent(sheet: bytes) -> tuple[int, int]:
    """Measure a sheet whose cells do not all have an address: those follow the cell before."""
    row = column = rows = columns = 0
    for match in _ROW_OR_CELL.finditer(sheet):
        is_row, letters, number = match.groups()
        if is_row:
            row, column = int(number or row + 1), 0
        else:
            column = _column_number(letters) if letters else column + 1
            rows, columns = max(rows, row, int(number or 0)), max(columns, column)
    return rows, columns


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters[:8].upper():
        number = number * 26 + letter - ord("A") + 1
    return number
