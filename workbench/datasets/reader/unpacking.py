"""Taking a table out of a gzip or zip file, within the limit of expanded size."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from workbench.core import InputError
from workbench.core.errors import listed
from workbench.datasets.reader import limits
from workbench.datasets.reader.remarks import Remarks

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"


def unpack(content: bytes, remarks: Remarks) -> bytes:
    """Return the file inside a gzip or zip file, or the same bytes if they are neither."""
    if content.startswith(_GZIP):
        # A gzip file does not state its size reliably, so read one byte past the limit.
        with _refusing_damage(), gzip.open(io.BytesIO(content)) as stream:
            content = stream.read(limits.MAX_EXPANDED_BYTES + 1)
        limits.check_expanded(len(content))
        return content
    if not content.startswith(_ZIP) or is_xlsx(content):
        return content
    with open_zip(content) as archive:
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
        remarks.note(f"Read {listed(names)} from the zip.")
        return read_member(archive, archive.getinfo(names[0]))


def is_xlsx(content: bytes) -> bool:
    """Say whether the bytes are a workbook in Excel's zipped format."""
    if not content.startswith(_ZIP):
        return False
    with open_zip(content) as archive:
        return "xl/workbook.xml" in archive.namelist()


@contextmanager
def open_zip(content: bytes) -> Iterator[zipfile.ZipFile]:
    """Open a zip file, unless the sizes that its members declare add up to too much."""
    with _refusing_damage(), zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_expanded(sum(member.file_size for member in archive.infolist()))
        yield archive


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Read a member up to its declared size. One that holds more then fails its checksum."""
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError):
        raise InputError(
            "It is damaged, cut short or has a password, and cannot be unpacked."
        ) from None
