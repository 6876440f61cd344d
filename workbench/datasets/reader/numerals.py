"""Numbers as people and spreadsheets write them."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from workbench.core import progress
from workbench.datasets.reader.cells import Bytes, Cells, buffers, chunks, joined

_LOOKALIKES = str.maketrans(
    {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}  # full-width forms
    | dict.fromkeys("−–", "-")
    | dict.fromkeys("\xa0\u2009\u202f'’", " ")
)
_DRESSED = re.compile(
    r"(?P<open>\(?)(?P<sign>[+-]?)(?P<before>[$€£¥₹]?) *(?P<late>[-(]?)"
    r"(?P<digits>[0-9.,][0-9., ]{0,400}(?<! ))(?P<power>(?:[eE][+-]?[0-9]{1,4})?)"
    r"(?: ?(?P<after>[%$€£¥₹]))?(?P<close>[)-]?)"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}([{group} ])(?:[0-9]{{3}}\1)*[0-9]{{3}}{lakhs})"
        rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    )
    for mark, group, lakhs in ((".", ",", "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", ""))
}
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
# One group of thousands, or three decimals: only the rest of the file can tell.
_EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_PIECE_ROWS = 1 << 18  # bounds the temporary arrays
_EXACT_IN_FLOAT = 2**53


class Numeral(NamedTuple):
    """How Python would spell a cell under each decimal mark that suits it, and its unit."""

    spellings: dict[str, str]
    unit: str
    code: bool = False


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers. `values` has NaN for empty cells and for the `rejected` ones."""

    values: NDArray[np.float64] | NDArray[np.int64]
    mark: str | None = None  # the decimal mark used, if it made a difference
    doubt: str | None = None  # a cell that the other mark would change, when none rules it out
    rejected: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    unit: str = ""
    dressed: bool = False  # some cell had thousands marks or an unusual sign
    codes: bool = False  # reading as numbers loses leading zeros or digits


def numeral(text: str) -> Numeral | None:
    """Read one cell, or return `None` if it is no number.

    >>> numeral("(1,234)").spellings
    {'.': '-1234', ',': '-1.234'}
    """
    if text[:1].isalpha() and text[0] not in "iI":  # most words need none of the patterns
        return None
    plain = text.replace("'", " ") if text.isascii() else text.translate(_LOOKALIKES)
    if not (match := _DRESSED.fullmatch(plain)):
        return Numeral({".": text, ",": text}, "") if _INFINITE.fullmatch(text) else None
    sign = _SIGNS.get(match["open"] + match["sign"] + match["late"] + match["close"])
    digits, spellings = match["digits"], {}
    for mark, group in (".,", ",."):
        if sign is not None and _DIGITS[mark].fullmatch(digits):
            bare = digits.replace(group, "").replace(" ", "").replace(mark, ".")
            spellings[mark] = sign + bare + match["power"]
    if not spellings:
        return None
    unit = match["before"] + (match["after"] or "")
    return Numeral(spellings, unit, code=digits[0] == "0" and digits[1:2].isdigit())


def plain_numbers(cells: Cells, mark: str | None) -> Numbers | None:
    """Read a column of bare numbers in bulk, or return `None` if it holds anything else."""
    values: NDArray[Any] = np.empty(len(cells), np.int64)
    marks, codes, done = set(), False, 0
    for chunk in chunks(cells):
        for start in range(0, len(chunk), _PIECE_ROWS):
            if (piece := _plain_piece(chunk[start : start + _PIECE_ROWS])) is None:
                return None
            if piece.values.dtype.kind == "f" and values.dtype.kind == "i":
                whole, values = values[:done], np.empty(len(cells))
                values[:done] = whole
            values[done : done + piece.values.size] = piece.values
            done += piece.values.size
            marks |= {piece.mark} if piece.mark else set()
            codes |= piece.codes
    if len({*marks, mark} - {None}) > 1:
        return None
    if values.dtype.kind == "f" and not marks and (np.abs(values) >= _EXACT_IN_FLOAT).any():
        return None
    used = marks.pop() if marks else None
    doubt = _doubt(cells, used) if used and not mark else None
    return Numbers(values, mark=used, doubt=doubt, codes=codes)


def _plain_piece(cells: pa.Array) -> Numbers | None:
    offsets, characters = buffers(cells)
    # From "+" to "9" lie the signs, both marks and the digits. The cast refuses their misuse.
    has_letters = characters.max(initial=0) > ord("9")
    if characters.min(initial=255) < ord("+") or (has_letters and not _only_exponents(characters)):
        return None
    commas, has_points = characters == ord(","), (characters == ord(".")).any()
    used = "," if commas.any() else "." if has_points else None
    if used == ",":
        if has_points:
            return None
        characters = characters + commas.view(np.uint8) * np.uint8(ord(".") - ord(","))
    filled = offsets[1:] != offsets[:-1]
    present = None if filled.all() else pa.py_buffer(np.packbits(filled, bitorder="little"))
    bare = pa.StringArray.from_buffers(
        len(cells), pa.py_buffer(offsets), pa.py_buffer(characters), present
    )
    whole = not (used or has_letters)
    try:
        values = bare.cast(pa.int64() if whole and present is None else pa.float64())
    except pa.ArrowInvalid:
        return None
    codes = _has_leading_zero(offsets, characters)
    return Numbers(values.to_numpy(zero_copy_only=False), mark=used, codes=codes)


def _only_exponents(characters: Bytes) -> bool:
    others = (characters > ord("9")) & (characters != ord("e")) & (characters != ord("E"))
    return not others.any()


def _has_leading_zero(offsets: NDArray[np.int32], characters: Bytes) -> bool:
    if characters.size < 2:
        return False
    zeros = characters.take(offsets[:-1], mode="clip") == ord("0")
    if not zeros.any():
        return False
    digits = characters[1:].take(offsets[:-1], mode="clip") - np.uint8(ord("0")) < 10
    return bool((zeros & digits & (np.diff(offsets) > 1)).any())


def _doubt(cells: Cells, mark: str) -> str | None:
    for part in (cells[:1000], cells):  # the first cells nearly always settle it
        marked = part.filter(pc.match_substring(part, mark))
        if pc.all(pc.match_substring_regex(marked, _EITHER_WAY)).as_py() is False:
            return None
    return str(marked[0])


def any_numbers(cells: Cells, mark: str | None) -> Numbers:
    """Read a column cell by cell. The commonest decimal mark and unit hold for all of it."""
    coded = joined(cells).dictionary_encode()
    texts, places = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    found: list[Numeral | None] = []
    for start in progress.steps(range(0, len(texts), 20_000), "Reading numbers"):
        found.extend(map(numeral, texts[start : start + 20_000]))
    votes, units, doubt = {".": 0, ",": 0}, {"": 0}, None
    for text, number, count in zip(texts, found, np.bincount(places), strict=True):
        if number is not None:
            units[number.unit] = units.get(number.unit, 0) + count
            if len(number.spellings) == 1:
                votes[next(iter(number.spellings))] += count
            elif number.spellings["."] != number.spellings[","]:
                doubt = doubt or text
    matters = doubt is not None or any(votes.values())
    if mark or any(votes.values()):
        doubt = None
    mark = mark or max(votes, key=votes.__getitem__)
    # A bare number among amounts of money is one too; among percentages it could be either.
    if "%" not in units:
        units[""] = 0
    unit = max(units, key=units.__getitem__)
    allowed = (unit,) if unit == "%" else (unit, "")
    spelt = [
        number.spellings.get(mark, "") if number and number.unit in allowed else ""
        for number in found
    ]
    bad = np.array([bool(text) and not ours for text, ours in zip(texts, spelt, strict=True)], bool)
    values, inexact = _values(spelt, percent=unit == "%")
    return Numbers(
        values[places],
        mark=mark if matters else None,
        doubt=doubt,
        rejected=np.flatnonzero(bad[places]),
        unit=unit,
        dressed=not unit
        and any(
            ours and ours != text.replace(mark, ".").removeprefix("+")
            for text, ours in zip(texts, spelt, strict=True)
        ),
        codes=inexact or any(number.code for number in found if number),
    )


def _values(
    spelt: list[str], *, percent: bool
) -> tuple[NDArray[np.float64] | NDArray[np.int64], bool]:
    """Return the numbers, and whether some whole one lost digits."""
    if percent:  # moving the exponent rounds once, where dividing would round twice
        parts = (text.lower().partition("e") for text in spelt)
        spelt = [digits and f"{digits}e{int(power or 0) - 2}" for digits, _, power in parts]
    values = np.array([float(text or "nan") for text in spelt])
    if not all(text.lstrip("-").isdigit() for text in spelt if text):
        return values, False
    if all(spelt) and (np.abs(values) < 2.0**63).all():
        return np.array([int(text) for text in spelt], np.int64), False
    return values, bool((np.abs(values) >= _EXACT_IN_FLOAT).any())
