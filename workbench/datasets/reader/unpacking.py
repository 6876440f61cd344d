"""Opening compressed files, and measuring what an .xlsx file expands to before it is read."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

import numpy as np

from workbench.core import InputError, progress
from workbench.core.errors import listed
from workbench.datasets.reader import limits
from workbench.datasets.reader.remarks import Remarks

_CHUNK = 1 << 22
_TAG = rb"<(?:\w+:)?"
# A cell or row that is only formatted closes its own tag, and takes no memory.
_CELL = re.compile(_TAG + rb"""c\s(?:[^<>]*?\s)?r\s*=\s*["']([A-Za-z]+)([0-9]+)["'][^<>]*(?<!/)>""")
_ANY_CELL = re.compile(_TAG + rb"c(?:\s[^<>]*)?(?<!/)>")
_SHARED_USE = re.compile(rb"""t=["']s["'][^<>]*>\s*""" + _TAG + rb"v>([0-9]{1,9})<")
_SHARED_END = re.compile(rb"</(?:\w+:)?si>|" + _TAG + rb"si/>")
_PLACE = re.compile(
    _TAG + rb"""(?:(row)|c)(?=[\s/>])(?:[^<>]*?\sr\s*=\s*["']([A-Za-z]*)([0-9]+))?"""
)
_REMARKABLE = {
    "Formulas with no saved result count as missing. Open the workbook in a spreadsheet program "
    "and save it again.": re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>"),
    "Cells with errors, such as #DIV/0!, count as missing.": re.compile(rb't="e"'),
    "The workbook has hidden or filtered rows or columns. They are read like any others.": (
        re.compile(rb'hidden="(?:1|true)"')
    ),
}


def unpack(content: bytes, remarks: Remarks) -> bytes:
    """Return the file inside a gzip or zip file, or the same bytes if they are neither."""
    with _unpacking():
        if content.startswith(b"\x1f\x8b"):
            return b"".join(_chunks(gzip.GzipFile(fileobj=io.BytesIO(content))))
        if not content.startswith(b"PK\x03\x04") or is_xlsx(content):
            return content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = [
                name
                for name in archive.namelist()
                if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
            ]
            if {"mimetype", "xl/workbook.bin", "Index/Document.iwa"}.intersection(names):
                raise InputError(
                    "Workbooks in .ods, .xlsb and .numbers cannot be read. Save it as .xlsx or CSV."
                )
            if len(names) != 1:
                raise InputError(
                    f"It is a zip of {listed(names) or 'nothing'}. Unpack it and choose one table."
                )
            _check_members(archive)
            remarks.note(f"Read {listed(names)} from the zip.")
            return b"".join(_chunks(archive.open(names[0])))


def is_xlsx(content: bytes) -> bool:
    """Say whether the bytes are a workbook in Excel's zipped format."""
    if not content.startswith(b"PK\x03\x04"):
        return False
    with _unpacking(), zipfile.ZipFile(io.BytesIO(content)) as archive:
        return "xl/workbook.xml" in archive.namelist()


def survey_xlsx(content: bytes, remarks: Remarks) -> None:
    """Refuse a workbook that would not fit in memory, and warn of cells that read as empty.

    The reader fills the rectangle between the farthest cells, and copies a shared text into each
    cell that uses it, so a small file can ask for terabytes. Failing that ends the process.
    """
    with _unpacking(), zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_members(archive)
        members = archive.infolist()
        texts = [member for member in members if "sharedstrings" in member.filename.lower()]
        lengths = np.array(
            [len(text) for part in texts for text in _SHARED_END.split(archive.read(part))] or [0]
        )
        size = 0
        for member in progress.steps(members, "Measuring the workbook"):
            if member in texts:
                continue
            sheet = archive.read(member)
            if b"sheetData" not in sheet:
                continue
            limits.check_shape(*_extent(sheet), workbook=True)
            for piece in _pieces(sheet):
                uses = np.array(_SHARED_USE.findall(piece), "S9").astype(np.int64)
                size += int(lengths[uses[uses < len(lengths)]].sum())
            limits.check_expanded(size)
            for warning, pattern in _REMARKABLE.items():
                if pattern.search(sheet):
                    remarks.warn(warning)


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError):
        raise InputError(
            "It is damaged, cut short or has a password, and cannot be unpacked."
        ) from None


def _check_members(archive: zipfile.ZipFile) -> None:
    # A member that holds more than it declares fails its checksum, so these sizes are enough.
    limits.check_expanded(sum(member.file_size for member in archive.infolist()))


def _chunks(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    size = 0
    with stream:
        while chunk := stream.read(_CHUNK):
            limits.check_expanded(size := size + len(chunk))
            progress.report(None, "Unpacking the file")
            yield chunk


def _pieces(sheet: bytes) -> Iterator[bytes]:
    """Yield a sheet's XML a few megabytes at a time, cut between rows."""
    start = 0
    while start < len(sheet):
        progress.report()
        end = sheet.find(b"row>", start + _CHUNK)
        end = len(sheet) if end < 0 else end + len(b"row>")
        yield sheet[start:end]
        start = end


def _extent(sheet: bytes) -> tuple[int, int]:
    """Return the last row and column that hold a value."""
    rows = columns = 0
    for piece in _pieces(sheet):
        places = _CELL.findall(piece)
        if len(places) != len(_ANY_CELL.findall(piece)):
            return _counted_extent(sheet)
        rows = max([rows, *(int(row) for row in {row for _, row in places})])
        columns = max([columns, *map(_column_number, {letters for letters, _ in places})])
    return rows, columns


def _counted_extent(sheet: bytes) -> tuple[int, int]:
    """Measure a sheet whose cells do not all say where they are: those follow the one before."""
    row = column = rows = columns = 0
    for match in _PLACE.finditer(sheet):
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
