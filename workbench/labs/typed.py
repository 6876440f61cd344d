"""Lists of numbers as people type or paste them."""

import re

from workbench.core import InputError
from workbench.core.errors import shown

_WORD = re.compile(r'[^\s,;\[\]"]+')
_INNER_COMMA = re.compile(r"\d,\d")
_OTHER_SEPARATOR = re.compile(r"[\d.](?:[ \t]+|[;,]\s+|;)[-+\d.]")
_PASTED_COLUMN = re.compile(r"(?:\s*-?\d+(?:,\d+)?[ \t]*\r?\n)+\s*-?\d+(?:,\d+)?\s*")


def words(name: str, text: str) -> list[str]:
    """Split at commas, semicolons, spaces and brackets, unless a comma may be inside a number."""
    text = text.replace("−", "-")
    # "0,5 0,3" and "1,200 900" would each be misread as more numbers than were meant.
    if _INNER_COMMA.search(text) and (
        _OTHER_SEPARATOR.search(text) or _PASTED_COLUMN.fullmatch(text)
    ):
        raise InputError(
            f"{name} mixes commas inside numbers with other separators, got {shown(text)}; "
            "write decimals with a point and no thousands mark"
        )
    return _WORD.findall(text)


def numbers(name: str, text: str) -> list[float]:
    """Read a list of numbers.

    >>> numbers("weights", "[1, 2.5; −3]")
    [1.0, 2.5, -3.0]
    """
    found = []
    for word in words(name, text):
        try:
            found.append(float(word))
        except ValueError:
            raise InputError(
                f"{name} must hold numbers separated by commas or spaces, got {shown(word)}"
            ) from None
    return found
