"""The one error that bad input raises."""

import difflib
import reprlib
from collections.abc import Iterable

import numpy as np

_MOST_LISTED = 20
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80


class InputError(ValueError):
    """An argument is not allowed. The message names it, its value and what is allowed."""


def shown(value: object) -> str:
    """Return a value as a message quotes it, shortened if it is long."""
    return _SHORT.repr(value.item() if isinstance(value, np.generic) else value)


def not_one_of(name: str, value: object, allowed: Iterable[object]) -> InputError:
    """Return the error for an unknown name, suggesting the nearest known one.

    >>> print(not_one_of("method", "exakt", ["exact", "relaxed"]))
    method must be one of 'exact', 'relaxed', got 'exakt'. Did you mean 'exact'?
    """
    options = list(allowed)
    listed = ", ".join(shown(option) for option in options[:_MOST_LISTED])
    if len(options) > _MOST_LISTED:
        listed += f" and {len(options) - _MOST_LISTED:,} more"
    nearest = difflib.get_close_matches(str(value)[:200], map(str, options[:1000]), n=1)
    hint = f". Did you mean {shown(nearest[0])}?" if nearest else ""
    return InputError(f"{name} must be one of {listed}, got {shown(value)}{hint}")
