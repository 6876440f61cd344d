"""From a text file's bytes to UTF-8 with plain line ends."""

import codecs
import re
from contextlib import suppress
from itertools import pairwise

import pyarrow as pa

from workbench.core import InputError
from workbench.core.errors import listed, shown
from workbench.datasets.reader.cells import Bytes, as_one_cell
from workbench.datasets.reader.parallel import side_by_side
from workbench.datasets.reader.remarks import Remarks
from workbench.datasets.reader.text import cuts_between_lines, parts

# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
# What spreadsheets save in, outside Unicode.
_LEGACY = (
    "cp1252",
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
    "cp932",
    "gb18030",
    "cp949",
    "big5",
    "mac_roman",
    "cp850",
)
_CONTROLS = bytes([*range(1, 9), *range(14, 26), 28, 29, 30])
_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,19}")
# Other encodings, read as Western, give runs of accents, or signs and capitals inside words.
_NOT_WESTERN = re.compile(
    r"[^\x00-\x7f\xa0]{3}|[a-z][À-ÞŠŒŽŸ]|[ÂÃ][^\x00-\x7fÀ-ÿ]|[ƒˆ˜‚†‡‰¤¦¨¬¯¸]"
    r"|[A-Z][ŠŒŽŸ][a-z]|[a-z]‘|[A-Za-z][„‹›•¡¢£¥§©«±¹³¶¼½¾¿÷][a-zß-ÿ]|^[À-ÿ]{2}$"
)
_SAMPLE_BYTES = 1 << 16


def as_utf8(content: bytes, encoding: str | None, remarks: Remarks) -> bytes:
    """Return the text in UTF-8, with no byte-order mark and every line ending in a line feed."""
    marked = next((name for mark, name in _MARKS if content.startswith(mark)), None)
    encoding = encoding or marked or _unmarked_utf16(content)
    if encoding is None:
        _refuse_binary(content)
    if encoding not in (None, "utf-8") or not _is_utf8(content):
        encoding = encoding or _legacy(content, remarks)
        content = _decode(content, encoding).encode()
        remarks.note(f"The encoding is {encoding}.")
    content = content.removeprefix(codecs.BOM_UTF8)
    if b"\0" in content:
        content = content.replace(b"\0", b"")
        remarks.note("Removed NUL characters.")
    return _with_line_feeds(content).removesuffix(b"\x1a")  # the end-of-file mark of DOS


def _with_line_feeds(content: bytes) -> bytes:
    """Turn the line ends of old Macs into line feeds. Those of Windows can stay."""
    if b"\r" not in content or not any(side_by_side(_has_lone_return, parts(content, overlap=1))):
        return content
    # A program that translates line ends twice writes the first of these.
    return content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _has_lone_return(part: Bytes) -> bool:
    returns = part[:-1] == ord("\r")
    returns &= part[1:] != ord("\n")
    return bool(returns.any())


def _is_utf8(content: bytes) -> bool:
    def validate(span: tuple[int, int]) -> None:
        as_one_cell(memoryview(content)[slice(*span)], pa.large_string()).validate(full=True)

    try:
        side_by_side(validate, list(pairwise(cuts_between_lines(content))))
    except pa.ArrowInvalid:
        return False
    return True


def _decode(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"Line {line} is not valid {encoding}. Set encoding to the one that the file was "
            "saved in, or save it as UTF-8."
        ) from None


def _unmarked_utf16(content: bytes) -> str | None:
    even, odd = content[0:4096:2], content[1:4096:2]
    if odd.count(0) * 2 > len(odd) and even.count(0) * 10 < len(even):
        return "utf-16-le"
    if even.count(0) * 2 > len(even) and odd.count(0) * 10 < len(odd):
        return "utf-16-be"
    return None


def _refuse_binary(content: bytes) -> None:
    start = content[:_SAMPLE_BYTES]
    controls = len(start) - len(start.translate(None, _CONTROLS))
    if controls > max(1, len(start) // 100) or start.startswith(b"%PDF-"):
        raise InputError(
            "It is not a CSV, TSV, Excel or Parquet file. If it is text, set its encoding."
        )


def _legacy(content: bytes, remarks: Remarks) -> str:
    """Assume Western Windows text if the words look it; no detector is sure of anything else."""
    try:
        content.decode()
    except UnicodeDecodeError as error:
        start = content.rfind(b"\n", 0, error.start) + 1
    sample = content[start : start + _SAMPLE_BYTES]
    words = _WORD.findall(content[:_SAMPLE_BYTES] + b"\n" + sample)
    western = [word.decode("cp1252", "replace") for word in words]
    if western and not any("\ufffd" in word or _NOT_WESTERN.search(word) for word in western):
        examples = listed(list(dict.fromkeys(western))[:3])
        remarks.warn(
            f"The file is not UTF-8, so it was read as cp1252, as in {examples}. "
            "If that is misspelt, set encoding."
        )
        return "cp1252"
    line = content.count(b"\n", 0, start) + 1
    raise InputError(
        f"Line {line} is not UTF-8, and the file does not say what it is. Set encoding, or save "
        f"it as UTF-8.{_suggestions(sample)}"
    )


def _suggestions(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    whole_lines = sample.rpartition(b"\n")[0] or sample
    likely = [match.encoding for match in from_bytes(whole_lines, cp_isolation=list(_LEGACY))]
    readings: dict[str, str] = {}
    for encoding in (*likely, *_LEGACY):
        with suppress(UnicodeError):
            if word := re.search(r"\w{0,12}[^\x00-\x7f]+\w{0,12}", whole_lines.decode(encoding)):
                readings.setdefault(word[0][:24], encoding)
    choices = [f"{shown(word)} with {encoding}" for word, encoding in readings.items()]
    return f" It would read {', '.join(choices[:8])}." if choices else ""
