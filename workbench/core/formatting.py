"""How far a figure can be trusted, and how it is written down."""

import decimal
import math
import numbers
from enum import StrEnum
from typing import Literal, TypeAlias

Rounding: TypeAlias = Literal["nearest", "up", "down"]

_MODES = {
    "nearest": decimal.ROUND_HALF_EVEN,
    "up": decimal.ROUND_CEILING,
    "down": decimal.ROUND_FLOOR,
}
# Digits past these are floating-point noise: 2.0000000000000004 must not round up to 2.001.
_TRUSTED_DIGITS = 14


class Kind(StrEnum):
    """What a figure claims about the true value."""

    EXACT = "exact"
    UPPER_BOUND = "upper bound"
    LOWER_BOUND = "lower bound"
    CONFIDENCE_BOUND = "confidence bound"
    ESTIMATE = "estimate"


def format_number(value: float, rounding: Rounding = "nearest", digits: int = 4) -> str:
    """Write a number with `digits` significant digits, and all of its whole part.

    Round ε, δ and noise "up", so that the text never promises more than the figure.

    >>> [format_number(x, "up") for x in (1.00001, 2.0, 32561, 504263.1, 1.23401e-7, math.inf)]
    ['1.001', '2', '32,561', '504,264', '1.235e-7', '∞']
    """
    if isinstance(value, numbers.Integral):
        return f"{value:,}"
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    exact = decimal.Decimal(f"{value:.{_TRUSTED_DIGITS}g}")
    if exact.adjusted() < 12:
        digits = max(digits, exact.adjusted() + 1)
    rounded = decimal.Context(prec=digits, rounding=_MODES[rounding]).normalize(exact)
    return f"{rounded:,f}" if -4 <= rounded.adjusted() < 12 else f"{rounded:e}".replace("e+", "e")
