"""Numbers as whole multiples of one unit. A float is read as the decimal that it prints as.

In floating point 0.1 + 0.2 is not 0.3, which would invent a move in a transport plan and put a
total off the lattice of its noise.
"""

import math
import numbers
import sys
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from workbench.core import InputError, checks
from workbench.core.checks import Floats
from workbench.core.errors import shown

# int64 while sums and differences cannot overflow, Python integers beyond.
Whole: TypeAlias = NDArray[Any]
Real: TypeAlias = float | Fraction | Decimal

MACHINE_LIMIT = 2**62
ROUNDING = sys.float_info.epsilon
_MAX_DENOMINATOR_BITS = 4096
_LOSSLESS = Context(prec=20)


def exact(name: str, value: object, **bounds: Any) -> Fraction:
    """Return one finite number exactly, within the bounds that `checks.number` takes.

    >>> exact("total", 0.1)
    Fraction(1, 10)
    """
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    finite_decimal = isinstance(value, Decimal) and value.is_finite()
    checks.number(name, float(str(value)) if finite_decimal else value, **bounds)
    return Fraction(*_as_ratio(name, value))


def multiples(name: str, values: Any, **bounds: Any) -> tuple[Whole, int]:
    """Return whole numbers and the denominator that turns them into `values`.

    >>> multiples("values", [0.1, 0.25, 3])
    (array([ 10,  25, 300]), 100)
    """
    floats = checks.array(name, values, ndim=1, **bounds)
    given = np.asarray(values)
    largest = np.abs(floats).max(initial=0)
    if given.dtype.kind in "biu":
        return given.astype(np.int64 if largest < MACHINE_LIMIT else object), 1
    # A list may mix floats with integers that no float holds.
    if given.dtype == np.float64 and (largest < 2**53 or hasattr(values, "dtype")):
        return _float_multiples(floats, largest)
    ratios = [_as_ratio(name, item) for item in (given if hasattr(values, "dtype") else values)]
    denominator = 1
    for part in {below for _, below in ratios}:
        denominator = math.lcm(denominator, part)
        if denominator.bit_length() > _MAX_DENOMINATOR_BITS:
            raise InputError(f"{name} must have a common denominator below 2^4096")
    return compact([above * (denominator // below) for above, below in ratios]), denominator


def _float_multiples(floats: Floats, largest: float) -> tuple[Whole, int]:
    # No two decimals of at most 15 digits share a float, so a match is the printed one.
    for denominator in (10**places for places in range(16)):
        if largest >= 1e15 / denominator:
            break
        whole = np.rint(floats * denominator)
        if (whole / denominator == floats).all():
            return whole.astype(np.int64), denominator
    # A float prints with at most 17 digits.
    places = max(0, 16 - Decimal(str(np.abs(floats[floats != 0]).min())).adjusted())
    shifted = [int(Decimal(repr(x)).scaleb(places, _LOSSLESS)) for x in floats.tolist()]
    return compact(shifted), 10**places


def compact(whole: Any) -> Whole:
    """Return Python integers as an array, of int64 if they are small enough."""
    array = np.asarray(whole, dtype=object)
    return array.astype(np.int64) if magnitude(array) < MACHINE_LIMIT else array


def magnitude(whole: Whole) -> int:
    """Return the largest absolute value."""
    return max(int(whole.max(initial=0)), -int(whole.min(initial=0)))


def holding(whole: Whole, largest: int) -> Whole:
    """Return the same numbers in a type that can hold results as large as `largest`."""
    return whole if largest < MACHINE_LIMIT else whole.astype(object, copy=False)


def times(whole: Whole, factor: int) -> Whole:
    """Multiply without overflow."""
    if factor == 1:
        return whole
    return (
        whole if whole.dtype == object else holding(whole, (magnitude(whole) + 1) * factor)
    ) * factor


def divisor(whole: Whole) -> int:
    """Return the greatest common divisor, which is 0 for nothing but zeros."""
    leading = math.gcd(*whole[:32].tolist())
    return leading if leading == 1 else abs(int(np.gcd.reduce(whole, initial=0)))


def over(whole: Whole, denominator: int) -> Floats:
    """Return the quotients as floats."""
    quotients: Floats = (holding(whole, denominator) / denominator).astype(np.float64, copy=False)
    return quotients


def with_logs(whole: Whole, denominator: int) -> tuple[Floats, Floats]:
    """Return positive quotients and their logs, which hold even where a quotient underflows."""
    quotients = over(whole, denominator)
    logs: Floats = np.log(np.maximum(quotients, 1e-300))
    for tiny in np.flatnonzero(quotients < 1e-300):
        shift = denominator.bit_length() - whole[tiny].bit_length()
        logs[tiny] = math.log((whole[tiny] << shift) / denominator) - shift * math.log(2)
    return quotients, logs


def round_up(value: Fraction) -> float:
    """Return the least float that is not below `value`."""
    if value > sys.float_info.max:
        return math.inf
    nearest = float(value)
    return nearest if nearest >= value else math.nextafter(nearest, math.inf)


def _as_ratio(name: str, value: object) -> tuple[int, int]:
    if isinstance(value, float | np.floating):
        return Decimal(str(value)).as_integer_ratio()
    if isinstance(value, numbers.Rational):
        return int(value.numerator), int(value.denominator)
    if isinstance(value, Decimal) and value.adjusted() > -_MAX_DENOMINATOR_BITS:
        return value.as_integer_ratio()
    raise InputError(f"{name} must hold real numbers, got {shown(value)}")
