"""Checks for the public boundary. Each returns the clean value, and NaN fails all of them."""

import math
import numbers
from collections.abc import Collection
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.core.errors import InputError, not_one_of, shown

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Seed: TypeAlias = int | np.random.Generator | None


def number(
    name: str,
    value: object,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    infinite: bool = False,
) -> float:
    """Return `value` as a float within the bounds; infinity passes only with `infinite`.

    >>> number("alpha", 0, above=0, below=1)
    Traceback (most recent call last):
    workbench.core.errors.InputError: alpha must be a number above 0 and below 1, got 0
    """
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    result = math.nan
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        try:
            result = float(value)
        except OverflowError:
            result = -math.inf if value < 0 else math.inf
    if not (
        (math.isfinite(result) or (infinite and math.isinf(result)))
        and (at_least is None or result >= at_least)
        and (above is None or result > above)
        and (at_most is None or result <= at_most)
        and (below is None or result < below)
    ):
        noun = "a finite number" if math.isinf(result) and not infinite else "a number"
        allowed = describe_range(at_least, above, at_most, below)
        raise InputError(f"{name} must be {noun}{allowed}, got {shown(value)}")
    return result


def integer(
    name: str, value: object, *, at_least: int | None = None, at_most: int | None = None
) -> int:
    """Return `value` as an int within the bounds. Whole floats such as 1e6 pass."""
    whole = int(value) if isinstance(value, float | np.floating) and value.is_integer() else value
    result = None
    if isinstance(whole, numbers.Integral) and not isinstance(whole, bool):
        result = int(whole)
    if (
        result is None
        or (at_least is not None and result < at_least)
        or (at_most is not None and result > at_most)
    ):
        allowed = describe_range(at_least, None, at_most, None)
        raise InputError(f"{name} must be a whole number{allowed}, got {shown(value)}")
    return result


def one_of(name: str, value: object, allowed: Collection[str]) -> str:
    """Return `value` if it is one of the allowed names."""
    if not isinstance(value, str) or value not in allowed:
        raise not_one_of(name, value, allowed)
    return value


def array(
    name: str,
    values: ArrayLike,
    *,
    ndim: int | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    infinite: bool = False,
) -> Floats:
    """Return `values` as a float array within the bounds, naming the first entry that is not."""
    try:
        given = np.asarray(values)
        if given.dtype.kind not in "biufO" or values is None:
            raise TypeError
        result = given.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must hold real numbers, got {shown(values)}") from None
    if ndim is not None and result.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-dimensional, got shape {result.shape}")
    good = ~np.isnan(result) if infinite else np.isfinite(result)
    if at_least is not None:
        good &= result >= at_least
    if at_most is not None:
        good &= result <= at_most
    if not good.all():
        first = np.unravel_index(np.argmin(good), result.shape)
        place = f" at position {', '.join(map(str, first))}" if first else ""
        noun = "numbers" if infinite else "finite numbers"
        allowed = describe_range(at_least, None, at_most, None)
        raise InputError(f"{name} must hold {noun}{allowed}, got {result[first]}{place}")
    return result


def weights(name: str, values: ArrayLike) -> Floats:
    """Return non-negative weights as a new array of probabilities.

    >>> weights("p0", [1, 3]).tolist()
    [0.25, 0.75]
    """
    given = array(name, values, ndim=1, at_least=0)
    if not given.any():
        raise InputError(f"{name} must hold at least one positive weight, got {shown(values)}")
    # Scaling by a power of two is exact, and keeps the sum of huge weights finite.
    scaled: Floats = np.ldexp(given, -math.frexp(given.max())[1])
    scaled /= scaled.sum()
    return scaled


def generator(seed: Seed) -> np.random.Generator:
    """Return the generator for a simulation. Real releases use `core.noise` instead."""
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(None if seed is None else integer("seed", seed, at_least=0))


def key(seed: Seed) -> int:
    """Return one integer from which all of a simulation's streams, on any device, are derived."""
    return int(generator(seed).integers(2**63))


def describe_range(
    at_least: float | None, above: float | None, at_most: float | None, below: float | None
) -> str:
    """Return bounds in words, with a leading space, or nothing if there are none."""
    if at_least is not None and at_most is not None:
        return f" from {at_least:,.12g} to {at_most:,.12g}"
    bounds = {"at least": at_least, "above": above, "at most": at_most, "below": below}
    words = " and ".join(f"{word} {at:,.12g}" for word, at in bounds.items() if at is not None)
    return f" of {words}" if words.startswith("at ") else f" {words}".rstrip()
